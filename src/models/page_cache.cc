#include "src/models/page_cache.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace weft::models {
namespace {

// A window keeps this many earlier positions too, so that a short rewind recomputes nothing.
constexpr size_t kRewindSlack = kPagePositions;

}  // namespace

PageCache PageCache::Fork() const {
  PageCache fork(*table_);
  fork.pages_ = pages_;
  fork.first_ = first_;
  return fork;
}

std::span<std::byte> PageCache::Page(size_t index) const {
  if (index < first_ || index >= pages_.size()) return {};
  return {pages_[index]->data(), table_->page_bytes};
}

size_t PageCache::FirstPageSeenFrom(size_t position) const {
  const size_t window = table_->window;
  return window == 0 || position < window ? 0 : (position + 1 - window) / kPagePositions;
}

void PageCache::Reserve(size_t length, size_t end, size_t chunk) {
  if (end == length) return;
  if (length % kPagePositions != 0 && pages_.back().use_count() > 1) {
    SharedPage copy = NewPage();
    std::copy_n(pages_.back()->data(), table_->page_bytes, copy->data());
    pages_.back() = std::move(copy);
  }
  size_t needed = PagesFor(end) - pages_.size();
  if (needed == 0) return;
  if (table_->window != 0) {
    // Pages come back as they leave the window, unless another sequence holds them.
    const size_t most_held = PagesFor(std::min(table_->window, end) - 1 + kRewindSlack + chunk) + 1;
    const size_t own =
        std::ranges::count(std::span(pages_).subspan(first_), 1, &SharedPage::use_count);
    needed = std::min(needed, most_held - std::min(most_held, own));
  }
  pages_.reserve(std::bit_ceil(PagesFor(end)));
  spares_.reserve(std::bit_ceil(pages_.size() - first_ + std::max(needed, spares_.size())));
  while (spares_.size() < needed) spares_.push_back(NewPage());
}

void PageCache::Extend(size_t end) {
  while (pages_.size() < PagesFor(end)) {
    pages_.push_back(std::move(spares_.back()));
    spares_.pop_back();
    // Attention never sees the unused part of a page, but a saved sequence would show it.
    if (pages_.size() * kPagePositions > end)
      std::ranges::fill(Page(pages_.size() - 1), std::byte{});
  }
}

void PageCache::Slide(size_t length) {
  const size_t first_kept = FirstPageSeenFrom(length - std::min(length, kRewindSlack));
  for (; first_ < first_kept; ++first_) SetAside(std::move(pages_[first_]));
}

void PageCache::Truncate(size_t length) {
  for (; pages_.size() > PagesFor(length); pages_.pop_back()) SetAside(std::move(pages_.back()));
  first_ = std::min(first_, pages_.size());
}

void PageCache::AllocateFor(size_t length) {
  first_ = FirstPageSeenFrom(length);
  pages_.resize(first_);
  while (pages_.size() < PagesFor(length)) pages_.push_back(NewPage());
}

void PageCache::SetAside(SharedPage page) {
  if (page.use_count() == 1 && spares_.size() < spares_.capacity()) {
    spares_.push_back(std::move(page));
  }
}

}  // namespace weft::models
