// The object behind a C operator: one step, with its own operands and scratch. The typed C
// functions are a few lines each over this.
#pragma once

#include <initializer_list>
#include <string_view>

#include "src/operators/executor.h"
#include "src/operators/op.h"

struct weft_operator : weft::Allocated {  // NOLINT(readability-identifier-naming): the C name
 public:
  // A buffer for Setup. Only optional and empty ones may be null.
  struct Binding {
    Binding(const void* buffer = nullptr, bool may_be_null = false)  // NOLINT(google-explicit-*)
        : data(buffer), optional(may_be_null) {}
    const void* data;
    bool optional;
  };

  weft_operator(weft::OpPtr op, weft_datatype datatype, size_t num_outputs);

  const weft::Op& op() const { return *op_; }
  weft_datatype datatype() const { return datatype_; }
  size_t num_outputs() const { return num_outputs_; }

  // Operands of the operator's type.
  weft::Tensor Activations(const weft::Shape& shape) const { return {datatype_, shape}; }
  weft::Tensor ActivationRows(size_t rows, size_t channels, size_t stride) const {
    return weft::FloatRows(rows, channels, stride, datatype_);
  }

  void Reshape(std::span<const weft::Tensor> inputs, pthreadpool_t pool,
               std::optional<size_t> output_stride = std::nullopt);
  void Reshape(std::initializer_list<weft::Tensor> inputs, pthreadpool_t pool,
               std::optional<size_t> output_stride = std::nullopt) {
    Reshape(std::span(inputs), pool, output_stride);
  }
  void Setup(std::span<const Binding> inputs, std::span<void* const> outputs);
  void Setup(std::initializer_list<Binding> inputs, std::span<void* const> outputs) {
    Setup(std::span(inputs), outputs);
  }
  void Setup(std::initializer_list<Binding> inputs, void* output) { Setup(inputs, {&output, 1}); }
  void Run(pthreadpool_t pool) const;

  // Operands that the C functions take by value.
  struct Stored {
    size_t input_stride = 0;
    size_t output_stride = 0;
    weft::Vector<float> bias;
    int32_t token_offset = 0;
  } stored;

 private:
  enum class Stage { kCreated, kReshaped, kReady };

  weft::OpPtr op_;
  weft::OpPtr adapted_;  // What runs: `op_`, or its adapter to f16.
  weft_datatype datatype_;
  size_t num_outputs_;
  Stage stage_ = Stage::kCreated;
  weft::Operands operands_;
  weft::Step step_;
  weft::WorkerMemory worker_memory_;
  weft::Buffer scratch_;
};

namespace weft {

// Fails unless `op` was created by weft_create_<name>.
weft_operator& Expect(weft_operator_t op, std::string_view name);

// Creates an operator from make_op().
weft_status CreateOperator(weft_datatype datatype, weft_operator_t* op_out, const auto& make_op,
                           size_t num_outputs = 1) {
  return Guard([&] {
    weft_operator_t& result = Deref(op_out, "op_out");
    result = new weft_operator(make_op(), datatype, num_outputs);
  });
}

// The whole of weft_reshape_<name> for one input of strided rows, or of any shape.
weft_status ReshapeRows(weft_operator_t op, std::string_view name, size_t rows, size_t channels,
                        size_t input_stride, std::optional<size_t> output_stride,
                        pthreadpool_t pool);
weft_status ReshapeTensor(weft_operator_t op, std::string_view name, size_t num_dims,
                          const size_t* dims, pthreadpool_t pool);
// The whole of weft_setup_<name> for one output.
weft_status SetupOperator(weft_operator_t op, std::string_view name,
                          std::initializer_list<weft_operator::Binding> inputs, void* output);

inline weft_operator::Binding Optional(const void* data) { return {data, true}; }

}  // namespace weft
