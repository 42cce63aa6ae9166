// The one way in which GGUF's blocks spread small integers over bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft {

// kBits bits, from bit kShift up, of each of kCount integers. A run of kRun integers takes one
// field in each of kRun bytes; the next runs take the higher fields of those bytes, then the next
// bytes.
template <size_t kCount, int kBits, size_t kRun, int kShift = 0>
struct BitFields {
  using Integers = std::array<uint8_t, kCount>;
  static constexpr size_t kFields = 8 / kBits;
  static constexpr int kMask = (1 << kBits) - 1;

  void Pack(const Integers& integers) {
    for (size_t first = 0; first < bytes.size(); first += kRun) {
      for (size_t i = 0; i < kRun; ++i) {
        uint8_t byte = 0;
        for (size_t field = 0; field < kFields; ++field) {
          const uint8_t integer = integers[first * kFields + field * kRun + i];
          byte |= (integer >> kShift & kMask) << field * kBits;
        }
        bytes[first + i] = byte;
      }
    }
  }

  // Adds these bits to `integers`, which hold the others.
  Integers Unpack(Integers integers = {}) const {
    for (size_t first = 0; first < bytes.size(); first += kRun) {
      for (size_t i = 0; i < kRun; ++i) {
        for (size_t field = 0; field < kFields; ++field) {
          const int bits = bytes[first + i] >> field * kBits & kMask;
          integers[first * kFields + field * kRun + i] |= bits << kShift;
        }
      }
    }
    return integers;
  }

  std::array<uint8_t, kCount / kFields> bytes;
};

}  // namespace weft
