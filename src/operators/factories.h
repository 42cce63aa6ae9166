// Makes the op behind each operator and node, after validating its parameters. The comments list
// the inputs in order; weft.h gives their shapes.
#pragma once

#include <span>

#include "src/operators/op.h"

namespace weft {

struct ActivationFormat;

// input, bias
OpPtr MakeFullyConnected(weft_weights_t weights, float output_min, float output_max,
                         uint32_t flags);
// input, indices, bias, mixture
OpPtr MakeExperts(size_t num_experts, const weft_weights_t* experts, uint32_t flags);
// a, b
OpPtr MakeBatchMatrixMultiply(uint32_t flags);
// input, indices
OpPtr MakeGather(weft_datatype datatype, uint32_t flags);
// indices
OpPtr MakeEmbedding(weft_weights_t weights, uint32_t flags);
// input
OpPtr MakeSplit(weft_datatype datatype, size_t num_outputs, const size_t* channels, uint32_t flags);
OpPtr MakeStaticReshape(weft_datatype datatype, const Shape& shape, uint32_t flags);
OpPtr MakeSlice(weft_datatype datatype, size_t num_dims, const int64_t* offsets,
                const size_t* sizes, uint32_t flags);
OpPtr MakeTranspose(weft_datatype datatype, size_t num_dims, const size_t* permutation,
                    uint32_t flags);
OpPtr MakeConstantPad(weft_datatype datatype, size_t num_dims, const size_t* pre_paddings,
                      const size_t* post_paddings, float value, uint32_t flags);
// inputs
OpPtr MakeConcatenate(weft_datatype datatype, int32_t axis, size_t num_inputs, uint32_t flags);
// input
OpPtr MakeConvert(weft_datatype input_type, weft_datatype output_type, uint32_t flags);
OpPtr MakeQuantize(weft_datatype weight_type, uint32_t flags);
OpPtr MakeDequantize(weft_datatype weight_type, size_t channels, uint32_t flags);
OpPtr MakeUnary(weft_datatype output_type, weft_unary_operator function, uint32_t flags);
OpPtr MakeClamp(weft_datatype output_type, float min, float max, uint32_t flags);
// a, b
OpPtr MakeBinary(weft_datatype output_type, weft_binary_operator function, uint32_t flags);
// input, scale, bias
OpPtr MakeNorm(weft_norm norm, size_t groups, float epsilon, uint32_t flags);
// input
OpPtr MakeSoftmax(uint32_t flags);
OpPtr MakeReduce(weft_reduce_operator function, size_t num_axes, const int64_t* axes,
                 uint32_t flags);
OpPtr MakeTopK(size_t k, uint32_t flags);
// input, table
OpPtr MakeRope(weft_datatype datatype, uint32_t flags);
// positions
OpPtr MakeRopeTable(size_t channels, const double* frequencies, double magnitude, uint32_t flags);
// input, positions
OpPtr MakeComputedRope(const weft_computed_rope_params* params, uint32_t flags);
// sequences, state
OpPtr MakeStateRead(size_t channels, size_t state_offset, uint32_t flags);
// sequences, state, input
OpPtr MakeStateWrite(size_t state_offset, uint32_t flags);
OpPtr MakeTokenShift(size_t state_offset, uint32_t flags);
// sequences, state, input, filter, bias
OpPtr MakeCausalConvolution(size_t state_offset, uint32_t flags);
// sequences, state, input, gate
OpPtr MakeLinearScan(size_t state_offset, uint32_t flags);
// sequences, state, key, value, decay, bonus
OpPtr MakeWkv4(size_t state_offset, uint32_t flags);
// sequences, state, key, value, decay, bonus, receptance
OpPtr MakeWkv6(size_t head_size, size_t state_offset, uint32_t flags);
// sequences, state, key, value, decay, removal, receptance, probe
OpPtr MakeWkv7(size_t head_size, size_t state_offset, uint32_t flags);
// sequences, pages, query, key, value, sinks
OpPtr MakeAttention(const weft_attention_params* params, uint32_t flags);
// input
OpPtr MakeNuqDecode(weft_datatype datatype, size_t channels, float scale, uint32_t flags);
// whatever the callbacks take
OpPtr MakeCustom(const weft_custom_params* params, uint32_t flags);

// Fusion. These return null unless the ops are of the right kind and the result fits in one op.

// One op for independent fully connected layers, with the operands of `first`, then of `second`.
// Layers that read one input prepare it once.
OpPtr GroupFullyConnected(const Op& first, const Op& second);

// One op for two elementwise ones, where the consumer's inputs whose bit is set in `fed_inputs`
// are the producer's output. Its inputs are the producer's, then the consumer's other ones.
OpPtr ChainElementwise(const Op& producer, const Op& consumer, uint32_t fed_inputs);

// What a fully connected layer turns the rows of its input into, if they shrink on the way.
const ActivationFormat* PreparedFormatOf(const Op& consumer);
// That layer, for an input that is prepared already.
OpPtr ReadPreparedRows(const Op& consumer);
// A norm, softmax or elementwise op that prepares its output so.
OpPtr WritePreparedRows(const OpPtr& producer, const ActivationFormat& format);

}  // namespace weft
