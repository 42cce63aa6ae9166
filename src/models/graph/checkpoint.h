// Reads a file's tensors under the names that an architecture uses, and packs its matrices.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/files/model_file.h"
#include "src/models/graph/fingerprint.h"
#include "src/models/graph/weight_types.h"
#include "weft.h"

namespace weft::models {

// Replaces the first occurrence of `from` in a tensor's name. A table's rules apply in order.
struct Rename {
  std::string_view from;
  std::string_view to;
};

constexpr size_t kAnySize = 0;

// What an architecture expects of a matrix.
struct MatrixSpec {
  size_t outputs = kAnySize;
  size_t inputs = kAnySize;
  MatrixRole role = MatrixRole::kOrdinary;
  bool transposed = false;  // Stored as [inputs, outputs].
  size_t part = 0;          // Of a tensor that stacks `parts` matrices.
  size_t parts = 1;
};

struct Matrix {
  std::shared_ptr<weft_weights> weights;
  size_t outputs;
  size_t inputs;
};

class Checkpoint {
 public:
  // `weight_type` is what matrices are converted to, or weft_datatype_invalid.
  Checkpoint(const ModelFile& file, std::span<const Rename> renames,
             weft_datatype weight_type = weft_datatype_invalid, pthreadpool_t pool = nullptr)
      : file_(file), renames_(renames), weight_types_(weight_type), pool_(pool) {}

  const ModelFile& file() const { return file_; }
  const WeightTypes& weight_types() const { return weight_types_; }
  // Of what has been read so far.
  Fingerprint& fingerprint() { return fingerprint_; }

  bool Has(const std::string& name) const { return file_.HasTensor(StoredName(name)); }
  // The outermost extent.
  size_t Rows(const std::string& name) const { return Find(name).shape.front(); }
  // Accepts any shape with `count` elements.
  std::vector<float> ReadFloats(const std::string& name, size_t count);
  Matrix Pack(const std::string& name, const MatrixSpec& spec);

  // Fails with weft_status_file_invalid, naming the file.
  [[noreturn]] void Reject(const std::string& cause) const;

 private:
  std::string StoredName(std::string name) const;
  const FileTensor& Find(const std::string& name) const;
  [[noreturn]] void RejectShape(const FileTensor& tensor, const std::string& expected) const;
  Matrix CheckShape(const FileTensor& tensor, const MatrixSpec& spec) const;

  const ModelFile& file_;
  std::span<const Rename> renames_;
  WeightTypes weight_types_;
  pthreadpool_t pool_;
  Fingerprint fingerprint_;
};

}  // namespace weft::models
