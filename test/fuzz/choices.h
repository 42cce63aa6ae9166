// Reads an input as a series of decisions. A zero byte, like the end of the input, always decides
// for something valid, and only the highest bytes for something absurd.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace weft::fuzz {

class Choices {
 public:
  explicit Choices(std::string_view input) : input_(input) {}

  uint8_t Byte() { return next_ < input_.size() ? input_[next_++] : 0; }
  size_t Below(size_t count) { return Byte() % count; }
  bool Sometimes() { return Byte() >= 160; }
  bool Rarely() { return Byte() >= 248; }

  template <class T>
  T OneOf(std::initializer_list<T> items) {
    return items.begin()[Below(items.size())];
  }

  size_t Size(size_t usual) {
    constexpr auto kRound = std::to_array<size_t>({48, 63, 64, 65, 96, 128, 256, 300});
    constexpr auto kHuge = std::to_array<size_t>(
        {1U << 16, 1U << 31, 1ULL << 32, 1ULL << 40, 1ULL << 48, 1ULL << 62, 1ULL << 63, SIZE_MAX});
    const uint8_t byte = Byte();
    if (byte < 128) return usual;
    if (byte < 224) return (byte - 128) % (byte < 180 ? 6 : 40);
    return byte < 248 ? kRound[byte % kRound.size()] : kHuge[byte % kHuge.size()];
  }

  int64_t Index(int64_t usual) {
    const size_t size = Size(usual);
    return static_cast<int64_t>(Sometimes() ? 0 - size : size);
  }

  float Real(float usual) {
    return Byte() < 224 ? usual
                        : OneOf<float>({0, -1, 0.5, 1e-42F, 3e38F, INFINITY, -INFINITY, NAN});
  }

  uint32_t Flags(uint32_t allowed = 0) {
    const uint8_t byte = Byte();
    return byte < 128 ? 0 : byte < 254 ? allowed : 1U << Below(32);
  }

 private:
  std::string_view input_;
  size_t next_ = 0;
};

}  // namespace weft::fuzz
