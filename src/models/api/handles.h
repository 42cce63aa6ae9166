// The objects behind the handles of weft_llm.h.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/files/model_file.h"
#include "src/models/api/text_stream.h"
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
  // The half of a character on which weft_llm_generate stopped, and the sequence's length by then.
  weft::StreamDecoder decoder;
  size_t decoded_length = 0;
};

struct weft_llm_tokenizer {
  std::shared_ptr<const weft::Tokenizer> tokenizer;
  std::string path;
};

struct weft_llm_sampler {
  weft::Sampler sampler;
};

struct weft_llm_stream {
  weft::models::TextStream stream;
};

namespace weft::models {

template <class T>
std::span<T> CheckedSpan(T* data, size_t size, const char* name) {
  Require(data != nullptr || size == 0, name, " is null");
  return {data, size};
}

inline std::string_view CheckedText(const char* text, size_t size) {
  return {CheckedSpan(text, size, "text").data(), size};
}

// Null if the model holds none.
std::unique_ptr<weft_llm_tokenizer> LoadOwnTokenizer(const ModelFile& file);

// Fails if the sizes show that the two cannot belong together.
void CheckTokenizer(const Model& model, const weft_llm_tokenizer& tokenizer);

}  // namespace weft::models
