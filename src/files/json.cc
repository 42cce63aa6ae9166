#include "src/files/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "src/files/file_error.h"
#include "src/files/file_limits.h"
#include "src/files/mapped_file.h"
#include "src/files/printable.h"

namespace weft {

JsonOutline OutlineJson(std::string_view text) {
  JsonOutline outline;
  size_t depth = 0;
  size_t last_quote = 0;
  const auto end_stretch = [&](size_t end) {
    RequireAtMost(end - std::exchange(last_quote, end), kMaxStringBytes,
                  "the size of a JSON string, or of the text between two,");
  };
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == ' ') continue;
    if (c == '"') {
      end_stretch(i);
      for (++i; i < text.size() && text[i] != '"';) i += text[i] == '\\' ? 2 : 1;
      end_stretch(i);
    } else if (c == '[' || c == '{') {
      RequireAtMost(++depth, kMaxNesting, "the JSON nesting depth");
      ++outline.values;
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    } else if (c == ',') {
      ++outline.values;
    } else if (c == ':' && depth == 1) {
      ++outline.members;
    }
  }
  end_stretch(std::max(text.size(), last_quote));
  return outline;
}

void FailWithJsonError(const std::exception& error) {
  const std::string_view message = error.what();  // Starts with a tag in brackets.
  Fail(weft_status_file_invalid, "invalid JSON: ", Abridged(message.substr(message.find(' ') + 1)));
}

nlohmann::json ParseJson(std::string_view text) {
  RequireAtMost(text.size(), kMaxJsonBytes, "the size of the JSON text");
  // The tree is many times larger than the text. The parser's own callback takes quadratic time.
  RequireAtMost(OutlineJson(text).values, kMaxJsonValues, "the number of JSON values");
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    FailWithJsonError(error);
  }
}

nlohmann::json ReadJsonFile(const std::string& path) {
  const MappedFile file(path);
  return WithContext(
      [&] {
        RefuseKnownForeignFile(file.text());
        return ParseJson(file.text());
      },
      path);
}

}  // namespace weft
