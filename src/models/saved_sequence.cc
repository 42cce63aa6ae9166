#include "src/models/saved_sequence.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "src/base/arithmetic.h"
#include "src/files/byte_reader.h"
#include "src/files/file_error.h"

namespace weft::models {
namespace {

constexpr std::array kMagic = {'W', 'E', 'F', 'T', '-', 'S', 'E', 'Q'};
constexpr uint64_t kVersion = 1;

struct Header {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t identity;
  uint64_t length;
};
static_assert(sizeof(Header) == 32);

using Checksum = uint64_t;

// Visits what follows the tokens, in order.
void ForEachPart(const Sequence& sequence, const auto& visit) {
  visit(sequence.state());
  for (const PageCache& cache : sequence.caches()) {
    const size_t end = PagesFor(sequence.length());
    for (size_t page = cache.FirstPageSeenFrom(sequence.length()); page < end; ++page) {
      visit(cache.Page(page));
    }
  }
}

void Validate(const Model& model, const Header& header, std::string_view saved) {
  RequireValid(header.version == kVersion, "the saved sequence has format version ", header.version,
               ", but this Weft reads only version ", kVersion);
  RequireValid(header.identity == model.identity(),
               "the sequence was saved by another model, weight type or precision");
  const size_t limit = model.dimensions().context_limit;
  RequireAtMost(header.length, limit != 0 ? limit : kMaxSize / sizeof(int32_t),
                "the length of the saved sequence");
  const size_t size = SavedSize(model, header.length);
  RequireValid(saved.size() == size, "the saved sequence has ", saved.size(), " bytes, but its ",
               header.length, " tokens need ", size);
  const size_t checked = size - sizeof(Checksum);
  RequireValid(
      ByteReader(saved.substr(checked)).Read<Checksum>() == XXH64(saved.data(), checked, 0),
      "the saved sequence is damaged: its checksum does not match");
}

}  // namespace

size_t SavedSize(const Model& model, size_t length) {
  const StateLayout& layout = model.graph().state_layout();
  size_t size = sizeof(Header) + CheckedProduct(length, sizeof(int32_t)) + layout.state_bytes;
  for (const PageTable& table : layout.page_tables) {
    const size_t pages = PagesFor(length) - PageCache(table).FirstPageSeenFrom(length);
    size += CheckedProduct(pages, table.page_bytes);
  }
  return size + sizeof(Checksum);
}

void Save(const Sequence& sequence, const ByteSink& sink) {
  XXH64_state_t hash;
  XXH64_reset(&hash, 0);
  const auto write = [&](std::span<const std::byte> bytes) {
    if (bytes.empty()) return;
    XXH64_update(&hash, bytes.data(), bytes.size());
    sink(bytes);
  };
  const Header header = {kMagic, kVersion, sequence.model().identity(), sequence.length()};
  write(std::as_bytes(std::span(&header, 1)));
  write(std::as_bytes(sequence.tokens()));
  ForEachPart(sequence, write);
  const Checksum checksum = XXH64_digest(&hash);
  sink(std::as_bytes(std::span(&checksum, 1)));
}

Sequence Restore(std::shared_ptr<const Model> model, std::string_view saved) {
  RequireValid(saved.starts_with({kMagic.data(), kMagic.size()}), "this is not a saved sequence");
  ByteReader reader(saved);
  const auto header = reader.Read<Header>();
  Validate(*model, header, saved);

  const size_t vocabulary = model->dimensions().vocabulary;
  Vector<int32_t> tokens(header.length);
  for (int32_t& token : tokens) {
    token = reader.Read<int32_t>();
    RequireValid(static_cast<size_t>(token) < vocabulary, "the saved token ", token,
                 " is outside the vocabulary of ", vocabulary);
  }
  Sequence sequence = Sequence::Blank(std::move(model), std::move(tokens));
  ForEachPart(sequence, [&](std::span<std::byte> part) {
    std::ranges::copy(std::as_bytes(std::span(reader.ReadBytes(part.size()))), part.begin());
  });
  return sequence;
}

}  // namespace weft::models
