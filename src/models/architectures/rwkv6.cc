// RWKV-6 "Finch" (Peng et al., 2024).

#include <array>
#include <vector>

#include "src/models/architectures/rwkv_import.h"

namespace weft::models {
namespace {

constexpr std::string_view kInputs = "wkvrg";

// The paper's ddlerp: each input has a share of the previous token that depends on the data.
std::array<Value, kInputs.size()> DataDependentShift(const Module& att, const Shifted& x) {
  const Value hidden = Tanh(Linear(att["w1"], x.MixPrevious(att["lerp_x"])));
  const std::vector<Value> parts = SplitEvenly(hidden, kInputs.size());
  const Matrices factors = att["w2"].Pack(x.width(), parts[0].channels(), kInputs.size());
  std::vector<Value> shares = ReadShares(att, kInputs, x.width());
  for (size_t i = 0; i < shares.size(); ++i) {
    shares[i] = Project(att.graph, parts[i], factors.weights[i], shares[i]);
  }
  std::array<Value, kInputs.size()> mixed;
  for (size_t i = 0; i < mixed.size(); ++i) mixed[i] = x.MixPrevious(shares[i]);
  return mixed;
}

Value TimeMix(const Module& att, const Shifted& x) {
  const size_t width = x.width();
  const size_t head_size = ReadHeadSize(att, width);
  const auto [x_w, x_k, x_v, x_r, x_g] = DataDependentShift(att, x);

  const Value r = Linear(att["receptance"], x_r, width);
  const Value k = Linear(att["key"], x_k, width);
  const Value v = Linear(att["value"], x_v, width);
  const Value g = Linear(att["gate"], x_g, width);
  Value w = Tanh(Linear(att["decay_w1"], x_w));
  w = Exp(-Exp(Linear(att["decay_w2"], w, width, att["decay"].Vector(width))));

  const Value wkv = Wkv6(att.graph, head_size, r, k, v, w, att["first"].Vector(width));
  const Value y = HeadNorm(att, wkv, head_size);
  return y * Silu(g);
}

Value ChannelMix(const Module& ffn, const Shifted& x) {
  return GatedChannelMix(ffn, x.MixPrevious(ffn["lerp_k"]), x.MixPrevious(ffn["lerp_r"]));
}

Dimensions BuildRwkv6(const Module& model) { return BuildRwkv(model, TimeMix, ChannelMix); }

// ---- From RWKV's own layout ----

void ImportMixers(const Mixers& mixers) {
  const Mapping& att = mixers.att;
  CopyShares(att, "time_maa_", "x");
  mixers.FuseShares("time_maa_", kInputs);
  mixers.CopyFactor("w1", "time_maa_w1");
  mixers.CopyFactor("w2", "time_maa_w2");
  mixers.CopyFactor("decay_w1", "time_decay_w1");
  mixers.CopyFactor("decay_w2", "time_decay_w2");
  att.Add("decay", Flattened(att.Read("time_decay")));
  att.Copy({{"gate", "gate"}});
  mixers.ImportHeads("time_faaaa");
  const size_t head_size = att.importer->Count(kWkvHeadSize);
  att.Add("first", Reshaped(att.Read("time_faaaa"), {mixers.width / head_size, head_size}));
  mixers.ImportGatedChannelMix("time_maa_");
}

void ImportRwkv6(Importer& importer) {
  ImportRwkv(importer, ImportMixers);
  importer.Set("time_mix_extra_dim", importer.Outputs("blk.0.time_mix_w1") / kInputs.size());
  importer.Set("time_decay_extra_dim", importer.Outputs("blk.0.time_mix_decay_w1"));
}

constexpr Architecture kArchitectures[] = {
    {"rwkv6", "rwkv6", ImportRwkv6, BuildRwkv6},
};

}  // namespace

extern constexpr Family kRwkv6 = kArchitectures;

}  // namespace weft::models
