// RWKV-5 "Eagle" (Peng et al., 2024), which is version 5.2, and its predecessor 5.1, which has no
// gate and one decay and bonus for a whole head.

#include <vector>

#include "src/models/architectures/rwkv.h"

namespace weft::models {
namespace {

// rwkv.cpp's choice. The training code's scaling amounts to kHeadNormEpsilon.
constexpr float kEpsilon = 1e-5F;

Value RepeatOverHeads(const Module& per_head, size_t width, size_t head_size) {
  std::vector<float> channels;
  for (const float value : per_head.Floats(width / head_size)) {
    channels.insert(channels.end(), head_size, value);
  }
  return per_head.graph->Constant(channels);
}

Value TimeMix(const Module& att, const Shifted& x) {
  const size_t width = x.current.width;
  const size_t head_size = HeadSize(att["time_decay"], width);
  const bool gated = att["gate.weight"].Exists();
  const auto [r, k, v] = Rwkv4Projections(att, x);
  const auto parameter = [&](const Module& tensor) {
    return gated ? tensor.Vector(width) : RepeatOverHeads(tensor, width, head_size);
  };
  const Value w = parameter(att["time_decay"]);
  const Value u = parameter(att[gated ? "time_faaaa" : "time_first"]);

  const Value wkv = Wkv6(head_size, r, k, v, w, u);
  const Value y = GroupNorm(att["ln_x"], wkv, width / head_size, kEpsilon);
  return gated ? y * Silu(Linear(att["gate"], x.MixCurrent(att["time_mix_g"]), width)) : y;
}

}  // namespace

Dimensions BuildRwkv5(const Module& model) { return BuildRwkv(model, TimeMix, Rwkv4ChannelMix); }

}  // namespace weft::models
