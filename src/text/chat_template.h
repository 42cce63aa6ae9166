// Learns what it can from a model's Jinja template by reading it. Nothing is executed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "src/text/chat_format.h"

namespace weft {

class ChatTemplate {
 public:
  // Any text will do: a damaged template merely shows less.
  explicit ChatTemplate(std::string_view source);

  bool ShowsSignsOf(const ChatFormat& format) const;

  // The message that the template supplies where a conversation has no system message, or empty.
  // `today` is the value of the variable of that name.
  std::string FindDefaultSystem(const ChatFormat& format, std::string_view today) const;

 private:
  struct Part {
    std::string text;
    bool is_literal;  // A string, or text outside the tags. Otherwise a name or one symbol.
  };

  void ReadCode(std::string_view& source, std::string_view closer);
  std::string EvaluateSum(size_t first, std::string_view today) const;
  bool HasCode(size_t index, std::string_view code) const;

  std::vector<Part> parts_;
};

}  // namespace weft
