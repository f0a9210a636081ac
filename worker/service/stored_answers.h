// Reports and summaries of stored jobs: from the results if they are there, and otherwise from the
// shards, by the code that analyses local files.
#pragma once

#include <semaphore>
#include <string>
#include <vector>

#include "proto/query.h"
#include "proto/report.h"
#include "store/bundles.h"
#include "store/store.h"
#include "worker/service/counters.h"
#include "worker/service/stored_shards.h"

namespace purlin {

// Any thread may call it. It must outlive the reports that it returns.
class StoredAnswers {
 public:
  // `build` differs between any two builds whose reports could.
  StoredAnswers(const Store& store, std::string build, WorkerCounters& counters);

  // As in WorkerApi.
  absl::StatusOr<Report> Analyze(const TeamJobs& jobs, const Query& query);
  absl::StatusOr<pb::SourceSummary> Summarize(const TeamJobs& jobs, const Source& source,
                                              const Flags& flags);
  absl::StatusOr<pb::Summary> ReadSummary(const TeamJobs& jobs, const std::string& id);

  // Makes and keeps a job's report without flags, if the job can answer it.
  void StoreDefault(const TeamJobs& jobs, const std::string& name, const std::string& analysis);

 private:
  struct Pinned {
    std::vector<ResolvedSource> sources;
    std::shared_ptr<ShardAccess> access = std::make_shared<ShardAccess>();
  };

  absl::StatusOr<Pinned> Pin(const TeamJobs& jobs, const std::vector<Source>& sources) const;
  absl::StatusOr<Workload> Load(const Pinned& pinned, size_t source) const;
  std::string KeyOf(const Pinned& pinned, const Query& query) const;
  absl::StatusOr<Report> Compute(const Pinned& pinned, const Query& query);
  absl::StatusOr<pb::Summary> SummaryOf(const pb::JobRecord& job);

  const Store& store_;
  const std::string build_;
  WorkerCounters& counters_;
  std::counting_semaphore<> turns_;  // to scan shards, which bounds the memory
};

}  // namespace purlin
