#include "src/models/batch.h"

#include <algorithm>
#include <bit>

#include "src/base/error.h"

namespace weft::models {
namespace {

void ValidateOutput(const Request& request) {
  if (request.output == weft_llm_output_none) return;
  const bool last = request.output == weft_llm_output_last;
  Require(last || request.output == weft_llm_output_all, "unknown kind of output");
  Require(!last || !request.tokens.empty(), "the last logits need at least one token");
  Require(request.logits != nullptr || request.tokens.empty(), "logits is null");
}

void Validate(const Model& model, const Request& request) {
  const Sequence& sequence = *request.sequence;
  sequence.RequireSoundFor(model);
  ValidateOutput(request);
  const Dimensions& dimensions = model.dimensions();
  const size_t length = sequence.length() + request.tokens.size();
  Require(dimensions.context_limit == 0 || length <= dimensions.context_limit, "a sequence of ",
          length, " tokens is past the model's context limit of ", dimensions.context_limit);
  size_t position = sequence.length();
  for (const int32_t token : request.tokens) {
    Require(static_cast<size_t>(token) < dimensions.vocabulary, "token ", token, " at position ",
            position++, " is outside the vocabulary of ", dimensions.vocabulary);
  }
}

Piece Cut(const Request& request, size_t begin, size_t length, size_t vocabulary) {
  Piece piece = {request.sequence, request.sequence->length() + begin,
                 request.tokens.subspan(begin, length), 0, request.logits};
  if (request.output == weft_llm_output_all) {
    piece.outputs = length;
    piece.logits += begin * vocabulary;
  } else if (request.output == weft_llm_output_last && begin + length == request.tokens.size()) {
    piece.outputs = 1;
  }
  return piece;
}

}  // namespace

void Batch::Plan(const Model& model, std::span<const Request> requests, size_t chunk_tokens) {
  RequireDistinctSequences(requests);
  pieces_.clear();
  chunks_.clear();
  for (const Request& request : requests) {
    Validate(model, request);
    Add(request, model.dimensions().vocabulary, chunk_tokens);
  }
}

void Batch::RequireDistinctSequences(std::span<const Request> requests) {
  auto& addresses = sequence_addresses_;
  addresses.clear();
  for (const Request& request : requests) {
    addresses.push_back(reinterpret_cast<std::uintptr_t>(request.sequence));
  }
  std::sort(addresses.begin(), addresses.end());
  Require(std::adjacent_find(addresses.begin(), addresses.end()) == addresses.end(),
          "a sequence appears in two requests");
}

void Batch::Add(const Request& request, size_t vocabulary, size_t chunk_tokens) {
  for (size_t begin = 0; begin < request.tokens.size();) {
    if (chunks_.empty() || chunks_.back().shape.tokens == chunk_tokens) {
      chunks_.push_back({.first_piece = pieces_.size()});
    }
    ChunkShape& shape = chunks_.back().shape;
    const size_t length = std::min(request.tokens.size() - begin, chunk_tokens - shape.tokens);
    const Piece& piece = pieces_.emplace_back(Cut(request, begin, length, vocabulary));
    shape.tokens += length;
    shape.sequences += 1;
    shape.outputs += piece.outputs;
    // Rounding up keeps the shape of a decoding step the same for a long time.
    if (!piece.sequence->caches().empty()) {
      shape.pages = std::max(shape.pages, std::bit_ceil(PagesFor(piece.position + length)));
    }
    begin += length;
  }
}

}  // namespace weft::models
