// RWKV-5 "Eagle" (Peng et al., 2024), which is version 5.2, and its predecessor 5.1, which has no
// gate and one decay and bonus for a whole head.

#include <cmath>

#include "src/models/architectures/rwkv_import.h"

namespace weft::models {
namespace {

Value TimeMix(const Module& att, const Shifted& x) {
  const size_t width = x.width();
  const size_t head_size = ReadHeadSize(att, width);
  const bool gated = att["gate"].Exists();
  const Value x_g = gated ? x.MixCurrent(att["lerp_g"]) : Value();
  const auto [r, k, v] = Rwkv4Projections(att, x);
  const Value g = gated ? Linear(att["gate"], x_g, width) : Value();

  const Value w = att["decay"].Vector(width);
  const Value wkv = Wkv6(att.graph, head_size, r, k, v, w, att["first"].Vector(width));
  const Value y = HeadNorm(att, wkv, head_size);
  return gated ? y * Silu(g) : y;
}

Dimensions BuildRwkv5(const Module& model) { return BuildRwkv(model, TimeMix, Rwkv4ChannelMix); }

// ---- From RWKV's own layout ----

// Repeats what a tensor holds only once for each head.
FileTensor PerChannel(const FileTensor& tensor, size_t width, size_t head_size) {
  if (tensor.ElementCount() == width) return Flattened(tensor);
  RequireElements(tensor, width / head_size);
  return Gathered(tensor, {width}, [head_size](size_t i) { return i / head_size; });
}

void ImportMixers(const Mixers& mixers) {
  const Mapping& att = mixers.att;
  const bool gated = att.Has("gate.weight");
  CopyShares(att, "time_mix_", gated ? "kvrg" : "kvr");
  if (gated) att.Copy({{"gate", "gate"}});
  mixers.ImportHeads("time_decay");
  mixers.ImportGatedChannelMix("time_mix_");

  const bool logarithmic = !att.Has("time_faaaa");
  FileTensor first = att.Read(logarithmic ? "time_first" : "time_faaaa");
  FileTensor decay = att.Read("time_decay");
  if (mixers.ready) {
    att.importer->Set(kHeadNormEpsilon, kUsualEpsilon);  // rwkv.cpp's choice.
  } else {
    decay = Mapped(decay, [](float w) { return std::exp(-std::exp(w)); });
    if (logarithmic) first = Mapped(first, [](float u) { return std::exp(u); });
  }
  const size_t head_size = att.importer->Count(kWkvHeadSize);
  att.Add("decay", PerChannel(decay, mixers.width, head_size));
  att.Add("first", PerChannel(first, mixers.width, head_size));
}

void ImportRwkv5(Importer& importer) { ImportRwkv(importer, ImportMixers); }

constexpr Architecture kArchitectures[] = {
    {"rwkv5.1", "rwkv5", ImportRwkv5, BuildRwkv5},
    {"rwkv5.2", "rwkv5", ImportRwkv5, BuildRwkv5},
};

}  // namespace

extern constexpr Family kRwkv5 = kArchitectures;

}  // namespace weft::models
