// How many threads this process can keep busy.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace weft {

// The tightest CPU quota of this process's cgroup (v1 or v2) and its ancestors, in whole cores and
// at least 1. `root` is the directory that holds proc and sys.
std::optional<size_t> CgroupCoreLimit(const std::filesystem::path& root);

}  // namespace weft
