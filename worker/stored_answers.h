// Reports and summaries of stored jobs: from the results if they are there, and otherwise from the
// shards, by the code that analyses local files.
#pragma once

#include <optional>
#include <semaphore>
#include <string>
#include <vector>

#include "proto/query.h"
#include "report/report.h"
#include "store/bundles.h"
#include "store/store.h"
#include "worker/counters.h"
#include "worker/shared_scans.h"
#include "worker/stored_shards.h"
#include "worker/stored_summaries.h"
#include "worker/worker_options.h"

namespace purlin {

// Any thread may call it. It must outlive the reports that it returns.
class StoredAnswers {
 public:
  // `build` differs between any two builds whose reports could.
  StoredAnswers(const Store& store, std::string build, WorkerCounters& counters,
                CallPeers call_peers = nullptr);

  // As in WorkerApi.
  absl::StatusOr<Report> Analyze(const TeamJobs& jobs, const Query& query);
  absl::StatusOr<pb::SourceSummary> Summarize(const TeamJobs& jobs, const Source& source,
                                              const Flags& flags);
  absl::StatusOr<pb::Summary> ReadSummary(const TeamJobs& jobs, const std::string& id);

  // Makes and keeps a job's report without flags, if the job can answer it.
  void StoreDefault(const TeamJobs& jobs, const std::string& name, const std::string& analysis);

  StoredSummaries& summaries() { return summaries_; }

 private:
  struct Pinned {
    std::vector<ResolvedSource> sources;
    std::shared_ptr<ShardAccess> access = std::make_shared<ShardAccess>();
  };

  absl::StatusOr<Pinned> Pin(const TeamJobs& jobs, const std::vector<Source>& sources) const;
  absl::StatusOr<Workload> Load(const Pinned& pinned, size_t source) const;
  std::string KeyOf(const Pinned& pinned, const Query& query) const;
  // The caller has reserved the scan's memory. The report's streams reserve their own.
  absl::StatusOr<Report> Compute(const Pinned& pinned, const Query& query);
  // Compute, and keeps the report under `key` if it may be kept.
  ScanOutcome ComputeAndKeep(const Pinned& pinned, const Query& query, const std::string& key,
                             bool verify_on_failure);
  // Empty unless the query is of one job and has no flags, and the job's summary holds the answer.
  std::optional<Report> FromSummary(const Pinned& pinned, const Query& query);
  // With `verify_on_failure`, any lasting failure has the shards checked; otherwise only DataLoss
  // does.
  absl::StatusOr<Report> Answer(const TeamJobs& jobs, const Query& query, bool verify_on_failure);

  const Store& store_;
  const std::string build_;
  WorkerCounters& counters_;
  const CallPeers call_peers_;
  SharedScans scans_;
  std::counting_semaphore<> remake_slots_;  // to make summaries again, which bounds the memory
  StoredSummaries summaries_{store_, counters_, remake_slots_, build_};
};

}  // namespace purlin
