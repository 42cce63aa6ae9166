// The calls of weft.h for SFP8 and NUQ that need neither kernels nor threads.
#include <algorithm>
#include <cmath>

#include "src/base/error.h"
#include "src/base/float_mode.h"
#include "src/quantization/nuq.h"
#include "src/quantization/sfp8.h"

using namespace weft;

namespace {

weft_distortion MeasureDistortion(std::span<const float> original, const float* decoded) {
  weft_distortion distortion{};
  double cubes = 0;
  double sixth_powers = 0;
  double log_ratios = 0;
  for (size_t i = 0; i < original.size(); ++i) {
    const float error = std::abs(original[i] - decoded[i]);
    if (error == 0) {
      ++distortion.exact_count;
      continue;
    }
    if (error > distortion.max_error) {
      distortion.max_error = error;
      distortion.max_index = i;
    }
    const double cube = double{error} * error * error;
    cubes += cube;
    sixth_powers += cube * cube;
    log_ratios += std::log1p(std::abs(original[i]) / double{error});
  }
  if (const size_t count = original.size(); distortion.exact_count < count) {
    distortion.p_norm = (std::cbrt(cubes / count) + std::cbrt(std::sqrt(sixth_powers / count))) / 2;
    distortion.snr = std::exp(log_ratios / (count - distortion.exact_count));
  }
  return distortion;
}

}  // namespace

weft_status weft_encode_sfp8(size_t count, const float* values, uint8_t* bytes) {
  return Guard([&] {
    RequireSfp8Range(count, values, 1);
    Require(count == 0 || bytes != nullptr, "the bytes are null");
    std::transform(values, values + count, bytes, ToSfp8);
  });
}

weft_status weft_decode_sfp8(size_t count, const uint8_t* bytes, float* values) {
  return Guard([&] {
    Require(count == 0 || (bytes != nullptr && values != nullptr), "a buffer is null");
    std::transform(bytes, bytes + count, values, FromSfp8);
  });
}

weft_status weft_cluster_nuq(size_t count, const float* values, float* centres, uint8_t* indices,
                             size_t* unused_clusters_out) {
  const FloatMode mode;
  return Guard([&] {
    size_t& unused = Deref(unused_clusters_out, "unused_clusters_out");
    Require(count >= 1 && count <= kNuqGroupValues, "a group cannot have ", count, " values");
    Require(centres != nullptr && indices != nullptr, "a buffer is null");
    RequireFinite(count, values);
    const Clusters clusters = FindClusters({values, count});
    std::ranges::copy(clusters.centres, centres);
    std::copy_n(clusters.indices.begin(), count, indices);
    unused = clusters.unused;
  });
}

weft_status weft_get_nuq_stream_size(size_t count, size_t* bytes_out) {
  return Guard([&] { Deref(bytes_out, "bytes_out") = NuqStreamBytes(count); });
}

weft_status weft_compute_nuq_scale(size_t count, const float* values, float* scale_out) {
  return Guard([&] {
    float& result = Deref(scale_out, "scale_out");
    RequireFinite(count, values);
    const float peak = Peak({values, count});
    Require(peak <= WEFT_SFP8_MAX * 0x1p127F, "the magnitude ", peak,
            " is too large for any scale");
    float scale = 1;
    while (peak > WEFT_SFP8_MAX * scale) scale *= 2;
    result = scale;
  });
}

weft_status weft_measure_distortion(size_t count, const float* original, const float* decoded,
                                    weft_distortion* distortion_out) {
  const FloatMode mode;
  return Guard([&] {
    weft_distortion& result = Deref(distortion_out, "distortion_out");
    RequireFinite(count, original);
    RequireFinite(count, decoded);
    result = MeasureDistortion({original, count}, decoded);
  });
}
