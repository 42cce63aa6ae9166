#include "src/microkernels/rope.h"

#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {
namespace {

// A pairing moves the pairs from index i on between a head and two vectors.
struct SplitHalf {
  WEFT_INLINE static void Read(const auto* head, size_t pairs, size_t i, auto lanes, Floats& a,
                               Floats& b) {
    a = Load(head + i, lanes);
    b = Load(head + pairs + i, lanes);
  }
  WEFT_INLINE static void Write(Floats a, Floats b, auto* head, size_t pairs, size_t i,
                                auto lanes) {
    Store(a, head + i, lanes);
    Store(b, head + pairs + i, lanes);
  }
};

struct Interleaved {
  WEFT_INLINE static void Read(const auto* head, size_t /*pairs*/, size_t i, auto lanes, Floats& a,
                               Floats& b) {
    Floats both[2] = {Splat(0), Splat(0)};
    ForEachVector(2 * lanes.count, [&](size_t j, auto part) WEFT_INLINE_LAMBDA {
      both[j / kLanes] = Load(head + 2 * i + j, part);
    });
    a = hn::ConcatEven(kF32, both[1], both[0]);
    b = hn::ConcatOdd(kF32, both[1], both[0]);
  }
  WEFT_INLINE static void Write(Floats a, Floats b, auto* head, size_t /*pairs*/, size_t i,
                                auto lanes) {
    float both[2 * kLanes];
    hn::StoreInterleaved2(a, b, kF32, both);
    ForEachVector(2 * lanes.count, [&](size_t j, auto part) WEFT_INLINE_LAMBDA {
      Store(Load(both + j), head + 2 * i + j, part);
    });
  }
};

template <class T, class Pairing>
void Rotate(size_t heads, size_t channels, const void* input, const void* table, void* output) {
  const size_t pairs = channels / 2;
  const auto* cosines = static_cast<const T*>(table);
  for (size_t head = 0; head < heads; ++head) {
    const T* from = static_cast<const T*>(input) + head * channels;
    T* to = static_cast<T*>(output) + head * channels;
    ForEachVector(pairs, [=](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
      const Floats cosine = Load(cosines + i, lanes);
      const Floats sine = Load(cosines + pairs + i, lanes);
      Floats a;
      Floats b;
      Pairing::Read(from, pairs, i, lanes, a, b);
      Pairing::Write(hn::NegMulAdd(b, sine, a * cosine), hn::MulAdd(a, sine, b * cosine), to, pairs,
                     i, lanes);
    });
  }
}

}  // namespace

constexpr RopeKernels kRopeKernels = {
    .f32 = {Rotate<float, SplitHalf>, Rotate<float, Interleaved>},
    .f16 = {Rotate<Float16, SplitHalf>, Rotate<Float16, Interleaved>},
};

}  // namespace weft::WEFT_TIER
