// How many threads this process can keep busy.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace weft {

// The folders of this process's cgroup (v1 or v2) and its ancestors. `root` is the directory that
// holds proc and sys.
std::vector<std::filesystem::path> CgroupsOf(std::string_view controller,
                                             const std::filesystem::path& root);

// Their tightest CPU quota, in whole cores and at least 1.
std::optional<size_t> CgroupCoreLimit(const std::filesystem::path& root);

}  // namespace weft
