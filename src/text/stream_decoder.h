#pragma once

#include <string>
#include <string_view>

namespace weft {

// Joins tokens' bytes into text that never ends in the middle of a UTF-8 character. Bytes that can
// begin no character pass through unchanged. A result is valid until the next call.
class StreamDecoder {
 public:
  // Returns the text that `bytes` completes.
  std::string_view Push(std::string_view bytes);

 private:
  std::string text_;
  size_t emitted_ = 0;  // The length of the last result, with which `text_` starts.
};

}  // namespace weft
