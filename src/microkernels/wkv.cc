// RWKV's recurrences. The state of a head is [key][value], so value channels lie across the lanes:
// they never mix, and no sum is horizontal.
#include "src/microkernels/wkv.h"

#include "src/microkernels/math.h"
#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {
namespace {

void Wkv4(const WkvTask& task) {
  for (size_t t = 0; t < task.tokens; ++t) {
    ForEachVector(task.channels, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
      const Floats k = Load(task.key[t] + i, lanes);
      const Floats v = Load(task.value[t] + i, lanes);
      const Floats numerator = Load(task.state[0] + i, lanes);
      const Floats denominator = Load(task.state[1] + i, lanes);
      const Floats exponent = Load(task.state[2] + i, lanes);

      struct Blend {
        Floats numerator, denominator, exponent;
      };
      const auto blend = [&](Floats past, Floats present) WEFT_INLINE_LAMBDA {
        const Floats peak = hn::Max(past, present);
        const Floats kept = ExpOfNonPositive(past - peak);
        const Floats added = ExpOfNonPositive(present - peak);
        return Blend{hn::MulAdd(kept, numerator, added * v), hn::MulAdd(kept, denominator, added),
                     peak};
      };
      const Blend now = blend(exponent, Load(task.bonus + i, lanes) + k);
      const Blend next = blend(exponent + Load(task.decay[0] + i, lanes), k);
      Store(now.numerator / now.denominator, task.output[t] + i, lanes);
      Store(next.numerator, task.state[0] + i, lanes);
      Store(next.denominator, task.state[1] + i, lanes);
      Store(next.exponent, task.state[2] + i, lanes);
    });
  }
}

// One token, on kVectors vectors of value channels from `column` on.
template <int kVersion, size_t kVectors>
WEFT_INLINE void StepColumns(const WkvTask& task, size_t t, size_t column, auto lanes) {
  const auto each_vector = [](const auto& body) WEFT_INLINE_LAMBDA {
    WEFT_UNROLL
    for (size_t v = 0; v < kVectors; ++v) body(v);
  };
  const OutputRows state = task.state.From(0, column);
  const size_t keys = task.channels;
  Floats values[kVectors];
  Floats outputs[kVectors];
  Floats probed[kVectors];
  each_vector([&](size_t v) WEFT_INLINE_LAMBDA {
    values[v] = Load(task.value[t] + column + v * kLanes, lanes);
    outputs[v] = probed[v] = Splat(0);
  });

  if constexpr (kVersion == 7) {
    const auto probe = [&](size_t i, Floats* sums) WEFT_INLINE_LAMBDA {
      each_vector([&](size_t v) WEFT_INLINE_LAMBDA {
        sums[v] = hn::MulAdd(Splat(task.probe[t][i]), Load(state[i] + v * kLanes, lanes), sums[v]);
      });
    };
    // Two chains of sums hide the latency of each.
    Floats odd[kVectors];
    each_vector([&](size_t v) WEFT_INLINE_LAMBDA { odd[v] = Splat(0); });
    for (size_t i = 0; i + 1 < keys; i += 2) {
      probe(i, probed);
      probe(i + 1, odd);
    }
    if (keys % 2 != 0) probe(keys - 1, probed);
    each_vector([&](size_t v) WEFT_INLINE_LAMBDA { probed[v] += odd[v]; });
  }

  const float* receptance = task.receptance[t];
  const float* key = task.key[t];
  const float* decay = task.decay[t];
  const float* extra = kVersion == 7 ? task.removal[t] : task.bonus;
  for (size_t i = 0; i < keys; ++i) {
    const Floats r = Splat(receptance[i]);
    const Floats k = Splat(key[i]);
    const Floats w = Splat(decay[i]);
    const Floats removal_or_bonus = Splat(extra[i]);
    each_vector([&](size_t v) WEFT_INLINE_LAMBDA {
      const Floats old = Load(state[i] + v * kLanes, lanes);
      Floats updated;
      Floats read;
      if constexpr (kVersion == 7) {
        updated = hn::MulAdd(k, values[v], hn::NegMulAdd(removal_or_bonus, probed[v], w * old));
        read = updated;
      } else {
        const Floats written = k * values[v];
        updated = hn::MulAdd(w, old, written);
        read = hn::MulAdd(removal_or_bonus, written, old);
      }
      outputs[v] = hn::MulAdd(r, read, outputs[v]);
      Store(updated, state[i] + v * kLanes, lanes);
    });
  }
  each_vector([&](size_t v) WEFT_INLINE_LAMBDA {
    Store(outputs[v], task.output[t] + column + v * kLanes, lanes);
  });
}

// A head's part of each token's rows is too short for the CPU to see it coming.
template <int kVersion>
WEFT_INLINE void PrefetchToken(const WkvTask& task, size_t t) {
  for (size_t i = 0; i < task.channels; i += kLine / sizeof(float)) {
    for (const InputRows rows : {task.receptance, task.key, task.value, task.decay}) {
      Prefetch(rows[t] + i);
    }
    if constexpr (kVersion == 7) {
      Prefetch(task.probe[t] + i);
      Prefetch(task.removal[t] + i);
    }
  }
}

template <int kVersion>
void WkvHead(const WkvTask& task) {
  constexpr size_t kVectors = 4;
  const size_t wide = task.channels - task.channels % (kVectors * kLanes);
  for (size_t t = 0; t < task.tokens; ++t) {
    if (t + 1 < task.tokens) PrefetchToken<kVersion>(task, t + 1);
    for (size_t column = 0; column < wide; column += kVectors * kLanes) {
      StepColumns<kVersion, kVectors>(task, t, column, Whole{});
    }
    ForEachVector(task.channels - wide, [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
      StepColumns<kVersion, 1>(task, t, wide + i, lanes);
    });
  }
}

}  // namespace

constexpr WkvKernels kWkvKernels = {Wkv4, WkvHead<6>, WkvHead<7>};

}  // namespace weft::WEFT_TIER
