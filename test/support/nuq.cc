#include "test/support/nuq.h"

#include <algorithm>
#include <cmath>

#include "test/support/reference.h"

namespace weft::reference {

float Sfp8Value(uint8_t byte) {
  const int code = byte % 128;
  if (code == 0) return 0;
  const double magnitude = code < 64 ? std::ldexp(1 + code % 4 / 4.0, code / 4 - 23)
                                     : std::ldexp(1 + code % 8 / 8.0, code / 8 - 15);
  return static_cast<float>(byte < 128 ? magnitude : -magnitude);
}

std::vector<float> DecodeNuq(std::span<const uint8_t> stream, size_t count, float scale) {
  std::vector<float> values;
  for (size_t i = 0; i < count; ++i) {
    const std::span<const uint8_t> group = stream.subspan(i / 256 * 144);
    const uint8_t pair = group[16 + i % 256 / 2];
    values.push_back(Sfp8Value(group[i % 2 == 0 ? pair % 16 : pair / 16]) * scale);
  }
  return values;
}

std::vector<float> DecodeNuqForInt8(std::span<const std::byte> rows, size_t depth) {
  std::vector<float> values;
  std::span<const uint8_t> rest(reinterpret_cast<const uint8_t*>(rows.data()), rows.size());
  while (!rest.empty()) {
    const size_t count = std::min<size_t>(256, depth - values.size() % depth);
    const double scale = BFloat16Value(rest[0] + 256 * rest[1]);
    for (const float centre : DecodeNuq(rest.subspan(2), count, 1)) {
      values.push_back(static_cast<float>(std::round(64 * centre) / 64 * scale));
    }
    rest = rest.subspan(18 + (count + 31) / 32 * 16);
  }
  return values;
}

}  // namespace weft::reference
