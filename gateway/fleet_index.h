// The index entries of stored jobs and the regressions of their series, kept in memory. Both are
// keyed by revisions, which never change, so nothing here can be out of date.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "analysis/fleet/regressions.h"
#include "base/strings.h"
#include "commands/query_context.h"

namespace purlin {

class FleetIndex : public JobIndex {
 public:
  absl::StatusOr<std::vector<FleetJob>> EntriesOf(std::span<const pb::JobRecord> jobs,
                                                  JobDirectory& directory,
                                                  std::vector<std::string>& warnings) override;
  std::vector<SeriesRegression> RegressionsOf(const Series& series) override;

  // Reads what has arrived, so that no query has to, and forgets what has gone. `directory` must
  // show every team.
  absl::Status Refresh(JobDirectory& directory, const std::atomic<bool>& stop);

 private:
  NamePool names_;

  std::mutex mutex_;                                         // guards the two maps below
  StringMap<std::shared_ptr<const JobIndexEntry>> entries_;  // by the revision's stem
  std::map<std::string, std::vector<SeriesRegression>>
      regressions_;  // by a digest of the series' runs
};

}  // namespace purlin
