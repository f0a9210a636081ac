// Where the GPU hours of many jobs go.
//
//   const FleetGpuHours fleet = CountGpuHours(jobs, {.by = "family"});
//   // total.hours = 1200, groups[0] = {.name = "GEMM", .hours = 540, .percent = 52}
//
// A recording is often a small sample of its job. If the job's allocation is known, all its times
// are scaled up to that. A kernel or a family holds kernel time, and any other group holds whole
// jobs, with their idle time.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/fleet/series.h"

namespace purlin {

struct GpuHoursOptions {
  // "kernel", "family", "team", "gpu", "job", or a label's name, which may follow "label:".
  std::string by = "kernel";
  // kRecoverable goes by the larger of a group's recoverable and lost hours.
  enum class Order { kHours, kRecoverable };
  Order order = Order::kHours;
};

struct GpuHoursGroup {
  std::string name;  // empty for the jobs that lack the label
  std::string team;  // of a job or a series, whose names are a team's own; else empty
  double hours = 0;
  double percent = 0;                      // of all groups' hours
  double observed_hours = 0;               // before scaling
  double roofline_hours = 0;               // in kernels that have the counters for a roofline
  double recoverable_hours = kNullDouble;  // if those ran at their roofline
  int64_t jobs = 0;
  double diagnosed_hours = 0;  // in jobs that have a diagnosis
  // What those would save with all causes removed (lost_hours.h). For a kernel or a family, what
  // they would save if it ran at its known rate.
  double lost_hours = kNullDouble;
};

struct FleetGpuHours {
  GpuHoursGroup total;
  double kernel_hours = 0;
  std::vector<GpuHoursGroup> groups;  // in the options' order, the largest first

  // Counts of the jobs that make the figures less than whole. An unscaled job has no allocation.
  int64_t untimed_jobs = 0;
  int64_t unscaled_windows = 0;
  int64_t unscaled_lacking_ranks = 0;
  int64_t scaled_lacking_ranks = 0;
  int64_t lacking_records = 0;
};

// `by` is as in the options, but neither "kernel" nor "family".
std::string GroupOfJob(const FleetJob& job, const std::string& by);

FleetGpuHours CountGpuHours(std::span<const FleetJob> jobs, const GpuHoursOptions& options);

}  // namespace purlin
