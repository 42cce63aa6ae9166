// Cuts text into the words that merges stay within.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace weft {

class Splitter {
 public:
  // Each pattern cuts the words of the one before it, at both ends of every match. Patterns are
  // written for Oniguruma; syntax that PCRE2 reads differently is refused.
  explicit Splitter(const std::vector<std::string>& patterns);

  // The words cover `text`. A run of bytes that are not UTF-8 is a word. Fails if a pattern
  // would take more than linear time.
  std::vector<std::string_view> Split(std::string_view text) const;

 private:
  std::vector<std::shared_ptr<const pcre2_real_code_8>> patterns_;
};

}  // namespace weft
