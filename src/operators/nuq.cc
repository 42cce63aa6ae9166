// NUQ streams: the decode operator, and the calls that need kernels or threads.
#include "src/quantization/nuq.h"

#include <algorithm>
#include <atomic>

#include "src/base/float_mode.h"
#include "src/microkernels/nuq.h"
#include "src/operators/factories.h"
#include "src/operators/operator.h"

using namespace weft;

namespace {

constexpr char kName[] = "nuq_decode";

const NuqKernels::Typed& KernelsFor(weft_datatype datatype) {
  if (datatype != weft_datatype_fp32 && datatype != weft_datatype_bf16) {
    Fail(weft_status_unsupported_parameter, "a NUQ stream meets f32 or bf16, not ", datatype);
  }
  return datatype == weft_datatype_fp32 ? ActiveKernels().nuq.f32 : ActiveKernels().nuq.bf16;
}

// Validates a range of a stream, and the caller's buffer for it. Returns its first byte's offset.
size_t LocateRange(const void* stream, float scale, size_t offset, size_t count,
                   const void* buffer) {
  RequireNuqScale(scale);
  Require(offset % kNuqGroupValues == 0, "the offset ", offset, " is not a multiple of ",
          kNuqGroupValues);
  Require(count <= kMaxSize, "the count ", count, " is too large");
  Require(count == 0 || (stream != nullptr && buffer != nullptr), "a buffer is null");
  return NuqStreamBytes(offset);
}

// The values of some groups of a stream of `count`.
Range ValuesOf(Range groups, size_t count) {
  return Range{groups.begin * kNuqGroupValues, groups.end * kNuqGroupValues}.Within(0, count);
}

class NuqDecode : public Op {
 public:
  NuqDecode(weft_datatype datatype, size_t channels, float scale)
      : Op(kName),
        typed_(KernelsFor(datatype)),
        datatype_(datatype),
        channels_(channels),
        row_bytes_(NuqStreamBytes(channels)),
        row_groups_(DivideRoundUp(channels, kNuqGroupValues)),
        scale_(scale) {}

  size_t row_bytes() const { return row_bytes_; }

  bool ChecksOwnTypes() const override { return true; }

  Plan Reshape(const Step& step) const override {
    const Shape& shape = step.In(0).shape;
    step.In(0).RequireType(weft_datatype_uint8, "the input");
    Require(shape.channels() == row_bytes_, "the input, of shape ", shape, ", needs rows of ",
            row_bytes_, " bytes for ", channels_, " values");
    step.ShapeOutput(shape.WithChannels(channels_), 0, datatype_);
    return {.tasks = {step.TasksFor(shape.rows() * row_groups_, shape.elements() / 2)}};
  }

  void Run(const Step& step, const Task& task) const override {
    const Range share = task.Share(step.In(0).shape.rows() * row_groups_);
    for (size_t row = share.begin / row_groups_; row * row_groups_ < share.end; ++row) {
      const Range values = ValuesOf(share.Within(row * row_groups_, row_groups_), channels_);
      typed_.decode(step.In(0).Bytes()[row] + NuqStreamBytes(values.begin), scale_, values.size(),
                    step.Out().Bytes()[row] + values.begin * ElementBytes(datatype_));
    }
  }

 private:
  const NuqKernels::Typed& typed_;
  const weft_datatype datatype_;
  const size_t channels_;
  const size_t row_bytes_;
  const size_t row_groups_;
  const float scale_;
};

}  // namespace

OpPtr weft::MakeNuqDecode(weft_datatype datatype, size_t channels, float scale, uint32_t flags) {
  RequireFlags(flags);
  RequireNuqScale(scale);
  Require(channels > 0, "a stream to decode cannot have 0 channels");
  return MakeShared<NuqDecode>(datatype, channels, scale);
}

weft_status weft_create_nuq_decode(weft_datatype datatype, size_t channels, float scale,
                                   uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out,
                        [&] { return MakeNuqDecode(datatype, channels, scale, flags); });
}

weft_status weft_reshape_nuq_decode(weft_operator_t op, size_t rows, pthreadpool_t pool) {
  return Guard([&] {
    const auto& decode = static_cast<const NuqDecode&>(Expect(op, kName).op());
    op->Reshape({Tensor(weft_datatype_uint8, {rows, decode.row_bytes()})}, pool);
  });
}

weft_status weft_setup_nuq_decode(weft_operator_t op, const void* input, void* output) {
  return SetupOperator(op, kName, {input}, output);
}

weft_status weft_encode_nuq(size_t count, const float* values, float scale, void* stream,
                            size_t offset, pthreadpool_t pool, size_t* unused_clusters_out) {
  constexpr size_t kCyclesPerValue = 300;
  const FloatMode mode;
  return Guard([&] {
    const size_t start = LocateRange(stream, scale, offset, count, values);
    RequireSfp8Range(count, values, scale);
    std::atomic<size_t> unused = 0;
    const auto encode = [&](Range groups, std::byte* /*scratch*/) {
      for (size_t group = groups.begin; group < groups.end; ++group) {
        const Range part = ValuesOf({group, group + 1}, count);
        unused +=
            EncodeNuqGroup({values + part.begin, part.size()}, scale,
                           static_cast<std::byte*>(stream) + start + NuqStreamBytes(part.begin));
      }
    };
    ParallelLoop(pool).Run(DivideRoundUp(count, kNuqGroupValues), count * kCyclesPerValue, encode);
    if (unused_clusters_out != nullptr) *unused_clusters_out = unused;
  });
}

weft_status weft_decode_nuq(weft_datatype datatype, const void* stream, float scale, size_t offset,
                            size_t count, void* output) {
  const FloatMode mode;
  return Guard([&] {
    const size_t start = LocateRange(stream, scale, offset, count, output);
    KernelsFor(datatype).decode(static_cast<const std::byte*>(stream) + start, scale, count,
                                output);
  });
}

weft_status weft_dot_nuq(weft_datatype datatype, const void* stream, float scale, size_t offset,
                         size_t count, const void* vector, float* dot_out) {
  const FloatMode mode;
  return Guard([&] {
    float& dot = Deref(dot_out, "dot_out");
    const size_t start = LocateRange(stream, scale, offset, count, vector);
    dot = KernelsFor(datatype).dot(static_cast<const std::byte*>(stream) + start, scale, count,
                                   vector);
  });
}
