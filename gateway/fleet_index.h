// The briefs of stored jobs and the change points of their series, kept in memory. Both are keyed
// by revisions, which never change, so nothing here can be out of date.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "analysis/fleet/series.h"
#include "base/strings.h"
#include "proto/job_directory.h"

namespace purlin {

// Any thread may call it.
class FleetIndex {
 public:
  // Of those of `jobs` that are merged, in their order; it points into them. One whose summary is
  // damaged is left out with a warning.
  absl::StatusOr<std::vector<FleetJob>> Briefs(std::span<const pb::JobRecord> jobs,
                                               JobDirectory& directory,
                                               std::vector<std::string>& warnings);

  std::shared_ptr<const std::vector<Regression>> RegressionsOf(const Series& series);

  // Reads what has arrived, so that no query has to, and forgets what has gone. `directory` must
  // show every team.
  absl::Status Refresh(JobDirectory& directory, const std::atomic<bool>& stop);

 private:
  NamePool names_;
  std::mutex mutex_;                                // guards all below
  StringMap<std::shared_ptr<const Brief>> briefs_;  // by the revision's stem
  std::map<std::string, std::shared_ptr<const std::vector<Regression>>>
      regressions_;  // by the runs' digest
};

}  // namespace purlin
