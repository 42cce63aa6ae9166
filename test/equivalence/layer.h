// A Layer tells the tests how to use one operator and its node. To cover a new operator, write a
// function that returns its Layer, and list it in Cases().
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "test/equivalence/array.h"
#include "test/support/reference.h"

namespace weft {

using Ids = std::vector<uint32_t>;
using reference::Doubles;

// The arguments of an operator's functions.
struct Call {
  Arrays in;
  Arrays out;
  pthreadpool_t pool = nullptr;
  weft_operator_t op = nullptr;
  weft_datatype type = kF32;  // Of the activations, for layers that have no type of their own.
};

// The arguments of a weft_define_X.
struct Definition {
  weft_subgraph_t subgraph;
  Ids in;
  Ids out;
};

struct Expected {
  struct Output {
    Dims dims;
    Doubles values;
  };
  std::vector<Output> outputs;
  Doubles state;  // All entries of the state table in turn; empty if their layout is private.
};

struct Layer {
  // Inputs of a new random shape, of about `rows` rows. Those past the operator's own inputs are
  // for the reference alone.
  std::function<Arrays(Random&, size_t rows)> draw;
  std::function<Expected(const Arrays&)> reference;
  std::function<weft_status(Call&)> create;  // Null for a node without an operator.
  std::function<weft_status(const Call&)> reshape;
  std::function<weft_status(const Call&)> setup;
  std::function<weft_status(const Definition&)> define;
  // For a node without an operator, another way to the same bits.
  std::function<void(const Call&)> stand_in;

  weft_datatype TypeOf(size_t output) const {
    return output == 0 ? type : later_type.value_or(type);
  }

  weft_datatype type = kF32;                // Of the outputs.
  std::optional<weft_datatype> later_type;  // Of those after the first, if it differs.
  bool takes_halves = true;                 // Any f32 operand of the node may be f16 instead.
  std::vector<size_t> parameters;           // The inputs that stay f32 in an f16 operator.
  size_t num_outputs = 1;
  double tolerance = 2e-6;  // Of 1 + |expected|.
  // What the operator allows for input 0 and output 0.
  bool input_stride = false;
  bool output_stride = false;
  bool in_place = false;
  bool causal = true;  // No token's output depends on a later token.
};

struct Case {
  std::string node;  // The X of weft_define_X.
  std::string variant;
  std::function<Layer(Random&)> make;
  size_t seeds = 3;  // How many layers to try.

  std::string name() const { return variant.empty() ? node : node + "_" + variant; }
};

const std::vector<Case>& Cases();
// For INSTANTIATE_TEST_SUITE_P, whose parameter is an index into Cases().
std::string CaseName(const testing::TestParamInfo<size_t>& info);

struct FullyConnectedOptions {
  uint32_t flags = 0;
  float min = -INFINITY;
  float max = INFINITY;
  Array bias;
};

// ---- matrix_layers.cc ----
Layer FullyConnectedLayer(weft_datatype type, const EncodedMatrix& matrix, size_t depth,
                          const FullyConnectedOptions& options = {});
struct ExpertsOptions {
  bool shared_input;
  bool mixed;
  bool biased;
  uint32_t flags = 0;
};
// The inputs are the rows, the indices, the bias and the mixture.
Layer ExpertsLayer(weft_datatype type, const std::vector<EncodedMatrix>& matrices, size_t depth,
                   const ExpertsOptions& options);
Layer EmbeddingLayer(weft_datatype type, const EncodedMatrix& matrix, size_t channels);
Layer BatchMatrixMultiplyLayer(uint32_t flags);

// ---- shape_layers.cc ----
using Offsets = std::vector<int64_t>;
Layer GatherLayer(weft_datatype type);
Layer SplitLayer(weft_datatype type, const Dims& channels);
Layer ReshapeLayer(weft_datatype type, const Dims& row_dims);  // To [inferred, row_dims].
Layer SliceLayer(weft_datatype type, const Offsets& offsets, const Dims& sizes);
Layer TransposeLayer(weft_datatype type, const Dims& permutation);
Layer ConcatenateLayer(weft_datatype type, size_t rank, int32_t axis, size_t inputs);
Layer PadLayer(weft_datatype type, const Dims& before, const Dims& after, float value);

// ---- reduction_layers.cc ----
Layer ReduceLayer(weft_reduce_operator function, size_t rank, const Offsets& axes, uint32_t flags);
Layer TopKLayer(size_t k);
Layer CustomLayer();  // Sorts each row, and adds a second input to it.

// ---- row_layers.cc ----
Layer ClampLayer(float min, float max);
Layer UnaryLayer(weft_unary_operator function);
Layer BinaryLayer(weft_binary_operator function);
Layer NormLayer(weft_norm norm, size_t groups, bool scaled, bool biased);
Layer SoftmaxLayer();
Layer RopeLayer(weft_datatype type, uint32_t flags);
Layer RopeTableLayer(const Doubles& frequencies, double magnitude);

// ---- computed_rope_layer.cc: the inputs are the rows and their positions ----
struct ComputedRopeOptions {
  size_t heads;
  size_t kv_heads;
  size_t head_size;
  Doubles frequencies;
  double magnitude = 1;
  uint32_t flags = 0;

  size_t channels() const { return (heads + 2 * kv_heads) * head_size; }
  weft_computed_rope_params params() const {
    return {heads, kv_heads, head_size, 2 * frequencies.size(), frequencies.data(), magnitude};
  }
};
Layer ComputedRopeLayer(const ComputedRopeOptions& options);  // With a token offset.
Layer PerTokenRopeLayer(const ComputedRopeOptions& options);

// ---- conversion_layers.cc ----
Layer ConvertLayer(weft_datatype from, weft_datatype to);
Layer QuantizeLayer(weft_datatype weight_type, size_t channels);
Layer DequantizeLayer(weft_datatype weight_type, size_t channels);
Layer NuqDecodeLayer(weft_datatype type, size_t channels, float scale);

// ---- stateful_layers.cc: the inputs start with these ----
enum StatefulInput { kSequenceList, kStateTable, kFirstTokenInput };
Layer StateReadLayer(size_t channels, size_t state_offset);
Layer StateWriteLayer(size_t state_offset);
Layer TokenShiftLayer(size_t state_offset);
Layer CausalConvolutionLayer(size_t taps, bool biased, size_t state_offset);
Layer LinearScanLayer(size_t state_offset);
Layer Wkv4Layer(size_t state_offset);
Layer Wkv6Layer(size_t head_size, size_t state_offset);
Layer Wkv7Layer(size_t head_size, size_t state_offset);
// The last two are for the reference, and hold the earlier positions of each sequence in turn.
enum AttentionInput { kQuery = kFirstTokenInput, kKey, kValue, kSinks, kPastKeys, kPastValues };
Layer AttentionLayer(const weft_attention_params& params, bool sinks, uint32_t flags = 0);

// The part of a batch of attention that belongs to one sequence.
struct AttendedSequence {
  weft_sequence sequence;
  std::vector<float> queries;
  std::vector<float> keys, values;  // From position 0 on.
};
std::vector<AttendedSequence> AttendedSequences(const Arrays& inputs);

Array SequenceArray(const std::vector<weft_sequence>& sequences);
// A page table of which every page is there, and full of NaN.
Array FreshPages(const weft_attention_params& params, size_t slots, size_t pages_per_slot);

}  // namespace weft
