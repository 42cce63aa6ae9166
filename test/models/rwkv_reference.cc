// RWKV token by token in f64, with plain loops.

#include <algorithm>
#include <array>
#include <cmath>

#include "test/models/random_rwkv.h"

namespace weft::test {
namespace {

constexpr size_t kWidth = RandomRwkv::kWidth;
constexpr size_t kHeads = RandomRwkv::kHeads;
constexpr size_t kHeadSize = RandomRwkv::kHeadSize;

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }

Row Map(Row x, double (*function)(double)) {
  for (double& value : x) value = function(value);
  return x;
}

// share x a + (1 - share) x b
Row Blend(const Row& a, const Row& b, const Row& share) {
  Row y(a.size());
  for (size_t c = 0; c < y.size(); ++c) y[c] = a[c] * share[c] + b[c] * (1 - share[c]);
  return y;
}

class Layer {
 public:
  Layer(const RandomRwkv& model, size_t index)
      : version_(model.version),
        head_epsilon_(model.head_epsilon),
        weights_(model.weights),
        block_("blocks." + std::to_string(index) + "."),
        att_(block_ + "att.") {}

  // `first_v` is empty until layer 0 fills it.
  void Step(Row& x, Row& first_v) {
    Row n = weights_.LayerNorm(block_ + "ln1", x, 1e-5);
    Row y = weights_.Linear(att_ + "output", TimeMix(n, first_v));
    time_previous_ = n;
    for (size_t c = 0; c < kWidth; ++c) x[c] += y[c];
    n = weights_.LayerNorm(block_ + "ln2", x, 1e-5);
    y = ChannelMix(n);
    channel_previous_ = n;
    for (size_t c = 0; c < kWidth; ++c) x[c] += y[c];
  }

  void AppendState(Row& state) const {
    const auto append = [&](const Row& part) {
      state.insert(state.end(), part.begin(), part.end());
    };
    append(channel_previous_);
    append(time_previous_);
    if (version_ != RwkvVersion::k4) return append(z_);
    for (const Row* part : {&numerator_, &denominator_, &exponent_}) append(*part);
  }

 private:
  Row ChannelMix(const Row& n) const {
    const std::string ffn = block_ + "ffn.";
    const auto mix = [&](const std::string& letter) {
      if (version_ < RwkvVersion::k6) {
        return Blend(n, channel_previous_, weights_.Vector(ffn + "time_mix_" + letter));
      }
      const char* prefix = version_ == RwkvVersion::k6 ? "time_maa_" : "x_";
      return Blend(channel_previous_, n, weights_.Vector(ffn + prefix + letter));
    };
    const Row hidden =
        Map(weights_.Linear(ffn + "key", mix("k")), [](double k) { return k > 0 ? k * k : 0; });
    Row y = weights_.Linear(ffn + "value", hidden);
    if (version_ == RwkvVersion::k7) return y;
    const Row r = weights_.Linear(ffn + "receptance", mix("r"));
    for (size_t c = 0; c < kWidth; ++c) y[c] *= Logistic(r[c]);
    return y;
  }

  Row TimeInput(const Row& n, char letter) const {
    const Row& p = time_previous_;
    if (version_ < RwkvVersion::k6)
      return Blend(n, p, weights_.Vector(att_ + "time_mix_" + letter));
    if (version_ == RwkvVersion::k7) {
      return Blend(p, n, weights_.RowOf(att_ + "x_rwkvag", std::string("rwkvag").find(letter)));
    }
    const Row x = Blend(p, n, weights_.Vector(att_ + "time_maa_x"));
    const Row z = Map(weights_.Product(att_ + "time_maa_w1", x), std::tanh);
    const size_t run = std::string("wkvrg").find(letter);
    const size_t rank = z.size() / 5;
    const Row offset = weights_.Product(att_ + "time_maa_w2", {&z[run * rank], rank}, run, 5);
    Row share = weights_.Vector(att_ + "time_maa_" + letter);
    for (size_t c = 0; c < kWidth; ++c) share[c] += offset[c];
    return Blend(p, n, share);
  }

  Row TimeMix(const Row& n, Row& first_v) {
    const Row r = weights_.Linear(att_ + "receptance", TimeInput(n, 'r'));
    const Row k = weights_.Linear(att_ + "key", TimeInput(n, 'k'));
    const Row v = weights_.Linear(att_ + "value", TimeInput(n, 'v'));
    if (version_ == RwkvVersion::k4) return Version4(r, k, v);
    return version_ == RwkvVersion::k7 ? Version7(n, r, k, v, first_v) : Versions5And6(n, r, k, v);
  }

  Row Version4(const Row& r, const Row& k, const Row& v) {
    const Row u = weights_.Vector(att_ + "time_first");
    const Row w = weights_.Vector(att_ + "time_decay");
    Row y(kWidth);
    for (size_t c = 0; c < kWidth; ++c) {
      const double past = std::exp(exponent_[c]);
      const double now = std::exp(u[c] + k[c]);
      y[c] = Logistic(r[c]) * (past * numerator_[c] + now * v[c]) / (past * denominator_[c] + now);
      const double top = std::max(exponent_[c] + w[c], k[c]);
      const double kept = std::exp(exponent_[c] + w[c] - top);
      numerator_[c] = kept * numerator_[c] + std::exp(k[c] - top) * v[c];
      denominator_[c] = kept * denominator_[c] + std::exp(k[c] - top);
      exponent_[c] = top;
    }
    return y;
  }

  Row LowRank(const std::string& name, const Row& x, double (*between)(double)) const {
    return weights_.Product(att_ + name + "2",
                            Map(weights_.Product(att_ + name + "1", x), between));
  }

  Row Versions5And6(const Row& n, const Row& r, const Row& k, const Row& v) {
    const bool per_head = version_ == RwkvVersion::k51;
    const Row u = weights_.Vector(att_ + (per_head ? "time_first" : "time_faaaa"));
    Row w = weights_.Vector(att_ + "time_decay");
    if (version_ == RwkvVersion::k6) {
      const Row offset = LowRank("time_decay_w", TimeInput(n, 'w'), std::tanh);
      for (size_t c = 0; c < kWidth; ++c) w[c] = std::exp(-std::exp(w[c] + offset[c]));
    }
    Row o(kWidth);
    for (size_t i = 0; i < kWidth; ++i) {
      const size_t head = i / kHeadSize;
      const size_t parameter = per_head ? head : i;
      for (size_t j = head * kHeadSize; j < (head + 1) * kHeadSize; ++j) {
        o[j] += r[i] * (u[parameter] * k[i] * v[j] + Z(i, j));
        Z(i, j) = w[parameter] * Z(i, j) + k[i] * v[j];
      }
    }
    Row y = weights_.LayerNorm(att_ + "ln_x", o, head_epsilon_, kHeads);
    if (per_head) return y;
    const Row g = weights_.Linear(att_ + "gate", TimeInput(n, 'g'));
    for (size_t c = 0; c < kWidth; ++c) y[c] *= g[c] * Logistic(g[c]);
    return y;
  }

  // The logistic function of a bias and a low-rank product.
  Row Gate(const Row& n, char letter, double (*between)(double)) const {
    Row y = LowRank({letter}, TimeInput(n, letter), between);
    const Row bias = weights_.Vector(att_ + letter + "0");
    for (size_t c = 0; c < kWidth; ++c) y[c] = Logistic(y[c] + bias[c]);
    return y;
  }

  Row Version7(const Row& n, const Row& r, Row k, Row v, Row& first_v) {
    const auto identity = [](double x) { return x; };
    const Row w = Map(Gate(n, 'w', std::tanh), [](double x) { return std::exp(-0.606531 * x); });
    const Row a = Gate(n, 'a', identity);
    const Row g = LowRank("g", TimeInput(n, 'g'), Logistic);
    if (first_v.empty()) {
      first_v = v;
    } else {
      v = Blend(first_v, v, Gate(n, 'v', identity));
    }
    const Row k_a = weights_.Vector(att_ + "k_a");
    const Row r_k = weights_.Vector(att_ + "r_k");
    Row kappa = weights_.Vector(att_ + "k_k");
    std::array<double, kHeads> squares{};
    std::array<double, kHeads> beta{};
    for (size_t c = 0; c < kWidth; ++c) {
      kappa[c] *= k[c];
      squares[c / kHeadSize] += kappa[c] * kappa[c];
      k[c] *= 1 + (a[c] - 1) * k_a[c];
      beta[c / kHeadSize] += r[c] * k[c] * r_k[c];
    }
    for (size_t c = 0; c < kWidth; ++c) kappa[c] /= std::sqrt(squares[c / kHeadSize]);
    Row o(kWidth);
    for (size_t j = 0; j < kWidth; ++j) {
      const size_t start = j - j % kHeadSize;
      double stored = 0;
      for (size_t i = start; i < start + kHeadSize; ++i) stored += Z(i, j) * kappa[i];
      for (size_t i = start; i < start + kHeadSize; ++i) {
        Z(i, j) = Z(i, j) * w[i] - stored * kappa[i] * a[i] + v[j] * k[i];
        o[j] += Z(i, j) * r[i];
      }
    }
    Row y = weights_.LayerNorm(att_ + "ln_x", o, head_epsilon_, kHeads);
    for (size_t c = 0; c < kWidth; ++c) y[c] = (y[c] + beta[c / kHeadSize] * v[c]) * g[c];
    return y;
  }

  // Both channels belong to one head.
  double& Z(size_t key, size_t value) { return z_[key * kHeadSize + value % kHeadSize]; }

  RwkvVersion version_;
  double head_epsilon_;
  const RandomWeights& weights_;
  std::string block_;
  std::string att_;
  Row channel_previous_ = Row(kWidth);
  Row time_previous_ = Row(kWidth);
  Row numerator_ = Row(kWidth);
  Row denominator_ = Row(kWidth);
  Row exponent_ = Row(kWidth, -1e30);
  Row z_ = Row(kWidth * kHeadSize);
};

}  // namespace

RwkvResult ReferenceRwkv(const RandomRwkv& model, std::span<const int32_t> tokens) {
  const RandomWeights& weights = model.weights;
  std::vector<Layer> layers;
  while (layers.size() < RandomRwkv::kLayers) layers.emplace_back(model, layers.size());
  RwkvResult result;
  for (const int32_t token : tokens) {
    Row x = weights.LayerNorm("blocks.0.ln0", weights.RowOf("emb.weight", token), 1e-5);
    Row first_v;
    for (Layer& layer : layers) layer.Step(x, first_v);
    const Row logits = weights.Linear("head", weights.LayerNorm("ln_out", x, 1e-5));
    result.logits.insert(result.logits.end(), logits.begin(), logits.end());
  }
  for (const Layer& layer : layers) layer.AppendState(result.state);
  return result;
}

}  // namespace weft::test
