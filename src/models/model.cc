#include "src/models/model.h"

#include "src/base/error.h"
#include "src/models/graph/checkpoint.h"

namespace weft::models {

Model::Model(const ModelFile& file, weft_datatype weight_type, bool precise, pthreadpool_t pool)
    : path_(file.path()), graph_(precise) {
  const Architecture architecture = DetectArchitecture(file);
  Checkpoint checkpoint(file, architecture.renames, weight_type, pool);
  try {
    dimensions_ = architecture.build({&graph_, &checkpoint});
  } catch (const Error& error) {
    // A node that refuses the file's dimensions does not know where they came from.
    if (error.status() != weft_status_invalid_parameter) throw;
    Fail(weft_status_file_invalid, path_, ": ", error.what());
  }
  architecture_ = architecture.name;
  checkpoint.fingerprint().Add(Concat(architecture_, precise ? " precise" : ""));
  identity_ = checkpoint.fingerprint().value();
  weight_shares_ = checkpoint.weight_types().Shares();
  fallbacks_ = checkpoint.weight_types().DescribeFallbacks();
}

}  // namespace weft::models
