#include "src/models/evaluator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>
#include <numeric>
#include <utility>

#include "src/base/arithmetic.h"
#include "src/base/error.h"

namespace weft::models {
namespace {

// Never shrinks, so that alternating shapes cost nothing.
template <class T>
void* Grow(Vector<T>& buffer, size_t size) {
  if (buffer.size() < size) buffer.resize(size);
  return buffer.data();
}

// Returns whether all values are finite. Without a branch, the loop vectorizes.
bool CopyFinite(const float* from, size_t count, float* to) {
  constexpr uint32_t kExponent = 0x7f800000;
  uint32_t not_finite = 0;
  for (size_t i = 0; i < count; ++i) {
    const float value = from[i];
    not_finite |= (std::bit_cast<uint32_t>(value) & kExponent) == kExponent ? 1 : 0;
    to[i] = value;
  }
  return not_finite == 0;
}

}  // namespace

Evaluator::Evaluator(std::shared_ptr<const Model> model, pthreadpool_t pool, size_t chunk_tokens,
                     uint32_t runtime_flags)
    : model_(std::move(model)), chunk_tokens_(chunk_tokens) {
  const auto create = [&] {
    return CreateOwned<Runtime>(weft_create_runtime, model_->graph().subgraph(), pool,
                                runtime_flags);
  };
  runtime_ = WithContext(create, model_->path());
}

void Evaluator::Prepare(std::span<const Request> requests) {
  batch_.Plan(*model_, requests, chunk_tokens_);
  const std::span<const Chunk> chunks = batch_.chunks();

  // All memory is reserved before a sequence changes. Going backwards ends on the first shape.
  for (const Request& request : requests) {
    request.sequence->Reserve(request.tokens.size(), chunk_tokens_);
  }
  for (auto chunk = chunks.rbegin(); chunk != chunks.rend(); ++chunk) Reshape(chunk->shape);
}

void Evaluator::Run() {
  std::optional<size_t> first_failure;
  for (const Chunk& chunk : batch_.chunks()) {
    if (cancelled_) Fail(weft_status_cancelled, "the call was cancelled");
    const std::span<const Piece> pieces = batch_.PiecesOf(chunk);
    Reshape(chunk.shape);
    for (const Piece& piece : pieces) piece.sequence->Extend(piece.tokens.size());
    FillInputs(pieces, chunk.shape);
    ThrowIfFailed(weft_invoke_runtime(runtime_.get()));
    for (const Piece& piece : pieces) piece.sequence->Advance(piece.tokens);
    const std::optional<size_t> failure = DeliverLogits(pieces);
    if (!first_failure) first_failure = failure;
  }
  if (first_failure) FailNotFinite(*first_failure);
}

void Evaluator::Reshape(const ChunkShape& shape) {
  if (shape_ == shape) return;
  shape_.reset();
  std::array<weft_external_value, kExternalCount> bindings{};
  size_t num_bindings = 0;
  const auto input = [&](External id, auto& buffer, std::initializer_list<size_t> dims) {
    void* data = Grow(buffer, std::accumulate(dims.begin(), dims.end(), size_t{1}, CheckedProduct));
    if (!model_->graph().Uses(id)) return;
    ThrowIfFailed(weft_reshape_external_value(runtime_.get(), id, dims.size(), dims.begin()));
    bindings[num_bindings++] = {id, data};
  };
  input(kTokens, tokens_, {shape.tokens});
  input(kPositions, positions_, {shape.tokens});
  input(kOutputRows, output_rows_, {shape.outputs});
  input(kSequences, sequences_, {shape.sequences});
  input(kStates, states_, {shape.sequences});
  const std::span<const PageTable> tables = model_->graph().state_layout().page_tables;
  for (size_t i = 0; i < tables.size(); ++i) {
    input(tables[i].input, page_tables_[i], {shape.sequences, shape.pages});
  }
  const size_t num_logits = CheckedProduct(shape.outputs, model_->dimensions().vocabulary);
  bindings[num_bindings++] = {kLogits, Grow(logits_, num_logits)};

  ThrowIfFailed(weft_reshape_runtime(runtime_.get()));
  ThrowIfFailed(weft_setup_runtime(runtime_.get(), num_bindings, bindings.data()));
  shape_ = shape;
}

void Evaluator::FillInputs(std::span<const Piece> pieces, const ChunkShape& shape) {
  int32_t row = 0;
  int32_t* output_rows = output_rows_.data();
  for (uint32_t slot = 0; slot < pieces.size(); ++slot) {
    const Piece& piece = pieces[slot];
    const auto length = static_cast<uint32_t>(piece.tokens.size());
    // Only a recurrent model, which reads no positions, can pass 32 bits.
    const auto position = static_cast<uint32_t>(piece.position);
    sequences_[slot] = {slot, position, length};
    states_[slot] = piece.sequence->state().data();
    const std::span<const PageCache> caches = piece.sequence->caches();
    for (size_t table = 0; table < caches.size(); ++table) {
      void** entries = &page_tables_[table][slot * shape.pages];
      for (size_t page = 0; page < shape.pages; ++page)
        entries[page] = caches[table].Page(page).data();
    }
    for (uint32_t i = 0; i < length; ++i, ++row) {
      tokens_[row] = piece.tokens[i];
      positions_[row] = static_cast<int32_t>(position + i);
      if (length - i <= piece.outputs) *output_rows++ = row;
    }
  }
}

std::optional<size_t> Evaluator::DeliverLogits(std::span<const Piece> pieces) const {
  const size_t vocabulary = model_->dimensions().vocabulary;
  const float* row = logits_.data();
  std::optional<size_t> first_failure;
  for (const Piece& piece : pieces) {
    for (size_t i = 0; i < piece.outputs; ++i, row += vocabulary) {
      if (CopyFinite(row, vocabulary, piece.logits + i * vocabulary)) continue;
      piece.sequence->MarkFailed();
      if (!first_failure) first_failure = piece.position + piece.tokens.size() - piece.outputs + i;
    }
  }
  return first_failure;
}

void Evaluator::FailNotFinite(size_t position) const {
  const Graph& graph = model_->graph();
  Fail(weft_status_not_finite, "the logits at position ", position, " are not finite: ",
       graph.Uses(kPages) && !graph.precise()
           ? "a key or value may be too large for the f16 cache, so try the f32 cache of the "
             "precise mode"
           : "the weights may be damaged");
}

}  // namespace weft::models
