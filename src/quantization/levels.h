// The values that a format's codes stand for, before scaling. Codes count from 0.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace weft {

// The nearest integer from kLowest to kHighest. Adding kUnitSpacing rounds, and leaves the integer
// in the low bits, where clamping is cheapest.
template <int kLowest, int kHighest>
float RoundWithin(float value) {
  constexpr float kUnitSpacing = 0x1.8p23F;
  constexpr auto kZero = std::bit_cast<int32_t>(kUnitSpacing);
  const auto bits = std::bit_cast<int32_t>(value + kUnitSpacing);
  return std::bit_cast<float>(std::min(std::max(bits, kZero + kLowest), kZero + kHighest)) -
         kUnitSpacing;
}

template <int kFrom, int kTo>
struct EvenLevels {
  static constexpr int kLowest = kFrom;
  static constexpr int kHighest = kTo;

  static float Level(uint8_t code) { return static_cast<float>(code + kLowest); }
  static float NearestLevel(float exact) { return RoundWithin<kLowest, kHighest>(exact); }
  static uint8_t NearestCode(float exact) {
    return static_cast<int>(NearestLevel(exact)) - kLowest;
  }
};

// Those of IQ4_NL and IQ4_XS, which lie closer together near zero.
inline constexpr std::array<int8_t, 16> kIq4Levels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                      1,    13,   25,  38,  53,  69,  89,  113};

struct Iq4Levels {
  static constexpr int kLowest = -127;
  static constexpr int kHighest = 113;
  static_assert(kLowest == kIq4Levels.front() && kHighest == kIq4Levels.back());

  static float Level(uint8_t code) { return kIq4Levels[code]; }
  static float NearestLevel(float exact) { return kNearest.levels[Cell(exact)]; }
  static uint8_t NearestCode(float exact) { return kNearest.codes[Cell(exact)]; }

 private:
  // The nearest level changes only at multiples of a half, so it is constant in cells of that size.
  static constexpr int kCells = 2 * (kHighest - kLowest);
  struct Table {
    std::array<float, kCells> levels;
    std::array<uint8_t, kCells> codes;
  };
  static constexpr Table kNearest = [] {
    Table table{};
    uint8_t code = 0;
    for (int cell = 0; cell < kCells; ++cell) {
      if (code < 15 && cell + 2 * kLowest >= kIq4Levels[code] + kIq4Levels[code + 1]) ++code;
      table.levels[cell] = kIq4Levels[code];
      table.codes[cell] = code;
    }
    return table;
  }();

  static int Cell(float exact) {
    return static_cast<int>(RoundWithin<0, kCells - 1>(2 * exact - (2 * kLowest + 0.5F)));
  }
};

// Twice the numbers of the four-bit float E2M1, which makes them integers.
inline constexpr std::array<int8_t, 16> kDoubledFp4Levels = {0, 1,  2,  3,  4,  6,  8,  12,
                                                             0, -1, -2, -3, -4, -6, -8, -12};

}  // namespace weft
