// Jobs that should be alike, in order of time, and what regressed in them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/fleet/brief.h"
#include "proto/records.pb.h"

namespace purlin {

inline constexpr const char* kSeriesLabel = "series";

struct FleetJob {
  const pb::JobRecord* record = nullptr;
  std::shared_ptr<const Brief> brief;
  // Set in a series, if the run lacks ranks or records. It is then listed, but never judged.
  bool incomplete = false;

  // Its allocation, or else what was recorded.
  double hours() const {
    return record->settings().gpu_hours() > 0 ? record->settings().gpu_hours()
                                              : brief->observed_hours;
  }
};

struct Series {
  std::string team;
  std::string name;
  std::vector<FleetJob> runs;
  // The runs before this one came before the last accepted change, and no longer count.
  size_t first_current = 0;
};

// By team and name. Jobs without the label or without timings are in none. `jobs` point into
// `records`, where an acceptance counts even if its job is in no series.
std::vector<Series> SeriesOf(std::span<const pb::JobRecord> records,
                             std::span<const FleetJob> jobs);

struct Regression {
  size_t first = 0;                     // positions in the series: the first slow run,
  size_t before = 0;                    // and the comparable one before it
  const std::string* kernel = nullptr;  // null if no kernel accounts for it
  std::string_view cause;
  double percent = 0;      // of the kernel's time per launch, or else of the job's time
  double job_percent = 0;  // what it adds to the job's time
  double added_ns = 0;     // the same, in the units of Brief::times
  // Set instead for windows without steps, whose units differ: its share of a slow run's time.
  std::optional<double> share;
  int64_t slow_runs = 0;
  bool with_most_kernels = false;
};

// Those that still stand, by run and then by size.
std::vector<Regression> FindRegressions(const Series& series);

// "rocm: 7.0 → 7.1", those that change least often in the series first.
std::vector<std::string> ChangedLabels(const Series& series, const Regression& regression);
double HoursLost(const Series& series, const Regression& regression);

}  // namespace purlin
