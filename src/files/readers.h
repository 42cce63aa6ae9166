// One reader per container. The message of every failure starts with a path.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "src/files/mapped_file.h"
#include "src/files/model_file.h"

namespace weft {

// These take a file that DetectEncoding has recognized.
ModelFile ReadGguf(const std::shared_ptr<const MappedFile>& file);
ModelFile ReadRwkvBin(const std::shared_ptr<const MappedFile>& file);
std::vector<FileTensor> ReadSafetensors(const std::shared_ptr<const MappedFile>& file);
std::vector<FileTensor> ReadPyTorch(const std::shared_ptr<const MappedFile>& file);
// Either of those two, with what belongs to it in its folder.
ModelFile ReadCheckpointFile(const std::shared_ptr<const MappedFile>& file);

ModelFile ReadModelFolder(const std::string& folder);

}  // namespace weft
