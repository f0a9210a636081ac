// A stored job's shards, as the workload that analyses run on. The caller pins the
// job before it reads the record that it passes here.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "report/report.h"
#include "shard/workload.h"
#include "store/store.h"

namespace purlin {

// Whether sending them again would gain nothing. Reads every byte of them.
bool ShardsAreIntact(const Store& store, const pb::JobRecord& job,
                     std::span<const pb::ShardRecord> shards);

// Lives as long as the workload that was made with it, and anything made from that.
struct ShardAccess {
  struct Job {
    const JobFiles* folder;
    std::string team;
    std::string id;
    std::deque<std::string> files;
  };
  std::vector<JobFiles::Pin> pins;
  std::deque<Job> jobs;
  std::shared_ptr<Progress> progress;  // the workload's, which may outlive its query
  std::atomic<bool> failed = false;    // one of their files could not be opened
  std::atomic<bool> opened = false;    // some file was

  // Unavailable if the store was away for any read. A result is then worth nothing, even if its
  // analysis went on without that part.
  absl::Status Outage() const;
  void NoteRead(const absl::Status& status);

 private:
  mutable std::mutex mutex_;  // guards `outage_`
  absl::Status outage_;
};

// Reads every byte of the shards, and records those that are damaged.
bool AnyIsDamaged(const Store& store, const ShardAccess& access);
// The manifest of the job's revision. It records damage likewise.
absl::StatusOr<Manifest> ReadCheckedManifest(const Store& store, const pb::JobRecord& job);

// Analyses go on without a shard that is missing or damaged. Such a result must not be kept, since
// the file may be mended.
bool MetDamage(const Store& store, const ShardAccess& access, const Report& report);
bool MetDamage(const Store& store, const ShardAccess& access, const pb::Summary& summary);

// In the summary file of a revision that was merged without a damaged shard. Like any version but
// the current one, it has readers make the summary again.
inline constexpr int kVersionOfIncompleteSummary = 0;

// With the settings of the job's revision.
JobShards ShardsOf(const Store& store, const pb::JobRecord& job, const Manifest& manifest,
                   const std::shared_ptr<ShardAccess>& access);
// Passes on what was `made` from the shards, unless the store was away meanwhile. Its diagnosis is
// marked as made by `build`.
absl::StatusOr<pb::Summary> CheckStoredSummary(const Store& store, const ShardAccess& access,
                                               const std::string& build,
                                               absl::StatusOr<pb::Summary> made);
// With `diagnosing_build` it has the diagnosis too, which is marked as made by that build.
absl::StatusOr<pb::Summary> SummarizeStored(const Store& store, const pb::JobRecord& job,
                                            const Manifest& manifest,
                                            const std::shared_ptr<ShardAccess>& access,
                                            const std::optional<std::string>& diagnosing_build);

}  // namespace purlin
