// Linux grants memory that it does not have, and kills the process that then touches it.
#pragma once

#include <cstddef>
#include <filesystem>

namespace weft::models {

// Fails unless the machine, and this process's cgroups and resource limits, have room for weights
// of this size. The page cache counts as room. `root` is the directory that holds proc and sys.
void RequireMemory(size_t bytes, const std::filesystem::path& root = "/");

}  // namespace weft::models
