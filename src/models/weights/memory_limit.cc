#include "src/models/weights/memory_limit.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "src/base/error.h"
#include "src/base/thread_count.h"

namespace weft::models {
namespace {

using std::filesystem::path;

// No limit is "max", which does not parse.
std::optional<size_t> NumberIn(const path& file) {
  size_t number = 0;
  return std::ifstream(file) >> number ? std::optional(number) : std::nullopt;
}

// From a file whose lines start with a name and a number.
std::optional<size_t> FieldIn(const path& file, const std::string& wanted) {
  std::ifstream lines(file);
  std::string name;
  size_t number = 0;
  while (lines >> name >> number) {
    if (name == wanted) return number;
    lines.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return std::nullopt;
}

size_t RoomInMachine(const path& meminfo) {
  const std::optional<size_t> available = FieldIn(meminfo, "MemAvailable:");
  return available ? (*available + FieldIn(meminfo, "SwapFree:").value_or(0)) * 1024 : SIZE_MAX;
}

size_t RoomInCgroup(const path& limit_file, const path& usage_file, const std::string& prefix) {
  const std::optional<size_t> limit = NumberIn(limit_file);
  if (!limit) return SIZE_MAX;
  const path statistics = limit_file.parent_path() / "memory.stat";
  const size_t cache = FieldIn(statistics, prefix + "active_file").value_or(0) +
                       FieldIn(statistics, prefix + "inactive_file").value_or(0);
  const size_t usage = NumberIn(usage_file).value_or(0);
  return *limit - std::min(*limit, usage - std::min(usage, cache));
}

}  // namespace

void RequireMemory(size_t bytes, const path& root) {
  size_t room = RoomInMachine(root / "proc/meminfo");
  for (const path& group : CgroupsOf("memory", root)) {
    room = std::min(
        {room, RoomInCgroup(group / "memory.max", group / "memory.current", ""),
         RoomInCgroup(group / "memory.limit_in_bytes", group / "memory.usage_in_bytes", "total_")});
  }
  if (bytes <= room) return;
  Fail(weft_status_out_of_memory, "the weights need ", ((bytes - 1) >> 20) + 1,
       " MiB of memory, but only ", room >> 20, " MiB are available");
}

}  // namespace weft::models
