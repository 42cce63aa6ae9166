#include "test/models/random_rwkv.h"

#include <map>

#include "src/base/error.h"
#include "test/files/paths.h"

namespace weft::test {
namespace {

constexpr size_t kWidth = RandomRwkv::kWidth;
constexpr size_t kHeads = RandomRwkv::kHeads;
constexpr size_t kHeadSize = RandomRwkv::kHeadSize;

void AddShares(RandomWeights& weights, const std::string& prefix, std::string_view letters) {
  for (const char letter : letters) weights.Add(prefix + letter, {kWidth}, 0, 1);
}

void AddTimeMix4(RandomWeights& weights, const std::string& att) {
  AddShares(weights, att + "time_mix_", "kvr");
  weights.Add(att + "time_first", {kWidth}, -1, 1);
  weights.Add(att + "time_decay", {kWidth}, -2, -0.01);
}

void AddTimeMix5(RandomWeights& weights, const std::string& att, bool gated) {
  AddShares(weights, att + "time_mix_", gated ? "kvrg" : "kvr");
  const std::vector<size_t> shape = {kHeads, gated ? kHeadSize : 1, 1};
  weights.Add(att + (gated ? "time_faaaa" : "time_first"), shape, 0.1, 1);
  weights.Add(att + "time_decay", shape, 0.3, 0.99);
  if (gated) weights.AddLinear(att + "gate", kWidth, kWidth);
}

void AddTimeMix6(RandomWeights& weights, const std::string& att) {
  AddShares(weights, att + "time_maa_", "xwkvrg");
  weights.AddMatrix(att + "time_maa_w1", {5 * 6, kWidth});
  weights.Add(att + "time_maa_w2", {5, kWidth, 6}, -0.2, 0.2);
  weights.Add(att + "time_decay", {kHeads, kHeadSize, 1}, -3, 0);
  weights.AddMatrix(att + "time_decay_w1", {10, kWidth});
  weights.AddMatrix(att + "time_decay_w2", {kWidth, 10});
  weights.Add(att + "time_faaaa", {kHeads, kHeadSize, 1}, -1, 1);
  weights.AddLinear(att + "gate", kWidth, kWidth);
}

void AddTimeMix7(RandomWeights& weights, const std::string& att, bool first_layer) {
  weights.Add(att + "x_rwkvag", {6, 1, kWidth}, 0, 1);
  size_t rank = 5;
  for (const char letter : std::string_view(first_layer ? "wag" : "wagv")) {
    const std::string name = att + letter;
    rank += 3;
    if (letter != 'g') weights.Add(name + "0", {1, 1, kWidth}, -1, 1);
    weights.AddMatrix(name + "1", {rank, kWidth});
    weights.AddMatrix(name + "2", {kWidth, rank});
  }
  weights.Add(att + "k_k", {1, 1, kWidth}, 0.5, 1.5);
  weights.Add(att + "k_a", {1, 1, kWidth}, 0.5, 1.5);
  weights.Add(att + "r_k", {kHeads, kHeadSize}, -0.3, 0.3);
}

void AddBlock(RandomWeights& weights, RwkvVersion version, size_t layer) {
  const std::string block = "blocks." + std::to_string(layer);
  const std::string att = block + ".att.";
  const std::string ffn = block + ".ffn.";
  weights.AddNorm(block + ".ln1", kWidth);
  weights.AddNorm(block + ".ln2", kWidth);
  for (const char* name : {"receptance", "key", "value", "output"}) {
    weights.AddLinear(att + name, kWidth, kWidth);
  }
  if (version != RwkvVersion::k4) weights.AddNorm(att + "ln_x", kWidth);
  weights.AddLinear(ffn + "key", 160, kWidth);
  weights.AddLinear(ffn + "value", kWidth, 160);
  if (version == RwkvVersion::k7) {
    AddTimeMix7(weights, att, layer == 0);
    weights.Add(ffn + "x_k", {1, 1, kWidth}, 0, 1);
    return;
  }
  weights.AddLinear(ffn + "receptance", kWidth, kWidth);
  AddShares(weights, ffn + (version == RwkvVersion::k6 ? "time_maa_" : "time_mix_"), "kr");
  if (version == RwkvVersion::k4) {
    AddTimeMix4(weights, att);
  } else if (version == RwkvVersion::k6) {
    AddTimeMix6(weights, att);
  } else {
    AddTimeMix5(weights, att, version == RwkvVersion::k52);
  }
}

// As llama.cpp's converter names them.
std::string GgufName(std::string name) {
  static const std::map<std::string, std::string> kNames = {{"emb", "token_embd"},
                                                            {"blocks.0.ln0", "token_embd_norm"},
                                                            {"ln_out", "output_norm"},
                                                            {"head", "output"},
                                                            {"ln1", "attn_norm"},
                                                            {"ln2", "attn_norm_2"},
                                                            {"att.ln_x", "time_mix_ln"},
                                                            {"att.x_rwkvag", "time_mix_lerp_fused"},
                                                            {"ffn.x_k", "channel_mix_lerp_k"},
                                                            {"att.time_maa_w1", "time_mix_w1"},
                                                            {"att.time_maa_w2", "time_mix_w2"},
                                                            {"att.time_faaaa", "time_mix_first"}};
  const std::string suffix = name.ends_with(".bias") ? ".bias" : ".weight";
  if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  if (kNames.contains(name)) return kNames.at(name) + suffix;
  const std::string block = "blk." + name.substr(std::string("blocks.").size(), 2);
  const std::string part = name.substr(std::string("blocks.0.").size());
  if (kNames.contains(part)) return block + kNames.at(part) + suffix;
  std::string rest = part.substr(4);
  if (rest.starts_with("time_")) rest = rest.substr(5);
  if (rest.starts_with("maa_")) rest = "lerp_" + rest.substr(4);
  return block + (part.starts_with("att.") ? "time_mix_" : "channel_mix_") + rest + suffix;
}

}  // namespace

RandomRwkv::RandomRwkv(RwkvVersion rwkv_version, size_t vocabulary_size)
    : version(rwkv_version), vocabulary(vocabulary_size) {
  weights.Add("emb.weight", {vocabulary, kWidth}, -1, 1);
  weights.AddNorm("blocks.0.ln0", kWidth);
  for (size_t layer = 0; layer < kLayers; ++layer) AddBlock(weights, version, layer);
  weights.AddNorm("ln_out", kWidth);
  weights.AddLinear("head", vocabulary, kWidth);
}

std::string RandomRwkv::WriteBin() const {
  const RwkvBinHeader header = {static_cast<uint32_t>(vocabulary), kWidth, kLayers};
  return WriteTemporaryFile("rwkv.bin", RwkvBinBytes(header, weights.Encode()));
}

std::string RandomRwkv::WriteGguf(uint32_t halve_every) const {
  RandomWeights stored = weights;
  for (const char* index : {"0", "1", "2"}) {  // The converter's placeholders.
    if (version != RwkvVersion::k7) break;
    stored.tensors[std::string("blocks.0.att.v") + index] =
        weights.tensors.at(std::string("blocks.0.att.a") + index);
  }
  for (size_t layer = 0; halve_every != 0 && layer < kLayers; ++layer) {
    for (const char* name : {".att.output.weight", ".ffn.value.weight"}) {
      for (float& value : stored.tensors.at(Concat("blocks.", layer, name)).values) {
        value /= static_cast<float>(1 << layer / halve_every);
      }
    }
  }
  std::vector<TestTensor> tensors = stored.Encode();
  for (TestTensor& tensor : tensors) {
    if (tensor.name.ends_with("r_k")) tensor.shape = {kWidth};
    if (tensor.name.ends_with("x_rwkvag")) tensor.shape = {6, 1, 1, kWidth};
    tensor.name = GgufName(tensor.name);
  }
  const std::string architecture = version == RwkvVersion::k7 ? "rwkv7" : "rwkv6";
  std::vector<GgufEntry> metadata = {
      {"context_length", uint32_t{1048576}},   {"embedding_length", uint32_t{kWidth}},
      {"block_count", uint32_t{kLayers}},      {"attention.head_count", uint32_t{0}},
      {"attention.layer_norm_epsilon", 1e-5F}, {"wkv.head_size", uint32_t{kHeadSize}},
      {"rescale_every_n_layers", halve_every}};
  for (GgufEntry& entry : metadata) entry.key = Concat(architecture, ".", entry.key);
  metadata.push_back({"general.architecture", architecture});
  return WriteTemporaryFile("rwkv.gguf", GgufBytes(metadata, tensors));
}

}  // namespace weft::test
