// The jobs that have a kernel, a cause, a host or a GPU, and what that costs each of them.
//
//   for (const FoundJob& found : SearchJobs(jobs, {.cause = StepCause::kInput})) ...
//   // job->record->name() = "vision-12", lost_percent = 9.4, lost_hours = 94
//
// The hours are those of gpu_hours.h and lost_hours.h, so a group's jobs add up to its figure
// there.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/fleet/series.h"

namespace purlin {

// A job must fit all that is set, and one kernel of it must fit the first three.
struct JobSearch {
  std::optional<std::string> kernel_pattern;  // part of a name, a glob or a regular expression
  std::optional<std::string> kernel_name;     // in full
  std::optional<std::string> family;
  std::optional<StepCause> cause;
  std::optional<std::string> host;
  std::optional<std::string> gpu;

  bool has_kernels() const { return kernel_pattern || kernel_name || family; }
  bool empty() const { return !has_kernels() && !cause && !host && !gpu; }
};

struct FoundJob {
  const FleetJob* job = nullptr;
  // Of the kernels that fit: the longest, and the time of them all.
  const std::string* kernel = nullptr;
  double kernel_hours = kNullDouble;
  double kernel_percent = kNullDouble;  // of the time of all the job's kernels
  // To the cause.
  double lost_hours = kNullDouble;
  double lost_percent = kNullDouble;
};

// In the order of `jobs`, into which it points.
std::vector<FoundJob> SearchJobs(std::span<const FleetJob> jobs, const JobSearch& search);

}  // namespace purlin
