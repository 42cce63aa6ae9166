// What all versions of RWKV share. Names and stored values are those of rwkv.cpp's files.
#pragma once

#include <array>
#include <cstddef>
#include <functional>

#include "src/models/architectures/architecture.h"
#include "src/models/graph/functions.h"
#include "src/models/graph/layers.h"

namespace weft::models {

// The normalized input of a mixer, and that of the token before.
struct Shifted {
  Value current;
  Value previous;

  // Versions 4 and 5 store the share of the current token.
  Value MixCurrent(const Module& share) const;
  // Versions 6 and 7 store the share of the previous token.
  Value MixPrevious(Value share) const { return current + (previous - current) * share; }
  Value MixPrevious(const Module& share) const { return MixPrevious(share.Vector(current.width)); }
};

using Mixer = std::function<Value(const Module& mixer, const Shifted& x)>;

// `time_mix` returns the input of its output projection. The state of a layer has rwkv.cpp's order:
// the channel mix's previous input, the time mix's, then the recurrence's state.
Dimensions BuildRwkv(const Module& model, const Mixer& time_mix, const Mixer& channel_mix);

// value(relu(key(x))^2), and the same under the receptance gate of versions 4 to 6.
Value SquaredReluMlp(const Module& ffn, Value x_k);
Value GatedChannelMix(const Module& ffn, Value x_k, Value x_r);

// What version 5 keeps of version 4: the time mix's r, k and v, and the channel mix.
std::array<Value, 3> Rwkv4Projections(const Module& att, const Shifted& x);
Value Rwkv4ChannelMix(const Module& ffn, const Shifted& x);

// One factor of a low-rank product. These are small and steer the decay, so they are not quantized.
inline Value LowRank(const Module& matrix, Value x, size_t outputs = kAnySize) {
  return Project(matrix, x, {.outputs = outputs, .role = MatrixRole::kSensitive});
}

// The number of heads is the outermost extent of `per_head`, unless the file states the size.
size_t HeadSize(const Module& per_head, size_t width);

// The epsilon of the group norm of versions 6 and 7.
constexpr float kHeadNormEpsilon = 64e-5F;

}  // namespace weft::models
