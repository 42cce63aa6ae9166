#include "src/models/weights/memory_limit.h"

#include <sys/resource.h>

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

// The number after a name at the start of a line.
std::optional<size_t> FieldIn(const path& file, const std::string& wanted) {
  std::ifstream lines(file);
  for (std::string name; lines >> name;) {
    size_t number = 0;
    if (name == wanted && lines >> number) return number;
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

size_t RoomUnderLimit(decltype(RLIMIT_AS) resource, const path& status, const std::string& usage) {
  rlimit limit = {};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return SIZE_MAX;
  return limit.rlim_cur - std::min(limit.rlim_cur, FieldIn(status, usage).value_or(0) * 1024);
}

}  // namespace

void RequireMemory(size_t bytes, const path& root) {
  const path status = root / "proc/self/status";
  size_t room =
      std::min({RoomInMachine(root / "proc/meminfo"), RoomUnderLimit(RLIMIT_AS, status, "VmSize:"),
                RoomUnderLimit(RLIMIT_DATA, status, "VmData:")});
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
