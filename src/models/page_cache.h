// One sequence's keys and values, for the layers of one page table.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "src/base/arithmetic.h"
#include "src/base/memory.h"
#include "src/models/graph/graph.h"

namespace weft::models {

constexpr size_t kPagePositions = WEFT_PAGE_POSITIONS;

constexpr size_t PagesFor(size_t length) { return DivideRoundUp(length, kPagePositions); }

// Lengths count the sequence's tokens. Only the functions that say so allocate.
class PageCache {
 public:
  explicit PageCache(const PageTable& table) : table_(&table) {}

  // Allocates, but shares the pages: whichever cache next writes to one takes a copy.
  PageCache Fork() const;

  // Empty for a page that is not held.
  std::span<std::byte> Page(size_t index) const;
  // The earliest page that a token at `position` attends to.
  size_t FirstPageSeenFrom(size_t position) const;
  bool CanContinueFrom(size_t length) const { return FirstPageSeenFrom(length) >= first_; }

  // Allocates all that it takes to go from `length` to `end` in chunks of at most `chunk` tokens.
  void Reserve(size_t length, size_t end, size_t chunk);
  // Adds the pages up to `end`, which Reserve has provided for.
  void Extend(size_t end);
  // Sets aside the pages that have left the window.
  void Slide(size_t length);
  // Sets aside the pages after `length`, from which the cache must be able to continue, or 0.
  void Truncate(size_t length);

  // Allocates, for an empty cache, the pages that continuing from `length` needs.
  void AllocateFor(size_t length);

 private:
  using SharedPage = std::shared_ptr<Buffer>;

  SharedPage NewPage() const { return MakeShared<Buffer>(table_->page_bytes); }
  void SetAside(SharedPage page);

  const PageTable* table_;
  Vector<SharedPage> pages_;  // By position; null before `first_`.
  size_t first_ = 0;
  Vector<SharedPage> spares_;  // Never shared.
};

}  // namespace weft::models
