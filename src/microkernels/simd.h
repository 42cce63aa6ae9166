// Vector types, loads and stores for any float type and for tails, and Highway's gaps.
#pragma once

// Turns off Highway's own dispatch on Arm, under which its functions need AES and cannot be
// inlined.
#define TOOLCHAIN_MISS_SYS_AUXV_H
#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "src/base/float16.h"

// Register tiles are arrays; they stay in registers only if every loop over them is unrolled.
#ifndef WEFT_UNROLL
#define WEFT_UNROLL _Pragma("GCC unroll 32")
#endif
#define WEFT_INLINE [[gnu::always_inline]] inline
#define WEFT_INLINE_LAMBDA __attribute__((always_inline))

namespace weft::WEFT_TIER {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kF32;
constexpr hn::ScalableTag<int32_t> kI32;
constexpr hn::ScalableTag<uint32_t> kU32;
constexpr hn::ScalableTag<uint8_t> kU8;
using Floats = hn::Vec<decltype(kF32)>;
using Ints = hn::Vec<decltype(kI32)>;
using Words = hn::Vec<decltype(kU32)>;
using Bytes = hn::Vec<decltype(kU8)>;

constexpr size_t kVectorBytes = hn::MaxLanes(kU8);
constexpr size_t kLanes = hn::MaxLanes(kF32);
constexpr size_t kVectorRegisters = HWY_ARCH_ARM || kLanes == 16 ? 32 : 16;
constexpr size_t kLine = 64;  // Of the cache, in bytes.
constexpr float kInfinity = __builtin_inff();
constexpr float kNan = __builtin_nanf("");

template <size_t kValue>
using Constant = std::integral_constant<size_t, kValue>;

WEFT_INLINE constexpr size_t Least(size_t a, size_t b) { return a < b ? a : b; }

WEFT_INLINE Floats Splat(float value) { return hn::Set(kF32, value); }
WEFT_INLINE Words SplatBits(uint32_t bits) { return hn::Set(kU32, bits); }
WEFT_INLINE Words BitsOf(Floats v) { return hn::BitCast(kU32, v); }
WEFT_INLINE Floats ToFloats(Words v) { return hn::ConvertTo(kF32, hn::BitCast(kI32, v)); }
WEFT_INLINE int32_t SumOf(Ints v) { return hn::GetLane(hn::SumOfLanes(kI32, v)); }
WEFT_INLINE float SumOf(Floats v) { return hn::GetLane(hn::SumOfLanes(kF32, v)); }

// Adding this to a float below 2^22 rounds it to an integer, which lands in the low bits.
constexpr float kRoundingBias = 0x1.8p23F;

WEFT_INLINE Ints RoundSmall(Floats v) {
  return hn::BitCast(kI32, BitsOf(v + Splat(kRoundingBias)) - BitsOf(Splat(kRoundingBias)));
}

// The larger of a magnitude and |v|. Compared as integers, NaN wins.
WEFT_INLINE Ints WithMagnitude(Ints peak, Floats v) {
  return hn::Max(peak, hn::BitCast(kI32, hn::Abs(v)));
}
WEFT_INLINE Floats PeakOf(Ints peak) { return hn::BitCast(kF32, hn::MaxOfLanes(kI32, peak)); }

// What takes values up to `peak` to int8 codes. The inverse of a subnormal scale would overflow.
WEFT_INLINE Floats Int8Factor(Floats peak) {
  return hn::IfThenElseZero(peak >= Splat(127 * 0x1p-126F), Splat(127) / peak);
}

// The compiler would gather the prefetches of an unrolled loop into one burst, which the CPU drops.
WEFT_INLINE void Prefetch(const void* address) {
#if HWY_ARCH_ARM
  asm volatile("prfm pldl1keep, [%0]" : : "r"(address));
#else
  asm volatile("prefetcht0 %0" : : "m"(*static_cast<const char*>(address)));
#endif
}

// ---- Whole vectors ----

constexpr hn::Rebind<int8_t, decltype(kF32)> kI8;
constexpr hn::Rebind<uint16_t, decltype(kF32)> kU16;
constexpr hn::Rebind<hwy::float16_t, decltype(kF32)> kF16;
// Highway's own f16 conversion, for CPUs without one, mishandles infinity and NaN.
constexpr bool kConvertsF16 = HWY_TARGET != HWY_SSE4;

WEFT_INLINE Words LoadHalfWords(const void* from) {
  return hn::PromoteTo(kU32, hn::LoadU(kU16, static_cast<const uint16_t*>(from)));
}

WEFT_INLINE Floats Load(const float* from) { return hn::LoadU(kF32, from); }

WEFT_INLINE Floats Load(const BFloat16* from) {
  return hn::BitCast(kF32, hn::ShiftLeft<16>(LoadHalfWords(from)));
}

WEFT_INLINE Floats Load(const Float16* from) {
  if constexpr (kConvertsF16) {
    return hn::PromoteTo(kF32, hn::LoadU(kF16, reinterpret_cast<const hwy::float16_t*>(from)));
  }
  const Words bits = LoadHalfWords(from);
  const Words magnitude = bits & SplatBits(0x7fff);
  const Floats count = ToFloats(magnitude);
  const Floats normal = hn::BitCast(kF32, hn::ShiftLeft<13>(magnitude) + SplatBits(112U << 23));
  const Floats value = hn::IfThenElse(count < Splat(0x400), count * Splat(0x1p-24F), normal) |
                       hn::IfThenElseZero(count >= Splat(0x7c00), Splat(kInfinity));
  return value | hn::BitCast(kF32, hn::ShiftLeft<16>(bits ^ magnitude));
}

WEFT_INLINE Floats Load(const int8_t* from) {
  return hn::ConvertTo(kF32, hn::PromoteTo(kI32, hn::LoadU(kI8, from)));
}

WEFT_INLINE void Store(Floats v, float* to) { hn::StoreU(v, kF32, to); }
WEFT_INLINE void Store(Ints v, int8_t* to) { hn::StoreU(hn::DemoteTo(kI8, v), kI8, to); }
WEFT_INLINE void Store(Floats v, int8_t* to) { Store(RoundSmall(v), to); }

WEFT_INLINE void StoreHalfWords(Words words, void* to) {
  hn::StoreU(hn::DemoteTo(kU16, hn::BitCast(kI32, words)), kU16, static_cast<uint16_t*>(to));
}

template <int kShift>
WEFT_INLINE Words ShiftRightToEven(Words bits) {
  const Words odd = hn::ShiftRight<kShift>(bits) & SplatBits(1);
  return hn::ShiftRight<kShift>(bits + SplatBits((1U << (kShift - 1)) - 1) + odd);
}

// Rounds to nearest even. No lane is a NaN with a payload.
WEFT_INLINE void Store(Floats v, BFloat16* to) {
  StoreHalfWords(ShiftRightToEven<16>(BitsOf(v)), to);
}

WEFT_INLINE void Store(Floats v, Float16* to) {
  if constexpr (kConvertsF16) {
    return hn::StoreU(hn::DemoteTo(kF16, v), kF16, reinterpret_cast<hwy::float16_t*>(to));
  }
  const Floats size = hn::Abs(v);
  const Words normal =
      hn::Min(ShiftRightToEven<13>(BitsOf(size) - SplatBits(112U << 23)), SplatBits(0x7c00));
  // Beside 0.5, a float's last place is that of a subnormal f16.
  const Words subnormal = BitsOf(size + Splat(0.5F)) - BitsOf(Splat(0.5F));
  const Words magnitude =
      hn::IfThenElse(hn::RebindMask(kU32, size < Splat(0x1p-14F)), subnormal, normal) |
      hn::IfThenElseZero(hn::RebindMask(kU32, hn::IsNaN(v)), SplatBits(0x200));
  StoreHalfWords(magnitude | hn::ShiftRight<16>(BitsOf(v) ^ BitsOf(size)), to);
}

// ---- Tails, which run the same vector arithmetic as the body ----

struct Whole {
  static constexpr size_t count = kLanes;  // NOLINT(readability-identifier-naming): as in Part
};
struct Part {
  size_t count;
};

WEFT_INLINE Floats Load(const auto* from, Whole /*lanes*/) { return Load(from); }
WEFT_INLINE void Store(Floats v, auto* to, Whole /*lanes*/) { Store(v, to); }
WEFT_INLINE Floats Padded(Floats v, Whole /*lanes*/, float /*padding*/) { return v; }

template <class T>
[[gnu::noinline]] Floats Load(const T* from, Part lanes) {
  T padded[kLanes] = {};
  std::memcpy(padded, from, lanes.count * sizeof(T));
  return Load(padded);
}

template <class T>
[[gnu::noinline]] void Store(Floats v, T* to, Part lanes) {
  T padded[kLanes];
  Store(v, padded);
  std::memcpy(to, padded, lanes.count * sizeof(T));
}

WEFT_INLINE Floats Padded(Floats v, Part lanes, float padding) {
  return hn::IfThenElse(hn::FirstN(kF32, lanes.count), v, Splat(padding));
}

// Calls body(index, Whole or Part) for each vector of [0, count).
WEFT_INLINE void ForEachVector(size_t count, const auto& body) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, Whole{});
  if (i < count) body(i, Part{count - i});
}

// Covers [index, end) with calls of body(index, Constant<size>): tiles of kFull, then the rest in
// tiles of up to kRest.
template <size_t kFull, size_t kRest = kFull - 1>
WEFT_INLINE void ForEachTile(size_t end, const auto& body, size_t index = 0) {
  for (; index + kFull <= end; index += kFull) body(index, Constant<kFull>{});
  if constexpr (kRest > 0) {
    if (index < end) ForEachTile<kRest>(end, body, index);
  }
}

}  // namespace weft::WEFT_TIER
