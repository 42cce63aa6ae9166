// A hash that tells models apart. It guards against mistakes, not against forgery.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace weft::models {

// 64-bit FNV-1a.
class Fingerprint {
 public:
  uint64_t value() const { return value_; }

  void Add(std::span<const std::byte> bytes) {
    constexpr uint64_t kPrime = 0x100000001b3;
    for (const std::byte byte : bytes) value_ = (value_ ^ static_cast<uint64_t>(byte)) * kPrime;
  }
  void Add(std::string_view text) { Add(std::as_bytes(std::span(text))); }

  // Training changes all of a tensor, so short runs from all over it are enough.
  void AddSamples(std::span<const std::byte> bytes) {
    constexpr size_t kRuns = 16;
    constexpr size_t kRunBytes = 64;
    if (bytes.size() <= kRuns * kRunBytes) return Add(bytes);
    for (size_t i = 0; i < kRuns; ++i) Add(bytes.subspan(bytes.size() / kRuns * i, kRunBytes));
  }

 private:
  uint64_t value_ = 0xcbf29ce484222325;
};

}  // namespace weft::models
