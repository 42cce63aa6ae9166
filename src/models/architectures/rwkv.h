// What all versions of RWKV share.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "src/models/architectures/common.h"
#include "src/models/graph/functions.h"

namespace weft::models {

// Keys in GGUF. llama.cpp assumes the usual value of the two epsilons.
constexpr std::string_view kWkvHeadSize = "wkv.head_size";
constexpr std::string_view kHeadNormEpsilon = "attention.group_norm_epsilon";
constexpr std::string_view kOutputNormEpsilon = "output_norm_epsilon";

constexpr float kUsualEpsilon = 1e-5F;

// The normalized input of a mixer, and that of the token before.
struct Shifted {
  Shifted(Value now, Value before) : current(now), previous(before), step(before - now) {}

  // Versions 4 and 5 store the share of the current token.
  Value MixCurrent(const Module& share) const { return previous - step * share.Vector(width()); }
  // Versions 6 and 7 store the share of the previous token.
  Value MixPrevious(Value share) const { return current + step * share; }
  Value MixPrevious(const Module& share) const { return MixPrevious(share.Vector(width())); }
  size_t width() const { return current.channels(); }

  Value current;
  Value previous;
  Value step;
};

using Mixer = std::function<Value(const Module& mixer, const Shifted& x)>;

// `time_mix` returns the input of its output projection. The state of a layer has rwkv.cpp's order:
// the channel mix's previous input, the time mix's, then the recurrence's state.
Dimensions BuildRwkv(const Module& model, const Mixer& time_mix, const Mixer& channel_mix);

// The shares that "lerp_fused" stacks, or that older files hold apart as "lerp_" and a letter.
std::vector<Value> ReadShares(const Module& att, std::string_view letters, size_t width);

size_t ReadHeadSize(const Module& att, size_t width);
Value HeadNorm(const Module& att, Value x, size_t head_size);

// value(relu(key(x))^2), and the same under the receptance gate of versions 4 to 6.
Value SquaredReluMlp(const Module& ffn, Value x_k);
Value GatedChannelMix(const Module& ffn, Value x_k, Value x_r);

// What version 5 keeps of version 4: the time mix's r, k and v, and the channel mix.
std::array<Value, 3> Rwkv4Projections(const Module& att, const Shifted& x);
Value Rwkv4ChannelMix(const Module& ffn, const Shifted& x);

}  // namespace weft::models
