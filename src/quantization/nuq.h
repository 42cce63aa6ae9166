// Non-uniform quantization: groups of a stream, and rows of the weight type. weft.h has the
// layouts.
#pragma once

#include <cstddef>
#include <span>

#include "src/base/arithmetic.h"
#include "src/base/float16.h"
#include "src/quantization/clustering.h"

namespace weft {

void RequireFinite(size_t count, const float* values);
// The largest magnitude.
float Peak(std::span<const float> values);

// ---- Streams ----

// Also where the group that starts at value `count` lies.
size_t NuqStreamBytes(size_t count);

// Fails unless `scale` is positive and keeps every centre finite.
void RequireNuqScale(float scale);
// Fails unless SFP8 can hold all the values, divided by `scale`.
void RequireSfp8Range(size_t count, const float* values, float scale);

// Writes one group, whose values are in range. Returns the number of unused clusters.
size_t EncodeNuqGroup(std::span<const float> values, float scale, std::byte* group);

// ---- The weight type ----

// A short block's indices fill whole steps of the GEMM, so that packing keeps its size.
constexpr size_t NuqBlockBytes(size_t count) {
  return sizeof(BFloat16) + kNuqClusters + RoundUp(count, 32) / 2;
}

bool EncodeNuqRow(const float* values, size_t count, std::byte* encoded);
void DecodeNuqRow(const std::byte* encoded, size_t count, float* values);

}  // namespace weft
