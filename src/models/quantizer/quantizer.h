// Writes a quantized copy of any model that Weft loads.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "weft.h"
#include "weft_llm.h"

namespace weft::models {

struct QuantizeOptions {
  std::string type;            // A weight type or a mixture, such as "q4_k_m", in either case.
  std::string tokenizer_path;  // What to store in a GGUF file; empty for the model's own.
  pthreadpool_t pool = nullptr;
  // Hears how many values are written, on the calling thread. It may throw, to cancel.
  std::function<void(size_t done, size_t total)> progress;
};

struct QuantizeReport {
  std::vector<weft_llm_weight_share> shares;
  std::string fallbacks;  // One line on the matrices that could not take their type, or nothing.
  size_t input_bytes;     // Of the tensors, like `output_bytes`.
  size_t output_bytes;
};

// Writes GGUF, or an rwkv.cpp file for one. The output appears whole or not at all, and may not be
// the tokenizer's file or one that holds the input's weights.
QuantizeReport Quantize(const std::string& input, const std::string& output,
                        const QuantizeOptions& options);

}  // namespace weft::models
