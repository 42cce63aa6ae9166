#include "test/support/reference.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace weft::reference {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A 16-bit IEEE 754 format.
struct HalfFormat {
  int fraction_bits;
  int bias;

  double Value(uint16_t bits) const {
    const int exponent = (bits & 0x7fff) >> fraction_bits;
    const double fraction = std::ldexp(bits % (1 << fraction_bits), -fraction_bits);
    double size =
        exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
    if (exponent > 2 * bias) size = fraction == 0 ? kInfinity : std::nan("");
    return bits < 0x8000 ? size : -size;
  }

  float Round(double value) const {
    if (value == 0 || !std::isfinite(value)) return static_cast<float>(value);
    const double step = std::ldexp(1, std::max(std::ilogb(value), 1 - bias) - fraction_bits);
    const double rounded = std::nearbyint(value / step) * step;
    const bool fits = std::abs(rounded) < std::ldexp(1, bias + 1);
    return static_cast<float>(fits ? rounded : rounded * kInfinity);
  }
};
constexpr HalfFormat kFloat16 = {10, 15};
constexpr HalfFormat kBFloat16 = {7, 127};

// Rounds to multiples of a step: a fixed one, or 1 / 127 of each block's largest magnitude.
struct Int8Grid {
  size_t block = 0;
  double fixed_step = 0;
  size_t row = block;  // Its last block may be short.

  // Calls visit(index, step) for each number of a block that is not all zeros.
  void ForEachStep(Input numbers, const auto& visit) const {
    for (size_t first = 0, size = 0; first < numbers.size(); first += size) {
      size = std::min(block, row - first % row);
      double peak = 0;
      for (const double x : numbers.subspan(first, size)) peak = std::max(peak, std::abs(x));
      const double step = fixed_step != 0 ? fixed_step : peak / 127;
      for (size_t i = 0; i < size && peak > 0; ++i) visit(first + i, step);
    }
  }

  Doubles Round(Input numbers) const {
    Doubles rounded(numbers.size());
    ForEachStep(numbers, [&](size_t i, double step) {
      rounded[i] = std::nearbyint(numbers[i] / step) * step;
    });
    return rounded;
  }

  std::vector<float> AvoidTies(std::vector<float> numbers) const {
    ForEachStep(numbers, [&](size_t i, double step) {
      const double steps = numbers[i] / step;
      if (std::abs(steps - std::nearbyint(steps)) > 0.499) {
        numbers[i] = static_cast<float>(std::trunc(steps) * step);
      }
    });
    return numbers;
  }
};

Int8Grid ActivationGrid(weft_datatype weights, size_t depth) {
  const bool wide = weights == weft_datatype_q2_k || weights == weft_datatype_q3_k ||
                    weights == weft_datatype_q4_k || weights == weft_datatype_q5_k ||
                    weights == weft_datatype_iq4_xs;
  return {.block = wide ? 256U : 32U, .row = depth};
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Turns logits into probabilities.
void Normalize(Doubles& logits) {
  const double peak = *std::max_element(logits.begin(), logits.end());
  for (double& logit : logits) logit = std::exp(logit - peak);
  const double total = std::accumulate(logits.begin(), logits.end(), 0.0);
  for (double& weight : logits) weight /= total;
}

// Calls step(at, channel, z) for each token, head and value channel j, and returns the results.
// `at` is where that head's inputs start, `channel` is j, and z(i) is the state Z[i][j].
Doubles ForEachStateColumn(const WkvInputs& inputs, Doubles& state, const auto& step) {
  const size_t size = inputs.head_size;
  Doubles output(inputs.value.size());
  for (size_t at = 0; at < output.size(); at += size) {
    double* head = &state[at % inputs.channels * size];
    for (size_t j = 0; j < size; ++j) {
      output[at + j] = step(at, j, [&](size_t i) -> double& { return head[i * size + j]; });
    }
  }
  return output;
}

double Score(const weft_attention_params& params, const float* query, const double* key) {
  double score = 0;
  for (size_t i = 0; i < params.head_size; ++i) score += double{query[i]} * key[i];
  score *= params.scale;
  return params.soft_cap == 0 ? score : params.soft_cap * std::tanh(score / params.soft_cap);
}

}  // namespace

Doubles Widen(Input values) { return {values.begin(), values.end()}; }

double Float16Value(uint16_t bits) { return kFloat16.Value(bits); }
double BFloat16Value(uint16_t bits) { return kBFloat16.Value(bits); }
float RoundToFloat16(float value) { return kFloat16.Round(value); }
float RoundToBFloat16(float value) { return kBFloat16.Round(value); }

std::vector<float> RoundToFloat16(Input values) {
  std::vector<float> rounded;
  for (const float value : values) rounded.push_back(RoundToFloat16(value));
  return rounded;
}

Doubles RoundToInt8Blocks(weft_datatype weights, Input activations, size_t depth) {
  return ActivationGrid(weights, depth).Round(activations);
}

std::vector<float> AvoidInt8Ties(weft_datatype weights, std::vector<float> activations,
                                 size_t depth) {
  return ActivationGrid(weights, depth).AvoidTies(std::move(activations));
}

Product MatrixProduct(std::span<const double> input, Input weights, size_t depth) {
  Product product;
  for (size_t row = 0; row < input.size(); row += depth) {
    for (size_t column = 0; column < weights.size(); column += depth) {
      double sum = 0;
      double magnitude = 0;
      for (size_t k = 0; k < depth; ++k) {
        const double term = input[row + k] * weights[column + k];
        sum += term;
        magnitude += std::abs(term);
      }
      product.values.push_back(sum);
      product.magnitudes.push_back(magnitude);
    }
  }
  return product;
}

double Unary(weft_unary_operator function, double x) {
  const auto gated = [x](double gate) { return gate == 0 ? 0 : x * gate; };  // The limit at -inf.
  switch (function) {
    case weft_unary_negate:
      return -x;
    case weft_unary_square:
      return x * x;
    case weft_unary_exp:
      return std::exp(x);
    case weft_unary_tanh:
      return std::tanh(x);
    case weft_unary_sigmoid:
      return Sigmoid(x);
    case weft_unary_silu:
      return gated(Sigmoid(x));
    case weft_unary_gelu_tanh:
      return gated((1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) /
                   2);
    case weft_unary_relu:
      return x < 0 ? 0 : x;
    case weft_unary_relu_squared:
      return x < 0 ? 0 : x * x;
    case weft_unary_abs:
      return std::abs(x);
    case weft_unary_square_root:
      return std::sqrt(x);
    case weft_unary_reciprocal_square_root:
      return 1 / std::sqrt(x);
    case weft_unary_log:
      return std::log(x);
    case weft_unary_sine:
      return std::sin(x);
    case weft_unary_cosine:
      return std::cos(x);
    case weft_unary_gelu:
      return gated(std::erfc(-x / std::numbers::sqrt2) / 2);
    case weft_unary_softplus:
      return x > 100 ? x : std::log1p(std::exp(x));
  }
  throw std::invalid_argument("unknown unary function");
}

double Binary(weft_binary_operator function, double a, double b) {
  switch (function) {
    case weft_binary_add:
      return a + b;
    case weft_binary_subtract:
      return a - b;
    case weft_binary_multiply:
      return a * b;
    case weft_binary_divide:
      return a / b;
    case weft_binary_minimum:
      return std::isnan(b) ? b : std::min(a, b);
    case weft_binary_maximum:
      return std::isnan(b) ? b : std::max(a, b);
    case weft_binary_squared_difference:
      return (a - b) * (a - b);
    case weft_binary_pow:
      return std::pow(a, b);
  }
  throw std::invalid_argument("unknown binary function");
}

Doubles Norm(weft_norm norm, Input row, double epsilon, Input scale, Input bias) {
  Doubles x = Widen(row);
  const auto count = static_cast<double>(x.size());
  if (norm == weft_norm_layer) {
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / count;
    for (double& value : x) value -= mean;
  }
  const double squares = std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
  const double divisor = norm == weft_norm_l2 ? std::max(std::sqrt(squares), epsilon)
                                              : std::sqrt(squares / count + epsilon);
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = x[i] / divisor * (scale.empty() ? 1 : scale[i]) + (bias.empty() ? 0 : bias[i]);
  }
  return x;
}

Doubles Softmax(Input row) {
  Doubles x = Widen(row);
  Normalize(x);
  return x;
}

Doubles Rope(Input heads, Input table_row, bool interleaved) {
  const size_t pairs = table_row.size() / 2;
  Doubles output(heads.size());
  for (size_t head = 0; head < heads.size(); head += 2 * pairs) {
    for (size_t i = 0; i < pairs; ++i) {
      const size_t a = head + (interleaved ? 2 * i : i);
      const size_t b = a + (interleaved ? 1 : pairs);
      const double cosine = table_row[i];
      const double sine = table_row[pairs + i];
      output[a] = heads[a] * cosine - heads[b] * sine;
      output[b] = heads[a] * sine + heads[b] * cosine;
    }
  }
  return output;
}

Doubles Rope(Input head, std::span<const double> frequencies, double position, double magnitude,
             bool interleaved) {
  Doubles output = Widen(head);
  for (size_t i = 0; i < frequencies.size(); ++i) {
    double& real = output[interleaved ? 2 * i : i];
    double& imaginary = output[interleaved ? 2 * i + 1 : i + frequencies.size()];
    const std::complex<double> rotated =
        std::complex(real, imaginary) * std::polar(magnitude, position * frequencies[i]);
    real = rotated.real();
    imaginary = rotated.imag();
  }
  return output;
}

Doubles Wkv4(const WkvInputs& inputs, Doubles& state) {
  Doubles output(inputs.key.size());
  for (size_t at = 0; at < output.size(); ++at) {
    const size_t channel = at % inputs.channels;
    double& a = state[channel];
    double& b = state[inputs.channels + channel];
    double& e = state[2 * inputs.channels + channel];
    const double k = inputs.key[at];
    const double v = inputs.value[at];
    Doubles weights = {e, inputs.bonus[channel] + k};
    Normalize(weights);
    output[at] = (a * weights[0] + v * weights[1]) / (b * weights[0] + weights[1]);

    const double decayed = e + inputs.decay[channel];
    e = std::max(decayed, k);
    a = a * std::exp(decayed - e) + v * std::exp(k - e);
    b = b * std::exp(decayed - e) + std::exp(k - e);
  }
  return output;
}

Doubles Wkv6(const WkvInputs& inputs, Doubles& state) {
  return ForEachStateColumn(inputs, state, [&](size_t at, size_t j, const auto& z) {
    double output = 0;
    for (size_t i = 0; i < inputs.head_size; ++i) {
      const double kv = double{inputs.key[at + i]} * inputs.value[at + j];
      output += inputs.receptance[at + i] * (inputs.bonus[at % inputs.channels + i] * kv + z(i));
      z(i) = inputs.decay[at % inputs.decay.size() + i] * z(i) + kv;
    }
    return output;
  });
}

Doubles Wkv7(const WkvInputs& inputs, Doubles& state) {
  return ForEachStateColumn(inputs, state, [&](size_t at, size_t j, const auto& z) {
    double probed = 0;
    for (size_t i = 0; i < inputs.head_size; ++i) probed += inputs.probe[at + i] * z(i);
    double output = 0;
    for (size_t i = 0; i < inputs.head_size; ++i) {
      z(i) = inputs.decay[at % inputs.decay.size() + i] * z(i) - inputs.removal[at + i] * probed +
             double{inputs.key[at + i]} * inputs.value[at + j];
      output += inputs.receptance[at + i] * z(i);
    }
    return output;
  });
}

Doubles AsCached(const weft_attention_params& params, Input heads) {
  if (params.cache_type == weft_datatype_int8) {
    return Int8Grid{params.head_size, params.cache_scale}.Round(heads);
  }
  return params.cache_type == weft_datatype_fp16 ? Widen(RoundToFloat16(heads)) : Widen(heads);
}

std::vector<float> AvoidCacheTies(const weft_attention_params& params, std::vector<float> heads) {
  if (params.cache_type != weft_datatype_int8) return heads;
  return Int8Grid{params.head_size, params.cache_scale}.AvoidTies(std::move(heads));
}

Doubles Attention(const weft_attention_params& params, Input queries, Input keys, Input values,
                  Input sinks, uint32_t flags) {
  const size_t size = params.head_size;
  const size_t kv_stride = params.kv_heads * size;
  const size_t positions = keys.size() / kv_stride;
  const size_t first_position = positions - queries.size() / (params.heads * size);
  const Doubles cached_keys = AsCached(params, keys);
  const Doubles cached_values = AsCached(params, values);
  Doubles output(queries.size());
  for (size_t row = 0; row < queries.size() / size; ++row) {
    const size_t head = row % params.heads;
    const size_t kv_at = head / (params.heads / params.kv_heads) * size;
    const size_t end =
        flags == WEFT_FLAG_ATTENTION_UNMASKED ? positions : first_position + row / params.heads + 1;
    const size_t begin = params.window == 0 ? 0 : end - std::min(end, params.window);
    Doubles weights;
    for (size_t j = begin; j < end; ++j) {
      weights.push_back(Score(params, &queries[row * size], &cached_keys[j * kv_stride + kv_at]));
    }
    if (!sinks.empty()) weights.push_back(sinks[head]);
    Normalize(weights);
    for (size_t j = begin; j < end; ++j) {
      for (size_t i = 0; i < size; ++i) {
        output[row * size + i] += weights[j - begin] * cached_values[j * kv_stride + kv_at + i];
      }
    }
  }
  return output;
}

}  // namespace weft::reference
