// GPT-2, Llama and its descendants, token by token in f64, with plain loops.

#include <algorithm>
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

Row Attend(const Row& query, const Cache& cache, double scale, size_t window,
           const Row& sinks = {}) {
  const size_t size = query.size() / kTransformerHeads;
  const size_t heads_per_key = query.size() / cache.keys[0].size();
  const size_t length = cache.keys.size();
  Row output(query.size());
  for (size_t head = 0; head < kTransformerHeads; ++head) {
    const double* q = &query[head * size];
    const size_t kv = head / heads_per_key * size;
    double total = sinks.empty() ? 0 : std::exp(sinks[head]);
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

Row Rotate(Row x, size_t position, const LayerOptions& options) {
  constexpr size_t kPairs = RandomDecoder::kHeadSize / 2;
  for (size_t head = 0; head < x.size(); head += RandomDecoder::kHeadSize) {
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

double Gelu(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

Row ProjectHeads(const RandomWeights& weights, const std::string& prefix, const Row& x) {
  Row y = weights.Linear(prefix + "_proj", x);
  if (!weights.tensors.contains(prefix + "_norm.weight")) return y;
  for (auto head = y.begin(); head != y.end(); head += RandomDecoder::kHeadSize) {
    const Row values(head, head + RandomDecoder::kHeadSize);
    std::ranges::copy(weights.RmsNorm(prefix + "_norm", values, kEpsilon), head);
  }
  return y;
}

Row SelfAttention(const RandomDecoder& model, const std::string& prefix, const Row& x,
                  const LayerOptions& options, Cache& cache) {
  const RandomWeights& weights = model.weights;
  const size_t position = cache.keys.size();
  const Row q = Rotate(ProjectHeads(weights, prefix + "q", x), position, options);
  cache.keys.push_back(Rotate(ProjectHeads(weights, prefix + "k", x), position, options));
  cache.values.push_back(ProjectHeads(weights, prefix + "v", x));
  const double scale = options.scale != 0 ? options.scale : 1 / std::sqrt(RandomDecoder::kHeadSize);
  const Row sinks =
      model.family == Family::kGptOss ? weights.Vector(prefix + "sinks.weight") : Row();
  return weights.Linear(prefix + "o_proj", Attend(q, cache, scale, options.window, sinks));
}

Row MixtureOfExperts(const RandomWeights& weights, const std::string& mlp, const Row& x) {
  const Row scores = weights.Linear(mlp + "router", x);
  std::vector<size_t> chosen(scores.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  std::ranges::sort(chosen, [&](size_t a, size_t b) { return scores[a] > scores[b]; });
  chosen.resize(RandomDecoder::kActiveExperts);
  double total = 0;
  for (const size_t expert : chosen) total += std::exp(scores[expert]);

  Row output(x.size());
  for (const size_t expert : chosen) {
    const auto linear = [&](const std::string& name, const Row& input) {
      Row y = weights.Product(mlp + name + ".weight", input, expert, scores.size());
      Accumulate(y, weights.RowOf(mlp + name + ".bias", expert));
      return y;
    };
    const Row up = linear("experts.up_proj", x);
    Row hidden = linear("experts.gate_proj", x);
    for (size_t i = 0; i < hidden.size(); ++i) {
      const double gate = std::min(hidden[i], 7.0);
      hidden[i] = gate / (1 + std::exp(-1.702 * gate)) * (std::clamp(up[i], -7.0, 7.0) + 1);
    }
    const Row y = linear("experts.down_proj", hidden);
    for (size_t i = 0; i < y.size(); ++i) output[i] += y[i] * std::exp(scores[expert]) / total;
  }
  return output;
}

Row FeedForward(const RandomDecoder& model, const std::string& mlp, const Row& x) {
  if (model.family == Family::kGptOss) return MixtureOfExperts(model.weights, mlp, x);
  const Row gate = model.weights.Linear(mlp + "gate_proj", x);
  Row hidden = model.weights.Linear(mlp + "up_proj", x);
  for (size_t i = 0; i < hidden.size(); ++i) {
    hidden[i] *=
        model.family == Family::kGemma3 ? Gelu(gate[i]) : gate[i] / (1 + std::exp(-gate[i]));
  }
  return model.weights.Linear(mlp + "down_proj", hidden);
}

void DecoderLayer(const RandomDecoder& model, size_t layer, const LayerOptions& options,
                  Cache& cache, Row& x) {
  const std::string block = "model.layers." + std::to_string(layer) + ".";
  const auto norm = [&](const std::string& name, const Row& y) {
    return model.weights.RmsNorm(block + name + "_layernorm", y, kEpsilon);
  };
  const bool gemma = model.family == Family::kGemma3;
  Row y = SelfAttention(model, block + "self_attn.", norm("input", x), options, cache);
  Accumulate(x, gemma ? norm("post_attention", y) : y);
  y = FeedForward(model, block + "mlp.", norm(gemma ? "pre_feedforward" : "post_attention", x));
  Accumulate(x, gemma ? norm("post_feedforward", y) : y);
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
  for (double& h : hidden) h = Gelu(h);
  Accumulate(x, weights.Linear(block + "mlp.c_proj", hidden));
}

}  // namespace

Row ReferenceDecoder(const RandomDecoder& model, std::span<const int32_t> tokens,
                     const std::vector<LayerOptions>& options) {
  const RandomWeights& weights = model.weights;
  const char* head = weights.tensors.contains("lm_head.weight") ? "lm_head" : "model.embed_tokens";
  std::vector<Cache> caches(kTransformerLayers);
  Row logits;
  for (const int32_t token : tokens) {
    Row x = weights.RowOf("model.embed_tokens.weight", token);
    for (double& value : x) value *= model.family == Family::kGemma3 ? std::sqrt(x.size()) : 1;
    for (size_t layer = 0; layer < caches.size(); ++layer) {
      DecoderLayer(model, layer, options[layer % options.size()], caches[layer], x);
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
