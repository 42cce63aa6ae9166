#include "test/equivalence/layer.h"
#include "test/support/nuq.h"

namespace weft {

Layer NuqDecodeLayer(weft_datatype type, size_t channels, float scale) {
  const size_t row_bytes = (channels + 255) / 256 * 16 + (channels + 1) / 2;
  Layer layer = {.type = type, .tolerance = 0};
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
