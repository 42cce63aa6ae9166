#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

// Joins tokens' bytes into text that never ends in the middle of a UTF-8 character, and that ends
// before the first stop string. Bytes that can begin no character pass through unchanged. A result
// is valid until the next call.
class StreamDecoder {
 public:
  // Starts a new search, and keeps what is held back. Fails on an empty string.
  void SetStopStrings(std::vector<std::string> stop_strings);

  // Returns the text that `bytes` completes. Text that may begin a stop string is held back.
  std::string_view Push(std::string_view bytes);

  // Whether the last Push completed a stop string. That string and what followed it are dropped.
  bool stopped() const { return stopped_; }

  // Push for the last token of a text, whose `bytes` may be empty: only half a character stays.
  std::string_view Finish(std::string_view bytes = {});

 private:
  std::string_view Take(std::string_view bytes, bool is_last);

  std::vector<std::string> stop_strings_;
  std::string text_;
  size_t emitted_ = 0;  // The length of the last result, with which `text_` starts.
  bool stopped_ = false;
};

}  // namespace weft
