// What a container says about a tensor, and the checks that make it a FileTensor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "src/base/error.h"
#include "src/files/model_file.h"
#include "src/files/printable.h"

namespace weft {

struct TensorRecord {
  std::string name;
  std::string type_name;  // In lower case.
  std::vector<size_t> shape;
  size_t offset = 0;  // From the start of the data section.
};

// Runs `action`, naming the tensor in its failure.
void InTensor(std::string_view name, const auto& action) {
  WithContext(action, "tensor ", Quoted(name));
}

// These fail on an unknown type.
std::string_view GgmlTypeName(uint32_t id);
uint32_t GgmlTypeId(std::string_view name);

// A tensor without its data. Fails unless the type is known and the shape suits it.
FileTensor DescribeTensor(const TensorRecord& record, std::shared_ptr<const MappedFile> file);

// With its data. Fails also unless that lies within the file.
FileTensor LocateTensor(const TensorRecord& record, std::shared_ptr<const MappedFile> file,
                        size_t data_start);

// Puts the tensors of one file in the order of their data. Fails if two overlap, which would let a
// small file claim any amount of memory.
void SortByOffset(std::vector<FileTensor>& tensors);

}  // namespace weft
