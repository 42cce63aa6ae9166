// GGUF: counts, key-values, a list of tensors, then their aligned data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::gguf {

constexpr std::string_view kMagic = "GGUF";
constexpr std::string_view kAlignmentKey = "general.alignment";
constexpr size_t kDefaultAlignment = 32;

// NUQ is not among GGUF's types. Its private id spells "NUQ" in ASCII, far from those in use.
constexpr uint32_t kNuqTypeId = 0x4e5551;

enum class ValueType : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64
};

// The paths of all parts, in order, if `path` is named like NAME-00002-of-00005.gguf; else nothing.
std::vector<std::string> PartPaths(const std::string& path);

}  // namespace weft::gguf
