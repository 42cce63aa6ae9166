// RWKV-4 (Peng et al., 2023).

#include "src/models/architectures/rwkv.h"

namespace weft::models {
namespace {

Value TimeMix(const Module& att, const Shifted& x) {
  const size_t width = x.current.width;
  const auto [r, k, v] = Rwkv4Projections(att, x);
  const Value wkv = Wkv4(k, v, att["time_decay"].Vector(width), att["time_first"].Vector(width));
  return Sigmoid(r) * wkv;
}

}  // namespace

std::array<Value, 3> Rwkv4Projections(const Module& att, const Shifted& x) {
  const Value x_r = x.MixCurrent(att["time_mix_r"]);
  const Value x_k = x.MixCurrent(att["time_mix_k"]);
  const Value x_v = x.MixCurrent(att["time_mix_v"]);
  return {Linear(att["receptance"], x_r, x_r.width), Linear(att["key"], x_k, x_k.width),
          Linear(att["value"], x_v, x_v.width)};
}

Value Rwkv4ChannelMix(const Module& ffn, const Shifted& x) {
  return GatedChannelMix(ffn, x.MixCurrent(ffn["time_mix_k"]), x.MixCurrent(ffn["time_mix_r"]));
}

Dimensions BuildRwkv4(const Module& model) { return BuildRwkv(model, TimeMix, Rwkv4ChannelMix); }

}  // namespace weft::models
