#include "src/models/architectures/rwkv.h"

#include "src/base/error.h"
#include "src/models/architectures/settings.h"

namespace weft::models {
namespace {

Shifted Shift(Value x, size_t state_offset) { return {x, TokenShift(x, state_offset)}; }

}  // namespace

Value Shifted::MixCurrent(const Module& share) const {
  return previous + (current - previous) * share.Vector(current.width);
}

Dimensions BuildRwkv(const Module& model, const Mixer& time_mix, const Mixer& channel_mix) {
  const Settings settings(model.checkpoint->file());
  const size_t width = settings.Count({"n_embed", "embedding_length"});
  const size_t layers = settings.Count({"n_layer", "block_count"});
  const float epsilon = settings.Epsilon({.gguf = "attention.layer_norm_epsilon"}, 1e-5);
  settings.Expect<size_t>({"n_vocab"}, model["emb.weight"].Rows());
  settings.Expect<size_t>({.gguf = "rescale_every_n_layers"}, 0);
  const Embeddings embeddings(model["emb"], model["head"], width, /*tied=*/false);

  Value x = LayerNorm(model["blocks.0.ln0"], embeddings.EmbedTokens(), epsilon);
  for (size_t layer = 0; layer < layers; ++layer) {
    const Module block = model["blocks"][layer];
    const size_t channel_state = model.graph->AddState(width);
    const size_t time_state = model.graph->AddState(width);

    Shifted input = Shift(LayerNorm(block["ln1"], x, epsilon), time_state);
    x = x + Linear(block["att.output"], time_mix(block["att"], input), width);
    input = Shift(LayerNorm(block["ln2"], x, epsilon), channel_state);
    if (layer + 1 == layers) KeepOutputRows(x, input.current, input.previous);
    x = x + channel_mix(block["ffn"], input);
  }
  const Value logits = embeddings.Logits(LayerNorm(model["ln_out"], x, epsilon));
  return {.vocabulary = logits.width, .width = width, .layers = layers};
}

Value SquaredReluMlp(const Module& ffn, Value x_k) {
  return Linear(ffn["value"], ReluSquared(Linear(ffn["key"], x_k)), x_k.width);
}

Value GatedChannelMix(const Module& ffn, Value x_k, Value x_r) {
  const Value r = Linear(ffn["receptance"], x_r, x_r.width);
  const Value y = SquaredReluMlp(ffn, x_k);
  return Sigmoid(r) * y;
}

size_t HeadSize(const Module& per_head, size_t width) {
  const Settings settings(per_head.checkpoint->file());
  const size_t divisor =
      settings.is_gguf() ? settings.Count({.gguf = "wkv.head_size"}) : per_head.Rows();
  if (width % divisor != 0) {
    per_head.checkpoint->Reject(Concat("the width ", width, " is no whole number of heads"));
  }
  return settings.is_gguf() ? divisor : width / divisor;
}

}  // namespace weft::models
