// Blocks of 256 values whose sub-blocks have integer scales, as GGUF stores them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "src/base/float16.h"
#include "src/quantization/bit_fields.h"
#include "src/quantization/scale_search.h"

namespace weft {

template <int kBits, size_t kRun, int kShift = 0>
using CodeFields = BitFields<kSuperBlockValues, kBits, kRun, kShift>;

// Sub-blocks of 16, with 2-bit codes and 4-bit factors for their steps and offsets.
struct Q2KBlock {
  static constexpr size_t kValues = kSuperBlockValues;
  using Fit = OffsetFit<16, 2, 4>;

  bool Encode(const float* values) {
    Fit fit;
    if (!fit.Find(values)) return false;
    for (size_t i = 0; i < factors.size(); ++i) {
      factors[i] = fit.steps.codes[i] | fit.offsets.codes[i] << 4;
    }
    codes.Pack(fit.codes);
    scale = fit.steps.scale;
    offset_scale = fit.offsets.scale;
    return true;
  }

  void Decode(float* values) const {
    Fit fit = {{scale}, {offset_scale}, codes.Unpack()};
    for (size_t i = 0; i < factors.size(); ++i) {
      fit.steps.codes[i] = factors[i] & 15;
      fit.offsets.codes[i] = factors[i] >> 4;
    }
    fit.Decode(values);
  }

  std::array<uint8_t, 16> factors;
  CodeFields<2, 32> codes;
  Float16 scale;
  Float16 offset_scale;
};

// Sub-blocks of 16, with 3-bit codes and 6-bit factors.
struct Q3KBlock {
  static constexpr size_t kValues = kSuperBlockValues;
  using Fit = CenteredFit<16, EvenLevels<-4, 3>, 6>;

  bool Encode(const float* values) {
    Fit fit;
    if (!fit.Find(values, {{-4, 4, 3}})) return false;
    high_codes.Pack(fit.codes);
    low_codes.Pack(fit.codes);
    low_factors.Pack(fit.steps.codes);
    high_factors.Pack(fit.steps.codes);
    scale = fit.steps.scale;
    return true;
  }

  void Decode(float* values) const {
    Fit{{scale, high_factors.Unpack(low_factors.Unpack())}, high_codes.Unpack(low_codes.Unpack())}
        .Decode(values);
  }

  CodeFields<1, 32, 2> high_codes;
  CodeFields<2, 32> low_codes;
  BitFields<16, 4, 8> low_factors;
  BitFields<16, 2, 4, 4> high_factors;
  Float16 scale;
};

// The start of a Q4_K or Q5_K block: 6-bit factors for the steps and offsets of sub-blocks of 32.
template <int kCodeBits>
struct SixBitFactors {
  using Fit = OffsetFit<8, kCodeBits, 6>;

  void Pack(const Fit& fit) {
    scale = fit.steps.scale;
    offset_scale = fit.offsets.scale;
    const auto& steps = fit.steps.codes;
    const auto& offsets = fit.offsets.codes;
    for (size_t i = 0; i < 4; ++i) {
      bytes[i] = steps[i] | steps[i + 4] >> 4 << 6;
      bytes[i + 4] = offsets[i] | offsets[i + 4] >> 4 << 6;
      bytes[i + 8] = (steps[i + 4] & 15) | offsets[i + 4] << 4;
    }
  }

  Fit Unpack(const SuperBlockCodes& codes) const {
    Fit fit = {{scale}, {offset_scale}, codes};
    for (size_t i = 0; i < 4; ++i) {
      fit.steps.codes[i] = bytes[i] & 63;
      fit.steps.codes[i + 4] = (bytes[i + 8] & 15) | bytes[i] >> 6 << 4;
      fit.offsets.codes[i] = bytes[i + 4] & 63;
      fit.offsets.codes[i + 4] = bytes[i + 8] >> 4 | bytes[i + 4] >> 6 << 4;
    }
    return fit;
  }

  Float16 scale;
  Float16 offset_scale;
  std::array<uint8_t, 12> bytes;
};

struct Q4KBlock {
  static constexpr size_t kValues = kSuperBlockValues;

  bool Encode(const float* values) {
    SixBitFactors<4>::Fit fit;
    if (!fit.Find(values)) return false;
    factors.Pack(fit);
    codes.Pack(fit.codes);
    return true;
  }

  void Decode(float* values) const { factors.Unpack(codes.Unpack()).Decode(values); }

  SixBitFactors<4> factors;
  CodeFields<4, 32> codes;
};

struct Q5KBlock {
  static constexpr size_t kValues = kSuperBlockValues;

  bool Encode(const float* values) {
    SixBitFactors<5>::Fit fit;
    if (!fit.Find(values)) return false;
    factors.Pack(fit);
    high_codes.Pack(fit.codes);
    low_codes.Pack(fit.codes);
    return true;
  }

  void Decode(float* values) const {
    factors.Unpack(high_codes.Unpack(low_codes.Unpack())).Decode(values);
  }

  SixBitFactors<5> factors;
  CodeFields<1, 32, 4> high_codes;
  CodeFields<4, 32> low_codes;
};

// Sub-blocks of 16, with 6-bit codes and 8-bit factors.
struct Q6KBlock {
  static constexpr size_t kValues = kSuperBlockValues;
  using Fit = CenteredFit<16, EvenLevels<-32, 31>, 8>;
  using Factors = std::array<uint8_t, 16>;

  // Between two's complement, as stored, and codes that count from -128.
  static Factors FlipSignBits(Factors bytes) {
    for (uint8_t& byte : bytes) byte ^= 0x80;
    return bytes;
  }

  bool Encode(const float* values) {
    Fit fit;
    if (!fit.Find(values, {{-32, 1, 14}})) return false;
    low_codes.Pack(fit.codes);
    high_codes.Pack(fit.codes);
    factors = FlipSignBits(fit.steps.codes);
    scale = fit.steps.scale;
    return true;
  }

  void Decode(float* values) const {
    Fit{{scale, FlipSignBits(factors)}, high_codes.Unpack(low_codes.Unpack())}.Decode(values);
  }

  CodeFields<4, 64> low_codes;
  CodeFields<2, 32, 4> high_codes;
  Factors factors;
  Float16 scale;
};

// Sub-blocks of 32, with codes for kIq4Levels and 6-bit factors.
struct Iq4XsBlock {
  static constexpr size_t kValues = kSuperBlockValues;
  using Fit = CenteredFit<8, Iq4Levels, 6>;

  bool Encode(const float* values) {
    Fit fit;
    if (!fit.Find(values, {{Iq4Levels::kLowest, 2, 3}, {Iq4Levels::kHighest, 2, 1}})) return false;
    scale = fit.steps.scale;
    high_factors.Pack(fit.steps.codes);
    low_factors.Pack(fit.steps.codes);
    codes.Pack(fit.codes);
    return true;
  }

  void Decode(float* values) const {
    Fit{{scale, high_factors.Unpack(low_factors.Unpack())}, codes.Unpack()}.Decode(values);
  }

  Float16 scale;
  BitFields<8, 2, 1, 4> high_factors;
  BitFields<8, 4, 1> low_factors;
  CodeFields<4, 16> codes;
};

}  // namespace weft
