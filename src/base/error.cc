#include "src/base/error.h"

#include <array>
#include <charconv>

namespace weft {

void AppendText(std::string& text, double number) {
  constexpr int kDigits = 7;
  std::array<char, 32> digits{};
  text.append(
      digits.data(),
      std::to_chars(digits.begin(), digits.end(), number, std::chars_format::general, kDigits).ptr);
}

}  // namespace weft
