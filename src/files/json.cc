#include "src/files/json.h"

#include <nlohmann/json.hpp>

#include "src/files/file_error.h"
#include "src/files/file_limits.h"
#include "src/files/mapped_file.h"
#include "src/files/printable.h"

namespace weft {
namespace {

// Runs before the parser, whose tree is many times larger than the text. (The parser's own
// callback takes quadratic time.)
void CheckLimits(std::string_view text) {
  RequireAtMost(text.size(), kMaxMetadataBytes, "the size of the JSON text");
  size_t depth = 0;
  size_t values = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      RequireAtMost(++depth, kMaxJsonDepth, "the JSON nesting depth");
      ++values;
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    } else if (c == ',') {
      ++values;
    }
  }
  RequireAtMost(values, kMaxMetadataValues, "the number of JSON values");
}

}  // namespace

void FailWithJsonError(const std::exception& error) {
  const std::string_view message = error.what();  // Starts with a tag in brackets.
  Fail(weft_status_file_invalid, "invalid JSON: ", Abridged(message.substr(message.find(' ') + 1)));
}

nlohmann::json ParseJson(std::string_view text) {
  CheckLimits(text);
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
