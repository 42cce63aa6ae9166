#include "src/text/stream_decoder.h"

#include <algorithm>
#include <utility>

#include "src/base/error.h"
#include "src/text/unicode.h"

namespace weft {
namespace {

// The size of the suffix that more bytes could turn into a character.
size_t UnfinishedSize(std::string_view text) {
  for (size_t size = 1; size <= std::min<size_t>(text.size(), 3); ++size) {
    // Every first byte accepts the lowest continuation byte or the highest.
    for (const char continuation : {'\x80', '\xBF'}) {
      std::string completed(text.substr(text.size() - size));
      if (CharacterSize(completed.append(3, continuation)) > size) return size;
    }
  }
  return 0;
}

// The size of the longest suffix of `text` that begins `stop`.
size_t BegunSize(std::string_view text, std::string_view stop) {
  size_t size = std::min(text.size(), stop.size());
  while (!text.ends_with(stop.substr(0, size))) --size;
  return size;
}

}  // namespace

void StreamDecoder::SetStopStrings(std::vector<std::string> stop_strings) {
  for (const std::string& stop : stop_strings) Require(!stop.empty(), "a stop string is empty");
  stop_strings_ = std::move(stop_strings);
  stopped_ = false;
}

std::string_view StreamDecoder::Push(std::string_view bytes) { return Take(bytes, false); }

std::string_view StreamDecoder::Finish(std::string_view bytes) { return Take(bytes, true); }

std::string_view StreamDecoder::Take(std::string_view bytes, bool is_last) {
  text_.erase(0, std::exchange(emitted_, 0));
  text_ += bytes;
  // The string that ends first wins, so the result does not depend on how tokens cut the text.
  std::pair<size_t, size_t> end_and_begin = {std::string::npos, std::string::npos};
  size_t held = 0;
  for (const std::string& stop : stop_strings_) {
    if (const size_t begin = text_.find(stop); begin != std::string::npos) {
      end_and_begin = std::min(end_and_begin, {begin + stop.size(), begin});
    } else if (!is_last) {
      held = std::max(held, BegunSize(text_, stop));
    }
  }
  stopped_ = end_and_begin.second != std::string::npos;
  emitted_ = stopped_ ? end_and_begin.second : text_.size() - held;
  emitted_ -= UnfinishedSize({text_.data(), emitted_});
  if (stopped_) text_.resize(emitted_);
  return {text_.data(), emitted_};
}

}  // namespace weft
