#include "shard/keep_member.h"

#include <algorithm>
#include <vector>

#include "base/strings.h"

namespace purlin {

absl::StatusOr<size_t> FindMember(const std::string& name, std::span<const std::string> members) {
  const auto found = std::ranges::find(members, name);
  if (found != members.end()) return found - members.begin();
  if (members.size() == 1 && members.front().empty())
    return NotFound("--member '%s' is for a bundle, but the source is a single job", name);
  return NotFound("the bundle has no job '%s'; it has %s", name, ListSome(members, 10));
}

absl::Status KeepMember(const std::string& name, Workload& workload) {
  std::vector<std::string> names(workload.jobs.size());
  std::ranges::transform(workload.jobs, names.begin(), &JobShards::name);
  ASSIGN_OR_RETURN(const size_t position, FindMember(name, names));
  JobShards job = std::move(workload.jobs[position]);
  job.weight = 1;
  workload.jobs = {std::move(job)};
  return absl::OkStatus();
}

}  // namespace purlin
