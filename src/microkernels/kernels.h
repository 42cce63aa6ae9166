// What a tier exports: constant tables of stateless loops. A kernel never allocates, never
// schedules and never touches memory outside its buffers. Strides count elements.
#pragma once

#include <cstddef>

namespace weft {

// Rows of floats. A stride of 0 repeats one row.
template <class T>
struct Rows {
  T* data;
  size_t stride;

  [[gnu::always_inline]] T* operator[](size_t row) const { return data + row * stride; }
  [[gnu::always_inline]] Rows From(size_t row, size_t column = 0) const {
    return {data + row * stride + column, stride};
  }
  // NOLINTNEXTLINE(google-explicit-constructor): as a pointer converts to const
  [[gnu::always_inline]] operator Rows<const T>() const { return {data, stride}; }
};
using InputRows = Rows<const float>;
using OutputRows = Rows<float>;

// Each family has a header of its own.
struct GemmKernels;
struct ElementwiseKernels;
struct RowKernels;
struct RopeKernels;
struct WkvKernels;
struct AttentionKernels;
struct NuqKernels;
struct LayoutKernels;
struct ReduceKernels;
struct MatmulKernels;
struct ScanKernels;

struct Kernels {
  const GemmKernels& gemm;
  const ElementwiseKernels& elementwise;
  const RowKernels& row;
  const RopeKernels& rope;
  const WkvKernels& wkv;
  const AttentionKernels& attention;
  const NuqKernels& nuq;
  const LayoutKernels& layout;
  const ReduceKernels& reduce;
  const MatmulKernels& matmul;
  const ScanKernels& scan;
};

}  // namespace weft
