// Writes model files for tests, independently of the readers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "weft.h"

namespace weft {

struct TestTensor {
  std::string name;
  weft_datatype datatype;
  std::vector<size_t> shape;  // Outermost first.
  std::string data;
};

// Encodes `values` as `datatype`.
TestTensor MakeTensor(std::string name, std::vector<size_t> shape, std::span<const float> values,
                      weft_datatype datatype = weft_datatype_fp32);

using GgufValue = std::variant<bool, uint8_t, int8_t, uint16_t, int16_t, uint32_t, int32_t,
                               uint64_t, int64_t, float, double, std::string,
                               std::vector<std::string>, std::vector<int32_t>, std::vector<float>>;

struct GgufEntry {
  std::string key;
  GgufValue value;
};

struct RwkvBinHeader {
  uint32_t n_vocab;
  uint32_t n_embed;
  uint32_t n_layer;
  weft_datatype datatype = weft_datatype_fp32;
  uint32_t version = 101;
};

struct ZipEntry {
  std::string name;
  std::string data;
};

// These return a file's contents; WriteTemporaryFile stores them.
std::string GgufBytes(const std::vector<GgufEntry>& metadata,
                      const std::vector<TestTensor>& tensors);
std::string SafetensorsBytes(const std::vector<TestTensor>& tensors);
std::string RwkvBinBytes(const RwkvBinHeader& header, const std::vector<TestTensor>& tensors);
std::string PyTorchBytes(const std::vector<TestTensor>& tensors);
// The pickle in that, whose storages have the keys 1, 2 and so on.
std::string PickleBytes(const std::vector<TestTensor>& tensors);
std::string ZipBytes(const std::vector<ZipEntry>& entries, bool compressed = false);

// Writes config.json and model.safetensors to a new temporary folder, and returns the folder.
std::string WriteModelFolder(std::string_view config_json, const std::vector<TestTensor>& tensors);

}  // namespace weft
