#include "src/quantization/format.h"
#include "test/equivalence/drawing.h"
#include "test/support/nuq.h"

namespace weft {

Layer ConvertLayer(weft_datatype from, weft_datatype to) {
  Layer layer = {.type = to, .takes_halves = false, .tolerance = 0};
  layer.draw = [=](Random& random, size_t rows) {
    return Arrays{RandomArray(random, RowDims(random, rows, DrawChannels(random)), -4, 4, from)};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    Doubles values;
    for (const float x : in[0].Floats()) {
      values.push_back(to == kF32   ? x
                       : to == kF16 ? reference::RoundToFloat16(x)
                                    : reference::RoundToBFloat16(x));
    }
    return {{{in[0].dims(), values}}};
  };
  layer.create = [=](Call& c) { return weft_create_convert(from, to, 0, &c.op); };
  UseStridedRows(layer, weft_reshape_convert, weft_setup_convert);
  layer.define = [](const Definition& d) {
    return weft_define_convert(d.subgraph, d.in[0], d.out[0], 0);
  };
  return layer;
}

// The formats' own tests check their records against independent encoders and decoders.
Layer QuantizeLayer(weft_datatype weight_type, size_t channels) {
  Layer layer = {.type = weft_datatype_uint8, .tolerance = 0};
  layer.draw = [=](Random& random, size_t rows) {
    // Some encoders search for their scales, slowly.
    return Arrays{RandomArray(random, RowDims(random, std::min<size_t>(rows, 12), channels))};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    return {
        {MapRows(in[0], GetFormat(weight_type).Bytes(channels), [&](reference::Input row, size_t) {
          Doubles bytes;
          for (const std::byte byte : EncodeMatrix(weight_type, {row.begin(), row.end()}).bytes) {
            bytes.push_back(std::to_integer<int>(byte));
          }
          return bytes;
        })}};
  };
  layer.create = [=](Call& c) { return weft_create_quantize(c.type, weight_type, 0, &c.op); };
  layer.reshape = [=](const Call& c) {
    return weft_reshape_quantize(c.op, c.in[0].rows(), channels, c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_quantize(c.op, c.in[0].data(), c.out[0].As<uint8_t>());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_quantize(d.subgraph, weight_type, d.in[0], d.out[0], 0);
  };
  return layer;
}

Layer DequantizeLayer(weft_datatype weight_type, size_t channels) {
  Layer layer = {.tolerance = 0};
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    const Array bytes(weft_datatype_uint8,
                      RowDims(random, rows, GetFormat(weight_type).Bytes(channels)));
    std::ranges::copy(random.Weights(weight_type, rows, channels).bytes, bytes.As<std::byte>());
    return {bytes};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    const EncodedMatrix matrix =
        DecodeMatrix(weight_type, {in[0].Bytes().begin(), in[0].Bytes().end()}, channels);
    return {{{WithChannels(in[0].dims(), channels), reference::Widen(matrix.values)}}};
  };
  layer.create = [=](Call& c) {
    return weft_create_dequantize(c.type, weight_type, channels, 0, &c.op);
  };
  layer.reshape = [](const Call& c) {
    return weft_reshape_dequantize(c.op, c.in[0].rows(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_dequantize(c.op, c.in[0].As<uint8_t>(), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_dequantize(d.subgraph, weight_type, channels, d.in[0], d.out[0], 0);
  };
  return layer;
}

Layer NuqDecodeLayer(weft_datatype type, size_t channels, float scale) {
  const size_t row_bytes = (channels + 255) / 256 * 16 + (channels + 1) / 2;
  Layer layer = {.type = type, .takes_halves = false, .tolerance = 0};
  layer.draw = [=](Random& random, size_t rows) -> Arrays {
    const Array streams(weft_datatype_uint8, {rows, row_bytes});
    for (uint8_t& byte : streams.Elements<uint8_t>()) byte = random.Bits();
    return {streams};
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    Doubles values;
    for (size_t row = 0; row < in[0].rows(); ++row) {
      const auto stream = in[0].Elements<uint8_t>().subspan(row * row_bytes);
      for (const float value : reference::DecodeNuq(stream, channels, scale)) {
        values.push_back(type == kF32 ? value : reference::RoundToBFloat16(value));
      }
    }
    return {{{{in[0].rows(), channels}, values}}};
  };
  layer.create = [=](Call& c) { return weft_create_nuq_decode(type, channels, scale, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_nuq_decode(c.op, c.in[0].rows(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_nuq_decode(c.op, c.in[0].data(), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_nuq_decode(d.subgraph, channels, scale, d.in[0], d.out[0], 0);
  };
  return layer;
}

}  // namespace weft
