// Series: jobs that should be alike, in order of time.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/fleet/job_index_entry.h"
#include "proto/records.pb.h"

namespace purlin {

inline constexpr const char* kSeriesLabel = "series";

// Whether the runs before this job of a listing are no baseline for those after it.
bool StartsBaseline(const pb::JobRecord& job);

struct FleetJob {
  const pb::JobRecord* record = nullptr;
  std::shared_ptr<const JobIndexEntry> entry;
  // Set in a series, if the run lacks ranks or records. It is then listed, but never judged.
  bool incomplete = false;

  // Its allocation, or else what was recorded.
  double hours() const {
    return record->settings().gpu_hours() > 0 ? record->settings().gpu_hours()
                                              : entry->observed_hours;
  }
  bool is_of_last_week(int64_t now_micros) const {
    constexpr int64_t kWeekMicros = int64_t{7} * 86400 * 1'000'000;
    return record->settings().time() > now_micros - kWeekMicros;
  }
};

struct Series {
  std::string team;
  std::string name;
  std::vector<FleetJob> runs;
  // The runs before this one came before the last accepted change, and no longer count.
  size_t first_current = 0;
  std::vector<const pb::AcceptedRegression*> accepted_regressions;

  const JobIndexEntry& entry(size_t run) const { return *runs[run].entry; }
  int64_t time(size_t run) const { return runs[run].record->settings().time(); }
  std::optional<std::string> label(size_t run, const std::string& label_name) const {
    return FindProperty(runs[run].record->settings().labels(), label_name);
  }
};

// The last accepted job of each series, by team and name. It points into `records`.
using AcceptedJobs = std::map<std::pair<std::string, std::string>, const pb::JobRecord*>;
AcceptedJobs LastAcceptedJobs(std::span<const pb::JobRecord> records);

// By team and name. Jobs without the label or without timings are in none. `jobs` point into
// `records`, where an acceptance counts even if its job is in no series.
std::vector<Series> SeriesOf(std::span<const pb::JobRecord> records,
                             std::span<const FleetJob> jobs);

}  // namespace purlin
