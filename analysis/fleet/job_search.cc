#include "analysis/fleet/job_search.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "analysis/choice/kernel_choice.h"
#include "analysis/fleet/gpu_hours.h"
#include "base/strings.h"
#include "gpu/kernel_classes.h"

namespace purlin {
namespace {

using IndexedNames = absl::flat_hash_set<const std::string*>;

// Each name is judged once, however many jobs have it.
IndexedNames KernelsThatFit(std::span<const FleetJob> jobs, const JobSearch& search) {
  IndexedNames names;
  for (const FleetJob& job : jobs) {
    for (const IndexedKernel& kernel : job.entry->kernels) names.insert(kernel.name);
  }
  absl::erase_if(names, [&](const std::string* name) {
    return (search.kernel_name && *name != *search.kernel_name) ||
           (search.family && !EqualsIgnoringCase(ClassOfKernel(*name), *search.family));
  });
  if (!search.kernel_pattern) return names;
  // As with analyze --kernel, the strictest reading that finds a kernel counts. That of a whole
  // name is passed over, or one job's "gemm" would hide all the jobs that ran "gemm_v2".
  IndexedNames matches;
  const auto readings = ReadingsOfKernelPattern(*search.kernel_pattern);
  for (const auto& reading : std::span(readings).subspan(1)) {
    for (const std::string* name : names) {
      if (reading(*name)) matches.insert(name);
    }
    if (!matches.empty()) break;
  }
  return matches;
}

void MeasureKernels(const IndexedNames& wanted, FoundJob& found) {
  const JobIndexEntry& entry = *found.job->entry;
  double all = 0;
  double hours = 0;
  double longest = -1;
  for (const IndexedKernel& kernel : entry.kernels) {
    all += kernel.hours;
    if (!wanted.contains(kernel.name)) continue;
    hours += kernel.hours;
    if (kernel.hours <= longest) continue;
    longest = kernel.hours;
    found.kernel = kernel.name;
  }
  if (entry.observed_hours <= 0) return;
  found.kernel_hours = hours * found.job->hours() / entry.observed_hours;
  found.kernel_percent = 100 * hours / all;
}

bool RanOnHost(const JobIndexEntry& entry, const std::string& host) {
  const auto is_host = [&](const std::string* name) { return *name == host; };
  return std::ranges::any_of(entry.hosts, is_host, &IndexedHost::name) ||
         std::ranges::any_of(entry.unjudged_hosts, is_host);
}

}  // namespace

std::vector<FoundJob> SearchJobs(std::span<const FleetJob> jobs, const JobSearch& search) {
  const IndexedNames kernels = search.has_kernels() ? KernelsThatFit(jobs, search) : IndexedNames();
  std::vector<FoundJob> all;
  for (const FleetJob& job : jobs) {
    const JobIndexEntry& entry = *job.entry;
    if (search.host && !RanOnHost(entry, *search.host)) continue;
    if (search.gpu && !EqualsIgnoringCase(GroupOfJob(job, "gpu"), *search.gpu)) continue;
    FoundJob found = {.job = &job};
    if (search.cause) {
      if (!entry.losses || entry.observed_hours <= 0) continue;
      const double share = entry.losses->by_cause[static_cast<size_t>(*search.cause)];
      if (share <= 0) continue;
      found.lost_hours = share * job.hours();
      found.lost_percent = 100 * share;
    }
    if (search.has_kernels()) {
      MeasureKernels(kernels, found);
      if (found.kernel == nullptr) continue;
    }
    all.push_back(found);
  }
  return all;
}

}  // namespace purlin
