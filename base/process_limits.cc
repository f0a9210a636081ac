#include "base/process_limits.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <string_view>
#include <vector>

#include "base/strings.h"

namespace purlin {
namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

// Version 2 keeps "QUOTA PERIOD" in one file, and version 1 in two. No quota is "max" or -1.
double CoresOfGroup(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (std::ifstream both(folder + "/cpu.max"); both) {
    both >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kNoLimit;
}

double BytesOfGroup(const std::string& folder) {
  for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
    if (double bytes = 0; std::ifstream(folder + file) >> bytes) return bytes;
  }
  return kNoLimit;
}

double TightestLimit(const std::string& root, std::string_view controller,
                     double (*limit_of_group)(const std::string& folder)) {
  double limit = kNoLimit;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:PATH. Version 2 names no controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const std::vector<std::string_view> names = Split(controllers, ',');
    if (!controllers.empty() && std::ranges::find(names, controller) == names.end()) continue;
    const std::string mount =
        StrCat(root, "/sys/fs/cgroup/", controllers.empty() ? std::string_view() : controller);
    // A container may see its own group at the top of the mount, whatever its path says.
    limit = std::min(limit, limit_of_group(mount));
    for (; path.size() > 1 && path.starts_with('/'); path.resize(path.rfind('/'))) {
      limit = std::min(limit, limit_of_group(mount + path));
    }
  }
  return limit;
}

}  // namespace

std::optional<int> CpuQuota(const std::string& root) {
  const double cores = TightestLimit(root, "cpu", CoresOfGroup);
  if (cores > std::numeric_limits<int>::max()) return std::nullopt;
  return static_cast<int>(std::ceil(cores));
}

uint64_t MemoryLimit(const std::string& root) {
  double bytes = std::min(static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
                          TightestLimit(root, "memory", BytesOfGroup));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) {
      bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
    }
  }
  return static_cast<uint64_t>(bytes);
}

int64_t ResidentBytes() {
  int64_t size = 0;
  int64_t resident = 0;
  int64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

}  // namespace purlin
