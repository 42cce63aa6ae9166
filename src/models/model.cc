#include "src/models/model.h"

#include "src/base/error.h"
#include "src/models/graph/layers.h"
#include "src/models/weights/fingerprint.h"

namespace weft::models {

Model::Model(const ModelFile& file, weft_datatype weight_type, bool precise, pthreadpool_t pool)
    : path_(file.path()), graph_(precise) {
  const Source source = OpenSource(file);
  Loader loader(source.checkpoint, weight_type, pool);
  dimensions_ = BlamingFile(file, [&] { return source.architecture.build({graph_, loader}); });
  architecture_ = source.architecture.name;
  identity_ = loader.identity() + Fingerprint(Concat(architecture_, precise ? " precise" : ""));
  weight_shares_ = loader.shares();
  fallbacks_ = loader.DescribeFallbacks();
}

}  // namespace weft::models
