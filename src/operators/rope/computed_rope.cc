#include <algorithm>

#include "src/microkernels/rope.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/rope/rope_angles.h"

using namespace weft;

namespace {

constexpr char kName[] = "computed_rope";

class ComputedRope : public Op {
 public:
  ComputedRope(const weft_computed_rope_params& params, bool interleaved)
      : Op(kName),
        kernel_(interleaved ? kernels().rope.f32.interleaved : kernels().rope.f32.split_half),
        angles_(params.rotated_channels, params.frequencies, params.magnitude),
        head_size_(params.head_size),
        rotated_heads_(params.heads + params.kv_heads),
        channels_(CheckedProduct(rotated_heads_ + params.kv_heads, head_size_)) {}

  size_t channels() const { return channels_; }

  Plan Reshape(const Step& step) const override {
    const size_t tokens = step.In(0).shape.rows();
    step.In(0).RequireFloats({tokens, channels_}, "the input");
    step.In(1).RequireRank(weft_datatype_int32, 1, "the list of positions");
    const size_t positions = step.In(1).shape[0];
    Require(positions == 1 || positions == tokens, positions, " positions do not fit ", tokens,
            " tokens");
    step.ShapeOutput(step.In(0).shape);
    const size_t cycles = channels_ / 2 + angles_.channels() * RopeAngles::kCyclesPerChannel;
    return {.tasks = {step.TasksFor(tokens, tokens * cycles)},
            .worker_scratch_bytes = angles_.channels() * sizeof(float)};
  }

  void Run(const Step& step, const Task& task) const override {
    const std::span<const int32_t> positions = step.In(1).Elements<int32_t>();
    auto* table = reinterpret_cast<float*>(task.scratch);
    const size_t rotated = angles_.channels();
    const size_t heads_at_once = rotated == head_size_ ? rotated_heads_ : 1;
    const Range tokens = task.Share(step.In(0).shape.rows());
    for (size_t token = tokens.begin; token < tokens.end; ++token) {
      angles_.FillRow(
          positions.size() == 1 ? positions[0] + static_cast<int64_t>(token) : positions[token],
          table);
      float* row = step.Out().Floats()[token];
      if (const float* input = step.In(0).Floats()[token]; input != row) {
        std::copy_n(input, channels_, row);
      }
      for (size_t head = 0; head < rotated_heads_; head += heads_at_once) {
        kernel_(heads_at_once, rotated, row + head * head_size_, table, row + head * head_size_);
      }
    }
  }

 private:
  const RopeKernel kernel_;
  const RopeAngles angles_;
  const size_t head_size_;
  const size_t rotated_heads_;
  const size_t channels_;
};

}  // namespace

OpPtr weft::MakeComputedRope(const weft_computed_rope_params* params, uint32_t flags) {
  RequireFlags(flags, WEFT_FLAG_ROPE_INTERLEAVED);
  Require(params != nullptr, "params is null");
  Require(params->heads > 0 && std::max(params->heads, params->kv_heads) <= kMaxSize,
          "RoPE cannot have ", params->heads, " heads and ", params->kv_heads, " KV heads");
  Require(params->rotated_channels <= params->head_size, "RoPE cannot rotate ",
          params->rotated_channels, " channels of a head of ", params->head_size);
  return MakeShared<ComputedRope>(*params, flags != 0);
}

weft_status weft_create_computed_rope(weft_datatype datatype,
                                      const weft_computed_rope_params* params, uint32_t flags,
                                      weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeComputedRope(params, flags); });
}

weft_status weft_reshape_computed_rope(weft_operator_t op, size_t tokens, pthreadpool_t pool) {
  return Guard([&] {
    const size_t channels = static_cast<const ComputedRope&>(Expect(op, kName).op()).channels();
    op->Reshape({op->Activations({tokens, channels}), Tensor(weft_datatype_int32, {1})}, pool);
  });
}

weft_status weft_setup_computed_rope(weft_operator_t op, int32_t token_offset, const void* input,
                                     void* output) {
  return Guard([&] {
    int32_t& stored = Expect(op, kName).stored.token_offset;
    op->Setup({input, &stored}, output);
    stored = token_offset;
  });
}
