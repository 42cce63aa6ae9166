#include "src/microkernels/rope.h"

#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {
namespace {

template <class T>
void RotateHalves(size_t heads, size_t channels, const void* input, const void* table,
                  void* output) {
  const size_t pairs = channels / 2;
  const auto* cosines = static_cast<const T*>(table);
  for (size_t head = 0; head < heads; ++head) {
    const T* from = static_cast<const T*>(input) + head * channels;
    T* to = static_cast<T*>(output) + head * channels;
    ForEachVector(pairs, [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
      const Floats cosine = Load(cosines + i, lanes);
      const Floats sine = Load(cosines + pairs + i, lanes);
      const Floats a = Load(from + i, lanes);
      const Floats b = Load(from + pairs + i, lanes);
      Store(hn::NegMulAdd(b, sine, a * cosine), to + i, lanes);
      Store(hn::MulAdd(a, sine, b * cosine), to + pairs + i, lanes);
    });
  }
}

// The table is interleaved once for all heads, which then only swap neighbouring lanes.
template <class T>
void RotateNeighbours(size_t heads, size_t channels, const void* input, const void* table,
                      void* output) {
  constexpr size_t kChunk = 256;
  float cosines[kChunk];
  float sines[kChunk];
  for (size_t first = 0; first < channels; first += kChunk) {
    const size_t count = Least(kChunk, channels - first);
    const T* angles = static_cast<const T*>(table) + first / 2;
    ForEachVector(count / 2, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
      const Floats cosine = Load(angles + i, lanes);
      const Floats sine = Load(angles + channels / 2 + i, lanes);
      hn::StoreInterleaved2(cosine, cosine, kF32, cosines + 2 * i);
      hn::StoreInterleaved2(hn::Neg(sine), sine, kF32, sines + 2 * i);
    });
    for (size_t head = 0; head < heads; ++head) {
      const T* from = static_cast<const T*>(input) + head * channels + first;
      T* to = static_cast<T*>(output) + head * channels + first;
      ForEachVector(count, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
        const Floats x = Load(from + i, lanes);
        Store(hn::MulAdd(hn::Reverse2(kF32, x), Load(sines + i), x * Load(cosines + i)), to + i,
              lanes);
      });
    }
  }
}

}  // namespace

constexpr RopeKernels kRopeKernels = {
    .f32 = {RotateHalves<float>, RotateNeighbours<float>},
    .f16 = {RotateHalves<Float16>, RotateNeighbours<Float16>},
};

}  // namespace weft::WEFT_TIER
