#include "src/models/graph/checkpoint.h"

#include <utility>

#include "src/base/error.h"
#include "src/models/graph/c_api.h"

namespace weft::models {
namespace {

std::string DescribeShape(const std::vector<size_t>& shape) {
  std::string text;
  for (const size_t extent : shape) {
    text += text.empty() ? "" : ", ";
    text += extent == kAnySize ? "any" : std::to_string(extent);
  }
  return Concat("[", text, "]");
}

bool Matches(size_t size, size_t expected) { return expected == kAnySize || size == expected; }

}  // namespace

std::vector<float> Checkpoint::ReadFloats(const std::string& name, size_t count) {
  const FileTensor& tensor = Find(name);
  if (tensor.ElementCount() != count) RejectShape(tensor, Concat(count, " values"));
  std::vector<float> values(count);
  std::vector<std::byte> storage;
  ThrowIfFailed(weft_convert_values(tensor.datatype, weft_datatype_fp32, count,
                                    tensor.Read(storage).data(), values.data(), nullptr));
  fingerprint_.AddSamples(tensor.data);
  tensor.DropPages();
  weight_types_.Count(weft_datatype_fp32, 1, count);
  return values;
}

Matrix Checkpoint::Pack(const std::string& name, const MatrixSpec& spec) {
  const FileTensor& tensor = Find(name);
  Matrix matrix = CheckShape(tensor, spec);
  const weft_datatype type = weight_types_.Choose(tensor.datatype, matrix.inputs, spec.role);
  std::vector<std::byte> storage;
  const std::span<const std::byte> whole = tensor.Read(storage);
  const std::byte* data = whole.data() + whole.size() / spec.parts * spec.part;
  const uint32_t flags = spec.transposed ? WEFT_FLAG_TRANSPOSE_WEIGHTS : 0;
  const auto pack = [&] {
    return CreateOwned<Owned<weft_weights_t, weft_release_weights>>(
        weft_pack_weights, tensor.datatype, type, matrix.outputs, matrix.inputs, data, flags,
        pool_);
  };
  matrix.weights = WithContext(pack, "tensor '", tensor.name, "'");
  fingerprint_.AddSamples(tensor.data);
  fingerprint_.Add(weft_get_datatype_name(type));
  tensor.DropPages();
  weight_types_.Count(type, matrix.outputs, matrix.inputs);
  return matrix;
}

void Checkpoint::Reject(const std::string& cause) const {
  Fail(weft_status_file_invalid, file_.path(), ": ", cause);
}

std::string Checkpoint::StoredName(std::string name) const {
  for (const Rename& rename : renames_) {
    const size_t start = name.find(rename.from);
    if (start != std::string::npos) name.replace(start, rename.from.size(), rename.to);
  }
  // GGUF names even RWKV's bare vectors like layers.
  if (file_.container() == Container::kGguf && !name.ends_with(".weight") &&
      !name.ends_with(".bias")) {
    name += ".weight";
  }
  return name;
}

const FileTensor& Checkpoint::Find(const std::string& name) const {
  const FileTensor& tensor = file_.GetTensor(StoredName(name));
  if (tensor.shape.empty() || tensor.ElementCount() == 0) {
    Reject(Concat("tensor '", tensor.name, "' is empty or a scalar"));
  }
  return tensor;
}

void Checkpoint::RejectShape(const FileTensor& tensor, const std::string& expected) const {
  Reject(Concat("tensor '", tensor.name, "' has the shape ", DescribeShape(tensor.shape),
                ", but the model needs ", expected));
}

Matrix Checkpoint::CheckShape(const FileTensor& tensor, const MatrixSpec& spec) const {
  // Containers differ in the unit extents that they keep, so only the innermost one is fixed.
  const size_t columns = tensor.shape.back();
  const size_t rows = tensor.ElementCount() / columns;
  std::vector<size_t> expected = {spec.outputs * spec.parts, spec.inputs};
  if (spec.transposed) std::swap(expected[0], expected[1]);
  if (!Matches(rows, expected[0]) || !Matches(columns, expected[1])) {
    RejectShape(tensor, DescribeShape(expected));
  }
  if (spec.transposed) return {.outputs = columns, .inputs = rows};
  return {.outputs = rows / spec.parts, .inputs = columns};
}

}  // namespace weft::models
