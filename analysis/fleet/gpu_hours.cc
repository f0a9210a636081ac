#include "analysis/fleet/gpu_hours.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/strings.h"
#include "gpu/kernel_classes.h"

namespace purlin {
namespace {

struct GroupTally {
  GpuHoursGroup group = {.recoverable_hours = 0, .lost_hours = 0};
  const FleetJob* last_job = nullptr;

  void AddTime(const FleetJob& job, double observed_hours, double scale) {
    group.hours += scale * observed_hours;
    group.observed_hours += observed_hours;
    if (job.entry->losses) group.diagnosed_hours += scale * observed_hours;
    group.jobs += std::exchange(last_job, &job) != &job ? 1 : 0;
  }
  void AddRoofline(const IndexedKernel& kernel, double scale) {
    if (std::isnan(kernel.recoverable_hours)) return;
    group.recoverable_hours += scale * kernel.recoverable_hours;
    group.roofline_hours += scale * kernel.hours;
  }
  GpuHoursGroup Finish(std::string name, double all_hours) {
    group.name = std::move(name);
    group.percent = 100 * group.hours / all_hours;
    if (group.roofline_hours <= 0) group.recoverable_hours = kNullDouble;
    if (group.diagnosed_hours <= 0) group.lost_hours = kNullDouble;
    return std::move(group);
  }
};

// A finding may cover several kernels of one operator. It goes to the first, up to that one's time.
double LostHoursOfKernel(const FleetJob& job, const IndexedKernel& kernel, double scale) {
  if (!job.entry->losses) return 0;
  double share = 0;
  for (const auto& [name, part] : job.entry->losses->by_kernel)
    share += name == kernel.name ? part : 0;
  return std::min(share * job.hours(), scale * kernel.hours);
}

}  // namespace

std::string GroupOfJob(const FleetJob& job, const std::string& by) {
  if (by == "team") return job.record->team();
  if (by == "job") return job.record->name();
  if (by == "gpu" && !job.entry->conditions.gpu.empty()) return job.entry->conditions.gpu;
  const std::string label = by.starts_with("label:") ? by.substr(6) : by;
  return FindProperty(job.record->settings().labels(), label).value_or("");
}

FleetGpuHours CountGpuHours(std::span<const FleetJob> jobs, const GpuHoursOptions& options) {
  const bool by_kernels = options.by == "kernel" || options.by == "family";
  const bool of_teams = options.by == "job" || options.by == kSeriesLabel ||
                        options.by == StrCat("label:", kSeriesLabel);
  std::map<std::pair<std::string, std::string>, GroupTally> tallies;  // by name and team
  const auto tally_of_job = [&](const FleetJob& job) {
    std::string name = GroupOfJob(job, options.by);
    std::string team = of_teams && !name.empty() ? job.record->team() : "";
    return &tallies[{std::move(name), std::move(team)}];
  };
  absl::flat_hash_map<const std::string*, GroupTally*> by_kernel;
  const auto tally_of_kernel = [&](const std::string* name) -> GroupTally& {
    GroupTally*& tally = by_kernel[name];
    if (tally == nullptr)
      tally = &tallies[{options.by == "kernel" ? *name : std::string(ClassOfKernel(*name)), ""}];
    return *tally;
  };
  FleetGpuHours fleet;
  GroupTally total;
  for (const FleetJob& job : jobs) {
    const JobIndexEntry& entry = *job.entry;
    const bool scaled = job.record->settings().gpu_hours() > 0;
    if (entry.missing_ranks > 0)
      ++(scaled ? fleet.scaled_lacking_ranks : fleet.unscaled_lacking_ranks);
    if (entry.lost_records) ++fleet.lacking_records;
    if (entry.observed_hours <= 0) {
      ++fleet.untimed_jobs;
      continue;
    }
    if (entry.edges.windowed && !scaled) ++fleet.unscaled_windows;
    const double scale = job.hours() / entry.observed_hours;
    GroupTally* whole = by_kernels ? nullptr : tally_of_job(job);
    total.AddTime(job, entry.observed_hours, scale);
    if (whole != nullptr) whole->AddTime(job, entry.observed_hours, scale);
    const double lost = entry.losses ? entry.losses->joint * job.hours() : 0;
    total.group.lost_hours += lost;
    if (whole != nullptr) whole->group.lost_hours += lost;
    for (const IndexedKernel& kernel : entry.kernels) {
      GroupTally& tally = whole != nullptr ? *whole : tally_of_kernel(kernel.name);
      if (whole == nullptr) {
        tally.AddTime(job, kernel.hours, scale);
        tally.group.lost_hours += LostHoursOfKernel(job, kernel, scale);
      }
      tally.AddRoofline(kernel, scale);
      total.AddRoofline(kernel, scale);
      fleet.kernel_hours += scale * kernel.hours;
    }
  }
  fleet.total = total.Finish("", total.group.hours);
  for (auto& [key, tally] : tallies) {
    tally.group.team = key.second;
    fleet.groups.push_back(
        tally.Finish(key.first, by_kernels ? fleet.kernel_hours : fleet.total.hours));
  }
  std::ranges::stable_sort(fleet.groups, std::greater(), &GpuHoursGroup::hours);
  if (options.order == GpuHoursOptions::Order::kRecoverable) {
    // A group of which nothing is known comes last.
    std::ranges::stable_sort(fleet.groups, std::greater(), [](const GpuHoursGroup& group) {
      return std::fmax(std::fmax(group.recoverable_hours, group.lost_hours), -1);
    });
  }
  return fleet;
}

}  // namespace purlin
