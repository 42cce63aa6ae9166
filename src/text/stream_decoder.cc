#include "src/text/stream_decoder.h"

#include <algorithm>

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

}  // namespace

std::string_view StreamDecoder::Push(std::string_view bytes) {
  text_.erase(0, emitted_);
  text_ += bytes;
  emitted_ = text_.size() - UnfinishedSize(text_);
  return {text_.data(), emitted_};
}

}  // namespace weft
