#include "src/models/weights/loader.h"

#include <span>

#include "src/base/error.h"
#include "src/files/printable.h"
#include "src/models/checkpoint/transforms.h"
#include "src/models/weights/fingerprint.h"
#include "src/models/weights/memory_limit.h"

namespace weft::models {
namespace {

// Returns the rows of each matrix. Containers differ in the unit extents that they keep, so only
// the innermost extent is fixed.
size_t CheckShape(const FileTensor& tensor, size_t outputs, size_t inputs, size_t count) {
  const size_t rows = tensor.RowCount();
  if (tensor.RowLength() != inputs || rows % count != 0 ||
      (outputs != kAnySize && rows / count != outputs)) {
    RejectShape(tensor, Concat("[", count == 1 ? "" : Concat(count, ", "),
                               outputs == kAnySize ? "any" : Concat(outputs), ", ", inputs, "]"));
  }
  return rows / count;
}

size_t PackedBytes(const Checkpoint& checkpoint, WeightTypes types) {
  size_t bytes = 0;
  for (const FileTensor& tensor : checkpoint.Tensors()) {
    if (tensor.datatype == weft_datatype_invalid || tensor.datatype == weft_datatype_uint8)
      continue;
    if (IsMatrix(tensor)) bytes += tensor.BytesAs(types.Choose(tensor));
  }
  return bytes;
}

}  // namespace

Loader::Loader(const Checkpoint& checkpoint, weft_datatype weight_type, pthreadpool_t pool)
    : checkpoint_(checkpoint), weight_types_(weight_type, checkpoint.Tensors()), pool_(pool) {
  RequireMemory(PackedBytes(checkpoint, weight_types_));
  const Settings& settings = checkpoint.settings();
  for (const std::string& key : settings.Keys()) {
    identity_ += Fingerprint(Concat(key, "=", settings.Describe(key)));
  }
}

std::vector<float> Loader::ReadFloats(const std::string& name, size_t count) {
  const FileTensor tensor = checkpoint_.Get(name).tensor;
  RequireElements(tensor, count);
  std::vector<float> values = models::ReadFloats(tensor);
  AddShare(shares_, GetFormat(weft_datatype_fp32), 1, count);
  identity_ += Fingerprint(name, std::as_bytes(std::span(values)));
  return values;
}

Matrices Loader::Pack(const std::string& name, size_t outputs, size_t inputs, size_t count) {
  const Parameter parameter = checkpoint_.Get(name);
  const FileTensor& tensor = parameter.tensor;
  Matrices matrices = {.outputs = CheckShape(tensor, outputs, inputs, count)};
  const auto pack = [&] {
    const weft_datatype type =
        weight_types_.Choose({.name = name, .datatype = tensor.datatype, .shape = tensor.shape});
    RowReader reader(parameter);
    for (size_t i = 0; i < count; ++i) {
      const Bytes rows = reader.Read(i * matrices.outputs, matrices.outputs, pool_);
      matrices.weights.push_back(CreateOwned<Weights>(weft_pack_weights, tensor.datatype, type,
                                                      matrices.outputs, inputs, rows.data(), 0U,
                                                      pool_));
      identity_ += Fingerprint(Concat(name, " ", i, " ", weft_get_datatype_name(type)), rows);
    }
    AddShare(shares_, GetFormat(type), count * matrices.outputs, inputs);
  };
  WithContext(pack, "tensor ", Quoted(tensor.name));
  return matrices;
}

}  // namespace weft::models
