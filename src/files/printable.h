// Makes text from a file safe to show in a terminal.
#pragma once

#include <string>
#include <string_view>

namespace weft {

// `text` with control characters and invalid UTF-8 written as \xHH.
std::string Printable(std::string_view text);

// For messages: printable and cut short if long, without or with single quotes.
std::string Abridged(std::string_view text);
std::string Quoted(std::string_view text);

}  // namespace weft
