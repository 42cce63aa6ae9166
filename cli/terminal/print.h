// Prints text that may come from a model's file or a server, and so must not steer the terminal.
#pragma once

#include <string_view>

namespace weft {

// Tells, on standard error, of something that is no failure.
void Note(std::string_view message);

// To standard output. A pipe or a file gets every byte. A terminal gets line ends and tabs, no
// carriage returns, and other control characters as \xHH.
void PrintGenerated(std::string_view text);

}  // namespace weft
