// Reads JSON that comes from strangers.
#pragma once

#include <cstddef>
#include <exception>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace weft {

struct JsonOutline {
  size_t values = 0;
  size_t members = 0;  // Of the outermost object, with any that repeat a key.
};

// A quick pass that allocates nothing. Fails if the text nests too deeply, or has a string or a
// stretch between strings that is too long: the parser would make several copies of that.
JsonOutline OutlineJson(std::string_view text);

// Fails with weft_status_file_invalid on a syntax error or beyond the bounds in file_limits.h.
nlohmann::json ParseJson(std::string_view text);

// Reports a syntax error that nlohmann-json has found.
[[noreturn]] void FailWithJsonError(const std::exception& error);

// Accepts a byte-order mark and any line ends. Failures start with the path.
nlohmann::json ReadJsonFile(const std::string& path);

}  // namespace weft
