// The index entries of stored jobs and the regressions of their series, kept in memory. Both are
// keyed by revisions, which never change, so nothing here can be out of date.
//
// The entries are also saved beside the jobs' files, in a file for each day on which jobs were
// created. A server that starts reads those, and the summaries of only the jobs that they lack.
// Only the newest and the oldest day change much, so little has to be saved again.
#pragma once

#include <atomic>
#include <chrono>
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

class JobFiles;

class FleetIndex : public JobIndex {
 public:
  // `build` differs between any two builds whose entries could. Entries must not outlive the index.
  FleetIndex(JobFiles& files, std::string build) : files_(files), build_(std::move(build)) {}

  absl::StatusOr<std::vector<FleetJob>> EntriesOf(std::span<const pb::JobRecord> jobs,
                                                  JobDirectory& directory,
                                                  std::vector<std::string>& warnings) override;
  std::vector<SeriesRegression> RegressionsOf(const Series& series) override;

  // Reads what has arrived, so that no query has to, forgets what has gone, and saves what has
  // changed. `directory` must show every team. One thread calls it.
  absl::Status Refresh(JobDirectory& directory, const std::atomic<bool>& stop);

  struct Counts {
    size_t jobs = 0;
    size_t names = 0;  // of kernels and hosts
    int64_t summaries_read = 0;
  };
  Counts counts() const;

 private:
  struct Indexed {
    std::shared_ptr<const JobIndexEntry> entry;
    bool lasting = true;  // false if its summary may yet be mended
  };
  struct Judged {
    std::vector<SeriesRegression> regressions;
    std::vector<std::shared_ptr<const JobIndexEntry>> runs;  // which hold the names of those
  };

  // Gives the jobs that lack an entry theirs, and returns the positions of those that have none.
  std::vector<size_t> FillIn(std::span<FleetJob> jobs) const;
  absl::Status LoadDays(const std::vector<int64_t>& days);
  absl::Status ReadEntry(FleetJob& job, JobDirectory& directory);
  void KeepOnly(std::span<const pb::JobRecord> records, std::span<const FleetJob> jobs);
  absl::Status SaveDays(std::span<const FleetJob> jobs, const std::atomic<bool>& stop);

  JobFiles& files_;
  const std::string build_;
  NamePool names_;
  std::atomic<int64_t> summaries_read_ = 0;
  std::chrono::steady_clock::time_point next_save_;

  mutable std::mutex mutex_;                   // guards the three maps below
  StringMap<Indexed> entries_;                 // by the revision's stem
  std::map<std::string, Judged> regressions_;  // by a digest of the series' runs
  // The days whose files have been read or written, each with a checksum of the stems in it.
  std::map<int64_t, uint64_t> saved_days_;
};

}  // namespace purlin
