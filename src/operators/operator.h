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
    Binding(const void* buffer, bool may_be_null = false)  // NOLINT(google-explicit-constructor)
        : data(buffer), optional(may_be_null) {}
    const void* data;
    bool optional;
  };

  weft_operator(weft::OpPtr op, weft_datatype datatype, size_t num_outputs);

  const weft::Op& op() const { return *op_; }
  weft_datatype datatype() const { return datatype_; }
  size_t num_outputs() const { return num_outputs_; }

  void Reshape(std::initializer_list<weft::Tensor> inputs, pthreadpool_t pool,
               std::optional<size_t> output_stride = std::nullopt);
  void Setup(std::initializer_list<Binding> inputs, std::span<void* const> outputs);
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
  weft_datatype datatype_;
  size_t num_outputs_;
  Stage stage_ = Stage::kCreated;
  weft::Operands operands_;
  weft::Step step_;
  weft::WorkerMemory worker_memory_;
  weft::Buffer scratch_;
};

namespace weft {

void RequireF32(weft_datatype datatype);

// Fails unless `op` was created by weft_create_<name>.
weft_operator& Expect(weft_operator_t op, std::string_view name);

// Creates an f32 operator with one output from make_op().
weft_status CreateOperator(weft_datatype datatype, weft_operator_t* op_out, const auto& make_op) {
  return Guard([&] {
    weft_operator_t& result = Deref(op_out, "op_out");
    OpPtr op = make_op();
    RequireF32(datatype);
    result = new weft_operator(std::move(op), datatype, 1);
  });
}

inline weft_operator::Binding Optional(const void* data) { return {data, true}; }

}  // namespace weft
