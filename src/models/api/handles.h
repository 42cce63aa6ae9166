// The objects behind the handles of weft_llm.h.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/models/evaluator.h"
#include "src/models/sequence.h"
#include "src/text/sampler.h"
#include "src/text/stream_decoder.h"
#include "src/text/tokenizer.h"
#include "weft_llm.h"

struct weft_llm_model {
  weft::models::Evaluator evaluator;
  weft::Vector<weft::models::Request> requests;  // Kept between calls for its memory.
};

struct weft_llm_sequence {
  weft::models::Sequence sequence;
  // The half of a character on which generation stopped, and the sequence's length by then.
  weft::StreamDecoder decoder;
  size_t decoded_length = 0;
};

struct weft_llm_tokenizer {
  std::unique_ptr<weft::Tokenizer> tokenizer;
  std::string path;
};

struct weft_llm_sampler {
  weft::Sampler sampler;
};

namespace weft::models {

template <class T>
std::span<T> CheckedSpan(T* data, size_t size, const char* name) {
  Require(data != nullptr || size == 0, name, " is null");
  return {data, size};
}

// Fails if the sizes show that the two cannot belong together.
void CheckTokenizer(const Model& model, const weft_llm_tokenizer& tokenizer);

}  // namespace weft::models
