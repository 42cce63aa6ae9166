// RWKV-4 (Peng et al., 2023).

#include <cmath>

#include "src/models/architectures/rwkv_import.h"

namespace weft::models {

std::array<Value, 3> Rwkv4Projections(const Module& att, const Shifted& x) {
  const Value x_r = x.MixCurrent(att["lerp_r"]);
  const Value x_k = x.MixCurrent(att["lerp_k"]);
  const Value x_v = x.MixCurrent(att["lerp_v"]);
  return {Linear(att["receptance"], x_r, x.width()), Linear(att["key"], x_k, x.width()),
          Linear(att["value"], x_v, x.width())};
}

Value Rwkv4ChannelMix(const Module& ffn, const Shifted& x) {
  return GatedChannelMix(ffn, x.MixCurrent(ffn["lerp_k"]), x.MixCurrent(ffn["lerp_r"]));
}

namespace {

Value TimeMix(const Module& att, const Shifted& x) {
  const auto [r, k, v] = Rwkv4Projections(att, x);
  const Value w = att["decay"].Vector(x.width());
  const Value wkv = Wkv4(att.graph, k, v, w, att["first"].Vector(x.width()));
  return Sigmoid(r) * wkv;
}

Dimensions BuildRwkv4(const Module& model) { return BuildRwkv(model, TimeMix, Rwkv4ChannelMix); }

// ---- From RWKV's own layout ----

void ImportMixers(const Mixers& mixers) {
  const Mapping& att = mixers.att;
  CopyShares(att, "time_mix_", "kvr");
  const FileTensor decay = Flattened(att.Read("time_decay"));
  att.Add("decay", mixers.ready ? decay : Mapped(decay, [](float w) { return -std::exp(w); }));
  att.Add("first", Flattened(att.Read("time_first")));
  mixers.ImportGatedChannelMix("time_mix_");
}

void ImportRwkv4(Importer& importer) { ImportRwkv(importer, ImportMixers); }

constexpr Architecture kArchitectures[] = {
    {"rwkv4", "rwkv", ImportRwkv4, BuildRwkv4},
};

}  // namespace

extern constexpr Family kRwkv4 = kArchitectures;

}  // namespace weft::models
