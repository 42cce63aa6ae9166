#include "src/models/checkpoint/checkpoint.h"

#include "src/base/error.h"
#include "src/files/printable.h"

namespace weft::models {

std::vector<FileTensor> TensorsOf(const Parameters& parameters) {
  std::vector<FileTensor> tensors;
  for (const auto& [name, parameter] : parameters) {
    tensors.emplace_back(parameter.tensor).name = name;
  }
  return tensors;
}

Checkpoint::Checkpoint(const ModelFile& gguf)
    : settings_(gguf.metadata(), gguf.metadata().Get<std::string>(kArchitectureKey) + "."),
      gguf_(&gguf) {}

std::vector<FileTensor> Checkpoint::Tensors() const {
  if (gguf_ == nullptr) return TensorsOf(parameters_);
  return {gguf_->tensors().begin(), gguf_->tensors().end()};
}

bool Checkpoint::Has(std::string_view name) const {
  return gguf_ != nullptr ? gguf_->HasTensor(name) : parameters_.contains(name);
}

Parameter Checkpoint::Get(std::string_view name) const {
  if (gguf_ != nullptr) return GetNonEmptyTensor(*gguf_, name);
  const auto found = parameters_.find(name);
  Require(found != parameters_.end(), "the tensor ", Quoted(name), " is missing");
  return found->second;
}

const FileTensor& GetNonEmptyTensor(const ModelFile& file, std::string_view name) {
  const FileTensor& tensor = file.GetTensor(name);
  Require(!tensor.shape.empty() && tensor.ElementCount() != 0, "tensor ", Quoted(name),
          " is empty or a scalar");
  return tensor;
}

}  // namespace weft::models
