#include "base/cpu_quota.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <string_view>
#include <vector>

#include "base/strings.h"

namespace purlin {
namespace {

constexpr double kNoQuota = std::numeric_limits<double>::infinity();

// Version 2 keeps "QUOTA PERIOD" in one file, and version 1 in two. No quota is "max" or -1.
double QuotaOfGroup(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (std::ifstream both(folder + "/cpu.max"); both) {
    both >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kNoQuota;
}

// A container may see its own group at the top of the mount, whatever its path says. Going up from
// the path finds that too.
double QuotaAlongPath(const std::string& mount, std::string_view path) {
  double quota = QuotaOfGroup(mount);
  for (; path.size() > 1 && path.starts_with('/'); path = path.substr(0, path.rfind('/'))) {
    quota = std::min(quota, QuotaOfGroup(StrCat(mount, path)));
  }
  return quota;
}

}  // namespace

std::optional<int> CpuQuota(const std::string& root) {
  double quota = kNoQuota;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:PATH. Version 2 names no controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const std::vector<std::string_view> names = Split(controllers, ',');
    if (!controllers.empty() && std::ranges::find(names, "cpu") == names.end()) continue;
    const char* mount = controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    quota = std::min(quota, QuotaAlongPath(root + mount, path));
  }
  if (quota > std::numeric_limits<int>::max()) return std::nullopt;
  return static_cast<int>(std::ceil(quota));
}

}  // namespace purlin
