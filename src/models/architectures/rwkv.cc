#include "src/models/architectures/rwkv.h"

namespace weft::models {

Dimensions BuildRwkv(const Module& model, const Mixer& time_mix, const Mixer& channel_mix) {
  const Settings& settings = model.settings();
  const size_t width = settings.Count(kWidth);
  const size_t layers = settings.Count(kLayers, {}, kMaxParts);
  const float epsilon = settings.Positive(kLayerNormEpsilon, kUsualEpsilon);
  // To keep f16 from overflowing, llama.cpp's converter halves the later layers' outputs.
  const auto halve_every = settings.Get<size_t>("rescale_every_n_layers", 0);
  const Embeddings embeddings(model, width);

  Value x = LayerNorm(model["token_embd_norm"], embeddings.EmbedTokens(), epsilon);
  for (size_t layer = 0; layer < layers; ++layer) {
    const Module block = model["blk"][layer];
    const Module att = block["time_mix_"];
    const State channel_state = model.graph.AddState(width);
    const State time_state = model.graph.AddState(width);

    Value now = LayerNorm(block["attn_norm"], x, epsilon);
    x = x + Linear(att["output"], time_mix(att, {now, TokenShift(time_state, now)}), width);
    now = LayerNorm(block["attn_norm_2"], x, epsilon);
    Value before = TokenShift(channel_state, now);
    if (layer + 1 == layers) KeepOutputRows(model.graph, x, now, before);
    x = x + channel_mix(block["channel_mix_"], {now, before});
    if (halve_every != 0 && (layer + 1) % halve_every == 0) x = x * 0.5F;
  }
  embeddings.DefineLogits(
      LayerNorm(model["output_norm"], x, settings.Positive(kOutputNormEpsilon, epsilon)));
  return {.vocabulary = embeddings.vocabulary(), .width = width, .layers = layers};
}

std::vector<Value> ReadShares(const Module& att, std::string_view letters, size_t width) {
  std::vector<Value> shares;
  if (att["lerp_"][letters.substr(0, 1)].Exists()) {
    for (const char& letter : letters) shares.push_back(att["lerp_"][{&letter, 1}].Vector(width));
    return shares;
  }
  const std::vector<float> fused = att["lerp_fused"].Floats(letters.size() * width);
  for (size_t start = 0; start < fused.size(); start += width) {
    shares.push_back(att.graph.Constant({width}, &fused[start]));
  }
  return shares;
}

size_t ReadHeadSize(const Module& att, size_t width) {
  const size_t head_size = att.settings().Count(kWkvHeadSize, {}, kMaxParts);
  if (width % head_size != 0) att.settings().Refuse(kWkvHeadSize, "it must divide the width");
  return head_size;
}

Value HeadNorm(const Module& att, Value x, size_t head_size) {
  // The training code of versions 5 and 6 divides by 8 before a norm with the usual epsilon.
  const float epsilon = att.settings().Positive(kHeadNormEpsilon, 64e-5F);
  return GroupNorm(att["ln"], x, x.channels() / head_size, epsilon);
}

Value SquaredReluMlp(const Module& ffn, Value x_k) {
  return Linear(ffn["value"], ReluSquared(Linear(ffn["key"], x_k)), x_k.channels());
}

Value GatedChannelMix(const Module& ffn, Value x_k, Value x_r) {
  const Value r = Linear(ffn["receptance"], x_r, x_r.channels());
  const Value y = SquaredReluMlp(ffn, x_k);
  return Sigmoid(r) * y;
}

}  // namespace weft::models
