// The file that llama-perplexity reads as --kl-divergence-base: a header, then a row for each
// prediction in the second half of each window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "cli/scoring/predictions.h"

namespace weft::cli {

// `tokens` are whole windows.
std::string EncodeBaseHeader(size_t context, size_t vocabulary, std::span<const int32_t> tokens);
std::string EncodeBaseRow(const Predictions& predictions, size_t row);

}  // namespace weft::cli
