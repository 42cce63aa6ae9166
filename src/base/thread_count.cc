#include "src/base/thread_count.h"

#include <cpuinfo.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <set>
#include <string>
#include <thread>

#include "src/base/error.h"

namespace weft {
namespace {

using std::filesystem::path;

// No quota is "max" in version 2, which does not parse, and -1 in version 1.
std::optional<size_t> QuotaOf(const path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::max<int64_t>(quota / period, 1);
}

size_t AllowedPhysicalCores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    return std::thread::hardware_concurrency();
  }
  // cpuinfo prints if it cannot read these files, and its getters abort after any failure.
  const auto readable = [](const char* file) { return access(file, R_OK) == 0; };
  if (!readable("/proc/cpuinfo") || !readable("/sys/devices/system/cpu/possible") ||
      !readable("/sys/devices/system/cpu/present") || !cpuinfo_initialize()) {
    return CPU_COUNT(&allowed);
  }
  std::set<const cpuinfo_core*> cores;
  for (uint32_t i = 0; i < cpuinfo_get_processors_count(); ++i) {
    const cpuinfo_processor& processor = *cpuinfo_get_processor(i);
    if (CPU_ISSET(processor.linux_id, &allowed)) cores.insert(processor.core);
  }
  // CPUs that a container's /proc/cpuinfo leaves out or renumbers all count as one core.
  constexpr size_t kMaxThreadsPerCore = 2;
  return std::max(cores.size(), CPU_COUNT(&allowed) / kMaxThreadsPerCore);
}

}  // namespace

std::vector<path> CgroupsOf(std::string_view controller, const path& root) {
  std::vector<path> groups;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;  // Empty in version 2.
  std::string name;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, name)) {
    const bool listed =
        Concat(",", controllers, ",").find(Concat(",", controller, ",")) != std::string::npos;
    if (!controllers.empty() && !listed) continue;
    const path mount = root / "sys/fs/cgroup" / (listed ? controller : "");
    for (path group = path(name).relative_path();; group = group.parent_path()) {
      groups.push_back(mount / group);
      if (group.empty()) break;
    }
  }
  return groups;
}

std::optional<size_t> CgroupCoreLimit(const path& root) {
  std::optional<size_t> limit;
  for (const path& group : CgroupsOf("cpu", root)) {
    if (const auto quota = QuotaOf(group)) limit = std::min(limit.value_or(*quota), *quota);
  }
  return limit;
}

}  // namespace weft

size_t weft_get_default_thread_count() {
  size_t count = 1;
  weft::Guard([&] {
    const size_t cores = std::max<size_t>(weft::AllowedPhysicalCores(), 1);
    count = std::min(cores, weft::CgroupCoreLimit("/").value_or(cores));
  });
  return count;
}
