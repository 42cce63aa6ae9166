// Llama and GPT-2 token by token in f64, with plain loops.

#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "test/models/random_transformer.h"

namespace weft::test {
namespace {

constexpr double kEpsilon = 1e-3;

struct Cache {
  std::vector<Row> keys;
  std::vector<Row> values;
};

void Accumulate(Row& x, const Row& y) {
  for (size_t i = 0; i < x.size(); ++i) x[i] += y[i];
}

Row Attend(const Row& query, const Cache& cache, double scale, size_t window) {
  const size_t size = query.size() / kTransformerHeads;
  const size_t heads_per_key = query.size() / cache.keys[0].size();
  const size_t length = cache.keys.size();
  Row output(query.size());
  for (size_t head = 0; head < kTransformerHeads; ++head) {
    const double* q = &query[head * size];
    const size_t kv = head / heads_per_key * size;
    double total = 0;
    for (size_t t = window != 0 && length > window ? length - window : 0; t < length; ++t) {
      const double weight =
          std::exp(scale * std::inner_product(q, q + size, &cache.keys[t][kv], 0.0));
      total += weight;
      for (size_t c = 0; c < size; ++c) output[head * size + c] += weight * cache.values[t][kv + c];
    }
    for (size_t c = 0; c < size; ++c) output[head * size + c] /= total;
  }
  return output;
}

Row Rotate(Row x, size_t position, const LlamaOptions& options) {
  constexpr size_t kPairs = RandomLlama::kHeadSize / 2;
  for (size_t head = 0; head < x.size(); head += RandomLlama::kHeadSize) {
    for (size_t i = 0; i < kPairs; ++i) {
      const std::complex<double> pair =
          std::complex(x[head + i], x[head + kPairs + i]) *
          std::polar(options.magnitude, position * options.frequencies[i]);
      x[head + i] = pair.real();
      x[head + kPairs + i] = pair.imag();
    }
  }
  return x;
}

void LlamaLayer(const RandomWeights& weights, size_t layer, const LlamaOptions& options,
                Cache& cache, Row& x) {
  const std::string block = "model.layers." + std::to_string(layer) + ".";
  const size_t position = cache.keys.size();
  Row n = weights.RmsNorm(block + "input_layernorm", x, kEpsilon);
  const Row q = Rotate(weights.Linear(block + "self_attn.q_proj", n), position, options);
  cache.keys.push_back(Rotate(weights.Linear(block + "self_attn.k_proj", n), position, options));
  cache.values.push_back(weights.Linear(block + "self_attn.v_proj", n));
  const Row attended = Attend(q, cache, 1 / std::sqrt(RandomLlama::kHeadSize), options.window);
  Accumulate(x, weights.Linear(block + "self_attn.o_proj", attended));

  n = weights.RmsNorm(block + "post_attention_layernorm", x, kEpsilon);
  const Row gate = weights.Linear(block + "mlp.gate_proj", n);
  Row hidden = weights.Linear(block + "mlp.up_proj", n);
  for (size_t i = 0; i < hidden.size(); ++i) hidden[i] *= gate[i] / (1 + std::exp(-gate[i]));
  Accumulate(x, weights.Linear(block + "mlp.down_proj", hidden));
}

void Gpt2Layer(const RandomWeights& weights, size_t layer, double scale, Cache& cache, Row& x) {
  const std::string block = "h." + std::to_string(layer) + ".";
  const Row qkv =
      weights.Linear(block + "attn.c_attn", weights.LayerNorm(block + "ln_1", x, kEpsilon));
  const auto third = [&](size_t i) {
    return Row(&qkv[i * x.size()], &qkv[i * x.size()] + x.size());
  };
  cache.keys.push_back(third(1));
  cache.values.push_back(third(2));
  Accumulate(x, weights.Linear(block + "attn.c_proj", Attend(third(0), cache, scale, 0)));

  Row hidden = weights.Linear(block + "mlp.c_fc", weights.LayerNorm(block + "ln_2", x, kEpsilon));
  for (double& h : hidden) {
    h *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (h + 0.044715 * h * h * h))) / 2;
  }
  Accumulate(x, weights.Linear(block + "mlp.c_proj", hidden));
}

}  // namespace

Row ReferenceLlama(const RandomLlama& model, std::span<const int32_t> tokens,
                   const LlamaOptions& options) {
  const RandomWeights& weights = model.weights;
  const char* head = weights.tensors.contains("lm_head.weight") ? "lm_head" : "model.embed_tokens";
  std::vector<Cache> caches(kTransformerLayers);
  Row logits;
  for (const int32_t token : tokens) {
    Row x = weights.RowOf("model.embed_tokens.weight", token);
    for (size_t layer = 0; layer < caches.size(); ++layer) {
      LlamaLayer(weights, layer, options, caches[layer], x);
    }
    const Row row = weights.Linear(head, weights.RmsNorm("model.norm", x, kEpsilon));
    logits.insert(logits.end(), row.begin(), row.end());
  }
  return logits;
}

Row ReferenceGpt2(const RandomGpt2& model, std::span<const int32_t> tokens, bool scale_by_depth) {
  const RandomWeights& weights = model.weights;
  const double scale = 1 / std::sqrt(kTransformerWidth / double{kTransformerHeads});
  std::vector<Cache> caches(kTransformerLayers);
  Row logits;
  for (size_t position = 0; position < tokens.size(); ++position) {
    Row x = weights.RowOf("wte.weight", tokens[position]);
    Accumulate(x, weights.RowOf("wpe.weight", position));
    for (size_t layer = 0; layer < caches.size(); ++layer) {
      Gpt2Layer(weights, layer, scale_by_depth ? scale / (layer + 1) : scale, caches[layer], x);
    }
    const Row row = weights.Linear("wte", weights.LayerNorm("ln_f", x, kEpsilon));
    logits.insert(logits.end(), row.begin(), row.end());
  }
  return logits;
}

}  // namespace weft::test
