// A GGUF file that is yet to be written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/files/atomic_file.h"
#include "src/files/model_file.h"

namespace weft {

class GgufMetadata {
 public:
  // Each key's type and value, as a file stores them.
  using Entries = std::map<std::string, std::string, std::less<>>;

  GgufMetadata() = default;
  // The key-values of a GGUF file, with their exact types.
  explicit GgufMetadata(const ModelFile& gguf);

  // The value's type picks the type in the file, which other readers insist on.
  void Set(std::string_view key, bool value);
  void Set(std::string_view key, uint32_t value);
  void Set(std::string_view key, int32_t value);
  void Set(std::string_view key, float value);
  void Set(std::string_view key, std::string_view value);
  void Set(std::string_view key, const char* value) { Set(key, std::string_view(value)); }
  void Set(std::string_view key, const std::vector<std::string>& values);
  void Set(std::string_view key, const std::vector<int32_t>& values);
  void Set(std::string_view key, const std::vector<float>& values);

  void EraseKeysStartingWith(std::string_view prefix);

  const Entries& entries() const { return entries_; }

 private:
  Entries entries_;
};

struct GgufModel {
  GgufMetadata metadata;
  std::vector<FileTensor> tensors;
};

// Writes one file with the default alignment, whatever `metadata` says of parts or alignment.
// Tensor i is stored as types[i]; `write_data(i)` must write its data to `file`.
void WriteGguf(GgufMetadata metadata, std::span<const FileTensor> tensors,
               std::span<const weft_datatype> types, const std::function<void(size_t)>& write_data,
               AtomicFile& file);

}  // namespace weft
