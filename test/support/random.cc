#include "test/support/random.h"

#include <bit>
#include <stdexcept>
#include <utility>

#include "src/quantization/format.h"
#include "test/support/nuq.h"

namespace weft {
namespace {

// Where a block keeps its factors, and a bound on its values when those are at most 1.
struct Factors {
  size_t offset;
  size_t count;
  float reach;
  weft_datatype type = weft_datatype_fp16;  // uint8 for the exponent of a power of two.
};

Factors FactorsOf(weft_datatype datatype) {
  switch (datatype) {
    case weft_datatype_q4_0:
      return {0, 1, 8};
    case weft_datatype_q4_1:
      return {0, 2, 16};
    case weft_datatype_q5_0:
      return {0, 1, 16};
    case weft_datatype_q5_1:
      return {0, 2, 32};
    case weft_datatype_q8_0:
      return {0, 1, 128};
    case weft_datatype_q2_k:
      return {80, 2, 64};
    case weft_datatype_q3_k:
      return {108, 1, 128};
    case weft_datatype_q4_k:
      return {0, 2, 64 * 16};
    case weft_datatype_q5_k:
      return {0, 2, 64 * 32};
    case weft_datatype_q6_k:
      return {208, 1, 128 * 32};
    case weft_datatype_iq4_nl:
      return {0, 1, 128};
    case weft_datatype_iq4_xs:
      return {0, 1, 128 * 32};
    case weft_datatype_mxfp4:
      return {0, 1, 6, weft_datatype_uint8};
    case weft_datatype_nuq:
      return {0, 1, 2, weft_datatype_bf16};
    default:
      throw std::invalid_argument("not a block type");
  }
}

}  // namespace

EncodedMatrix DecodeMatrix(weft_datatype datatype, std::vector<std::byte> bytes, size_t depth) {
  const Format& format = GetFormat(datatype);
  if (depth == 0) depth = bytes.size() / format.block_bytes * format.block_values;
  std::vector<float> values;
  for (size_t start = 0; start < bytes.size(); start += format.Bytes(depth)) {
    values.resize(values.size() + depth);
    format.decode(&bytes[start], depth, &values[values.size() - depth]);
  }
  return {std::move(bytes), std::move(values)};
}

std::vector<float> ValuesAgainstInt8(weft_datatype datatype, const EncodedMatrix& matrix,
                                     size_t depth) {
  return datatype == weft_datatype_nuq ? reference::DecodeNuqForInt8(matrix.bytes, depth)
                                       : matrix.values;
}

EncodedMatrix EncodeMatrix(weft_datatype datatype, const std::vector<float>& values) {
  const Format& format = GetFormat(datatype);
  std::vector<std::byte> bytes(format.Bytes(values.size()));
  if (!format.encode(values.data(), values.size(), bytes.data())) {
    throw std::invalid_argument("the format cannot hold these values");
  }
  return DecodeMatrix(datatype, std::move(bytes), values.size());
}

void SetBlockFactors(weft_datatype datatype, std::byte* block, const std::function<float()>& next) {
  const Factors factors = FactorsOf(datatype);
  for (size_t i = 0; i < factors.count; ++i) {
    const float factor = next();
    if (factors.type == weft_datatype_uint8) {
      block[factors.offset] = static_cast<std::byte>(std::bit_cast<uint32_t>(factor) >> 23);
    } else {
      GetFormat(factors.type).encode(&factor, 1, block + factors.offset + 2 * i);
    }
  }
}

// SplitMix64.
uint64_t Random::Bits() {
  uint64_t bits = state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

float Random::Uniform(float low, float high) {
  const double fraction = static_cast<double>(Bits() >> 11) * 0x1p-53;
  return static_cast<float>(low + (double{high} - low) * fraction);
}

std::vector<float> Random::Floats(size_t count, float low, float high) {
  std::vector<float> values(count);
  for (float& value : values) value = Uniform(low, high);
  return values;
}

EncodedMatrix Random::Weights(weft_datatype datatype, size_t rows, size_t depth) {
  const Format& format = GetFormat(datatype);
  if (!format.quantized()) return EncodeMatrix(datatype, Floats(rows * depth));

  const float reach = FactorsOf(datatype).reach;
  std::vector<std::byte> bytes(rows * format.Bytes(depth));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(Bits());
  for (size_t row = 0; row < rows; ++row) {
    for (size_t k = 0; k < depth; k += format.block_values) {
      std::byte* block = &bytes[row * format.Bytes(depth) + format.Bytes(k)];
      SetBlockFactors(datatype, block, [&] { return Uniform() / reach; });
      // Random SFP8 centres span 24 octaves. Most move to the top two, so that no few terms make up
      // a whole sum.
      for (size_t i = 0; datatype == weft_datatype_nuq && i < WEFT_NUQ_CLUSTERS; ++i) {
        if (Bits() % 4 != 0) block[2 + i] |= std::byte{0x70};
      }
    }
  }
  return DecodeMatrix(datatype, std::move(bytes), depth);
}

}  // namespace weft
