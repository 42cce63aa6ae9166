// A hash that tells models apart. Saved states hold it, so its values must not change.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace weft::models {

// 64-bit FNV-1a of `label` and of short runs from all over `values`, which is enough because
// training changes all of a tensor. It guards against mistakes, not against forgery.
inline uint64_t Fingerprint(std::string_view label, std::span<const std::byte> values = {}) {
  constexpr uint64_t kPrime = 0x100000001b3;
  constexpr size_t kRuns = 16;
  constexpr size_t kRunBytes = 64;
  uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](std::span<const std::byte> bytes) {
    for (const std::byte byte : bytes) hash = (hash ^ static_cast<uint64_t>(byte)) * kPrime;
  };
  add(std::as_bytes(std::span(label)));
  if (values.size() <= kRuns * kRunBytes) {
    add(values);
  } else {
    for (size_t i = 0; i < kRuns; ++i) add(values.subspan(values.size() / kRuns * i, kRunBytes));
  }
  return hash;
}

}  // namespace weft::models
