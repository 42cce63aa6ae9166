#include "src/quantization/nuq.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "src/base/error.h"
#include "src/quantization/extremes.h"
#include "src/quantization/sfp8.h"

namespace weft {
namespace {

// Writes the centres, times `factor`, and `index_bytes` of indices.
void WriteGroup(const Clusters& clusters, double factor, size_t index_bytes, std::byte* group) {
  for (const float centre : clusters.centres) {
    *group++ = std::byte{ToSfp8(static_cast<float>(centre * factor))};
  }
  for (size_t i = 0; i < index_bytes; ++i) {
    group[i] = static_cast<std::byte>(clusters.indices[2 * i] | clusters.indices[2 * i + 1] << 4);
  }
}

// The scale takes the largest centre to the top of SFP8, where int8 copies of the centres are best.
bool EncodeBlock(std::span<const float> values, std::byte* block) {
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return false;
  const Clusters clusters = FindClusters(values);
  const BFloat16 scale = ToBFloat16(Peak(clusters.centres) / WEFT_SFP8_MAX);
  std::memcpy(block, &scale, sizeof(scale));
  WriteGroup(clusters, InverseOrZero(ToFloat(scale)),
             NuqBlockBytes(values.size()) - NuqBlockBytes(0), block + sizeof(scale));
  return std::isfinite(ToFloat(scale) * WEFT_SFP8_MAX);
}

void DecodeBlock(const std::byte* block, std::span<float> values) {
  BFloat16 scale{};
  std::memcpy(&scale, block, sizeof(scale));
  const auto* group = reinterpret_cast<const uint8_t*>(block + sizeof(scale));
  std::array<float, kNuqClusters> centres{};
  for (size_t k = 0; k < kNuqClusters; ++k) centres[k] = FromSfp8(group[k]) * ToFloat(scale);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = centres[group[kNuqClusters + i / 2] >> i % 2 * 4 & 15];
  }
}

}  // namespace

void RequireFinite(size_t count, const float* values) {
  Require(count == 0 || values != nullptr, "the values are null");
  for (size_t i = 0; i < count; ++i)
    Require(std::isfinite(values[i]), "value ", i, " is not finite");
}

float Peak(std::span<const float> values) {
  float peak = 0;
  for (const float value : values) peak = std::max(peak, std::abs(value));
  return peak;
}

size_t NuqStreamBytes(size_t count) {
  Require(count <= kMaxSize, "a stream of ", count, " values is too large");
  return DivideRoundUp(count, kNuqGroupValues) * kNuqClusters + DivideRoundUp(count, 2);
}

void RequireNuqScale(float scale) {
  Require(std::isnormal(scale) && scale > 0 && std::isfinite(scale * WEFT_SFP8_MAX), "the scale ",
          scale, " is not positive, or is too small or too large");
}

void RequireSfp8Range(size_t count, const float* values, float scale) {
  RequireFinite(count, values);
  const float limit = WEFT_SFP8_MAX * scale;
  for (size_t i = 0; i < count; ++i) {
    Require(std::abs(values[i]) <= limit, "value ", i, " is ", values[i], ", beyond the limit of ",
            limit, "; it needs a larger scale");
  }
}

size_t EncodeNuqGroup(std::span<const float> values, float scale, std::byte* group) {
  const Clusters clusters = FindClusters(values);
  WriteGroup(clusters, 1.0 / scale, DivideRoundUp(values.size(), 2), group);
  return clusters.unused;
}

bool EncodeNuqRow(const float* values, size_t count, std::byte* encoded) {
  for (size_t i = 0; i < count; i += kNuqGroupValues) {
    if (!EncodeBlock({values + i, std::min(kNuqGroupValues, count - i)},
                     encoded + i / kNuqGroupValues * NuqBlockBytes(kNuqGroupValues))) {
      return false;
    }
  }
  return true;
}

void DecodeNuqRow(const std::byte* encoded, size_t count, float* values) {
  for (size_t i = 0; i < count; i += kNuqGroupValues) {
    DecodeBlock(encoded + i / kNuqGroupValues * NuqBlockBytes(kNuqGroupValues),
                {values + i, std::min(kNuqGroupValues, count - i)});
  }
}

}  // namespace weft
