// What a command may reach while it answers one caller.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "commands/worker_api.h"
#include "proto/job_directory.h"

namespace purlin {

struct FleetJob;
struct SeriesRegression;
struct Series;

// What a server keeps in memory about all its jobs, for the analyses of analysis/fleet. Any thread
// may call it.
class JobIndex {
 public:
  virtual ~JobIndex() = default;

  // For those of `jobs` that are merged, in their order. It points into them. A job whose summary
  // is damaged is left out with a warning.
  virtual absl::StatusOr<std::vector<FleetJob>> EntriesOf(std::span<const pb::JobRecord> jobs,
                                                          JobDirectory& directory,
                                                          std::vector<std::string>& warnings) = 0;
  // FindRegressions, with its answers remembered.
  virtual std::vector<SeriesRegression> RegressionsOf(const Series& series) = 0;
};

struct QueryContext {
  WorkerApi& worker;
  JobDirectory* jobs = nullptr;  // null if no source is stored and the command needs no server
  // Only a server has these. The second shows every team's jobs, which a report must not name.
  JobIndex* fleet = nullptr;
  JobDirectory* site_jobs = nullptr;
};

}  // namespace purlin
