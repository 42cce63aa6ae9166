// SFP8 and NUQ streams, by their definitions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace weft::reference {

float Sfp8Value(uint8_t byte);

// The first `count` values of a stream.
std::vector<float> DecodeNuq(std::span<const uint8_t> stream, size_t count, float scale);

// Rows of the weight type, with their centres rounded as they are against int8 activations.
std::vector<float> DecodeNuqForInt8(std::span<const std::byte> rows, size_t depth);

}  // namespace weft::reference
