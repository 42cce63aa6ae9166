// Requests to a model, and their division into chunks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "src/base/memory.h"
#include "src/models/model.h"
#include "src/models/sequence.h"
#include "weft_llm.h"

namespace weft::models {

struct Request {
  Sequence* sequence;
  std::span<const int32_t> tokens;
  weft_llm_output output = weft_llm_output_none;
  float* logits = nullptr;
};

// The part of a request that lies in one chunk.
struct Piece {
  Sequence* sequence;
  size_t position;  // Of the first token.
  std::span<const int32_t> tokens;
  size_t outputs;  // How many of the last tokens need logits.
  float* logits;
};

// The extents of a runtime's external values.
struct ChunkShape {
  size_t tokens = 0;
  size_t sequences = 0;
  size_t pages = 0;
  size_t outputs = 0;

  bool operator==(const ChunkShape&) const = default;
};

// Tokens that go through the model together.
struct Chunk {
  size_t first_piece;
  ChunkShape shape;
};

// Keeps its memory from one plan to the next.
class Batch {
 public:
  // Validates all requests, and changes no sequence.
  void Plan(const Model& model, std::span<const Request> requests, size_t chunk_tokens);

  std::span<const Chunk> chunks() const { return chunks_; }
  std::span<const Piece> PiecesOf(const Chunk& chunk) const {
    return std::span(pieces_).subspan(chunk.first_piece, chunk.shape.sequences);
  }

 private:
  void RequireDistinctSequences(std::span<const Request> requests);
  void Add(const Request& request, size_t vocabulary, size_t chunk_tokens);

  Vector<Piece> pieces_;
  Vector<Chunk> chunks_;
  Vector<std::uintptr_t> sequence_addresses_;
};

}  // namespace weft::models
