// The formulas of weft.h, in plain f64 loops that share nothing with the kernels. Tensors are dense
// and row-major.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "weft.h"

namespace weft::reference {

using Input = std::span<const float>;
using Doubles = std::vector<double>;

Doubles Widen(Input values);

// ---- 16-bit floats ----

double Float16Value(uint16_t bits);
double BFloat16Value(uint16_t bits);
// To nearest even; to infinity beyond the range.
float RoundToFloat16(float value);
float RoundToBFloat16(float value);
std::vector<float> RoundToFloat16(Input values);

// ---- Matrix product ----

// Rounds each block of a row to multiples of 1 / 127 of its largest magnitude; the type of the
// weights sets the size of a block. Within 1e-4 of a step from a tie, f32 arithmetic may round
// either way: see AvoidInt8Ties.
Doubles RoundToInt8Blocks(weft_datatype weights, Input activations, size_t depth);
// Moves the activations that are close to such a tie away from it.
std::vector<float> AvoidInt8Ties(weft_datatype weights, std::vector<float> activations,
                                 size_t depth);

struct Product {
  Doubles values;
  Doubles magnitudes;  // The sums of the terms' sizes, which rounding errors are relative to.
};
// input [rows, depth] x weights [columns, depth]'.
Product MatrixProduct(std::span<const double> input, Input weights, size_t depth);

// ---- Elementwise, and along one row ----

double Unary(weft_unary_operator function, double x);
double Binary(weft_binary_operator function, double a, double b);
// `scale` and `bias` may be empty.
Doubles Norm(weft_norm norm, Input row, double epsilon, Input scale = {}, Input bias = {});
Doubles Softmax(Input row);

// Rotates the heads of one token by one row of a table, whose size is that of a head.
Doubles Rope(Input heads, Input table_row, bool interleaved);

// Rotates one head by the angles position x frequency. Channels past the pairs are kept.
Doubles Rope(Input head, std::span<const double> frequencies, double position, double magnitude,
             bool interleaved);

// ---- Recurrences of one sequence ----
// They update `state` and return [tokens, channels].

struct WkvInputs {
  size_t channels;
  size_t head_size;  // Not for version 4.
  Input receptance, key, value;
  Input decay;  // One row, or one for each token.
  Input bonus, probe, removal;
};
Doubles Wkv4(const WkvInputs& inputs, Doubles& state);
Doubles Wkv6(const WkvInputs& inputs, Doubles& state);
Doubles Wkv7(const WkvInputs& inputs, Doubles& state);

// ---- Attention of one sequence ----

// Rounds whole heads of keys or values, which the cache can hold, as it does.
Doubles AsCached(const weft_attention_params& params, Input heads);
// As AvoidInt8Ties, if the cache is int8.
std::vector<float> AvoidCacheTies(const weft_attention_params& params, std::vector<float> heads);

// `keys` and `values` hold every position from 0 on, and are rounded to the cache type here. The
// queries are those of the last positions. `sinks` may be empty.
Doubles Attention(const weft_attention_params& params, Input queries, Input keys, Input values,
                  Input sinks = {}, uint32_t flags = 0);

}  // namespace weft::reference
