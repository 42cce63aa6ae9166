// Decoding NUQ streams, and their dot products.
#include "src/microkernels/nuq.h"

#include "src/microkernels/centres.h"

namespace weft::WEFT_TIER {
namespace {

constexpr size_t kGroupValues = WEFT_NUQ_GROUP_VALUES;
constexpr size_t kRunValues = kVectorBytes;  // One shuffle looks up this many values.
constexpr size_t kRunVectors = kRunValues / kLanes;
constexpr hn::ScalableTag<uint16_t> kPairs;

// Interleaving widens word w of each 128 bits into vector w. This is the order of a run's words
// from which that restores the order of the stream.
struct WordOrder {
  constexpr WordOrder() {
    for (size_t i = 0; i < kLanes; ++i) sources[i] = i % 4 * kTablesPerVector + i / 4;
  }
  int32_t sources[kLanes] = {};
};
constexpr WordOrder kWordOrder;

// A byte for each nibble.
WEFT_INLINE Bytes LoadIndices(const uint8_t* nibbles) {
  constexpr hn::Half<decltype(kU8)> kHalf;
  const auto pairs = hn::PromoteTo(kPairs, hn::LoadU(kHalf, nibbles));
  const Words indices = hn::BitCast(kU32, pairs | hn::ShiftLeft<4>(pairs)) & SplatBits(0x0f0f0f0f);
  return hn::BitCast(kU8,
                     hn::TableLookupLanes(indices, hn::SetTableIndices(kU32, kWordOrder.sources)));
}

struct Run {
  WEFT_INLINE Run(const Centres& centres, const uint8_t* nibbles) {
    const Bytes indices = LoadIndices(nibbles);
    const Bytes low = hn::TableLookupBytes(centres.low, indices);
    const Bytes high = hn::TableLookupBytes(centres.high, indices);
    const auto first = hn::ZipLower(kPairs, low, high);
    const auto second = hn::ZipUpper(kPairs, low, high);
    at[0] = hn::BitCast(kF32, hn::ZipLower(kU32, hn::Zero(kPairs), first));
    at[1] = hn::BitCast(kF32, hn::ZipUpper(kU32, hn::Zero(kPairs), first));
    at[2] = hn::BitCast(kF32, hn::ZipLower(kU32, hn::Zero(kPairs), second));
    at[3] = hn::BitCast(kF32, hn::ZipUpper(kU32, hn::Zero(kPairs), second));
  }

  Floats at[kRunVectors];
};

// Calls body(index, centres, Whole or Part, place in its run) for each vector of [0, count).
WEFT_INLINE void ForEachDecoded(const std::byte* groups, size_t count, const auto& body) {
  const auto* next = reinterpret_cast<const uint8_t*>(groups);
  for (size_t index = 0; index < count;) {
    const Centres centres = DecodeSfp8(hn::LoadDup128(kU8, next));
    next += kTableBytes;
    const size_t end = Least(index + kGroupValues, count);
    for (; index + kRunValues <= end; index += kRunValues, next += kRunValues / 2) {
      const Run run(centres, next);
      WEFT_UNROLL
      for (size_t v = 0; v < kRunVectors; ++v) body(index + v * kLanes, run.at[v], Whole{}, v);
    }
    if (index < end) {
      uint8_t nibbles[kRunValues / 2] = {};
      std::memcpy(nibbles, next, (end - index + 1) / 2);
      const Run run(centres, nibbles);
      ForEachVector(end - index, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
        body(index + i, run.at[i / kLanes], lanes, 0);
      });
      return;
    }
  }
}

template <class T>
void Decode(const std::byte* groups, float scale, size_t count, void* output) {
  ForEachDecoded(groups, count,
                 [=](size_t i, Floats centres, auto lanes, size_t /*place*/) WEFT_INLINE_LAMBDA {
                   Store(centres * Splat(scale), static_cast<T*>(output) + i, lanes);
                 });
}

template <class T>
float DotProduct(const std::byte* groups, float scale, size_t count, const void* vector) {
  Floats sums[kRunVectors] = {Splat(0), Splat(0), Splat(0), Splat(0)};
  ForEachDecoded(
      groups, count, [&](size_t i, Floats centres, auto lanes, size_t place) WEFT_INLINE_LAMBDA {
        sums[place] =
            hn::MulAdd(centres, Load(static_cast<const T*>(vector) + i, lanes), sums[place]);
      });
  return SumOf((sums[0] + sums[1]) + (sums[2] + sums[3])) * scale;
}

}  // namespace

constexpr NuqKernels kNuqKernels = {.f32 = {Decode<float>, DotProduct<float>},
                                    .bf16 = {Decode<BFloat16>, DotProduct<BFloat16>}};

}  // namespace weft::WEFT_TIER
