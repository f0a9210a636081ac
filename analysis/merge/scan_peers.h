// What a scan needs to hand ranks of a stored job to other workers, and how those answer.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proto/scan_stream.h"
#include "shard/workload.h"

namespace purlin {

struct JobOrigin {
  std::string id;
  std::string revision;
  std::string build;  // of this worker
  // A call to each other live worker, for the job's team. It does not block.
  std::function<std::vector<std::unique_ptr<ScanCall>>()> call_peers;
};

// Where a worker that is asked to scan finds the shards.
struct ScanSource {
  // All ranks of that revision, or an error.
  std::function<absl::StatusOr<JobShards>(const pb::ScannedJob&)> load;
  // Fails once any read has. The fault may be this worker's alone, and must not reach the answer.
  std::function<absl::Status()> check_reads;
  // Told how many ranks each part holds, as it is sent.
  std::function<void(size_t ranks)> count_ranks;
};

// Answers the requests that follow `start`, until the caller has no more.
absl::Status ServeScan(const pb::ScanStart& start, const ScanSource& source, ScanCaller& caller);

}  // namespace purlin
