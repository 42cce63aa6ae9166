#include "src/models/model.h"

#include "src/base/error.h"
#include "src/files/model_file.h"
#include "src/models/graph/checkpoint.h"

namespace weft::models {

Model::Model(const std::string& path, weft_datatype weight_type, bool precise, pthreadpool_t pool)
    : path_(path), graph_(precise) {
  const ModelFile file = ModelFile::Open(path);
  const Architecture architecture = DetectArchitecture(file);
  Checkpoint checkpoint(file, architecture.renames, weight_type, pool);
  try {
    dimensions_ = architecture.build({&graph_, &checkpoint});
  } catch (const Error& error) {
    // A node that refuses the file's dimensions does not know where they came from.
    if (error.status() != weft_status_invalid_parameter) throw;
    Fail(weft_status_file_invalid, path, ": ", error.what());
  }
  architecture_ = architecture.name;
  weight_shares_ = checkpoint.weight_types().Shares();
  fallbacks_ = checkpoint.weight_types().DescribeFallbacks();
}

}  // namespace weft::models
