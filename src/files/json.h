// Reads JSON that comes from strangers.
#pragma once

#include <exception>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace weft {

// Fails with weft_status_file_invalid on a syntax error or beyond the bounds in file_limits.h.
nlohmann::json ParseJson(std::string_view text);

// Reports a syntax error that nlohmann-json has found.
[[noreturn]] void FailWithJsonError(const std::exception& error);

// Accepts a byte-order mark and any line ends. Failures start with the path.
nlohmann::json ReadJsonFile(const std::string& path);

}  // namespace weft
