// Seals the jobs that agents deliver: when all expected ranks are finished, or after a quiet time.
// Every worker may run one. Each times the quiet on its own clock, so clocks need not agree.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "proto/wire.pb.h"
#include "store/jobs.h"

namespace purlin {

absl::Status FinishRanks(const TeamJobs& jobs, const pb::FinishRanksRequest& request);

// For one thread at a time.
class Sealer {
 public:
  Sealer(Catalogue& catalogue, std::chrono::milliseconds quiet_time)
      : catalogue_(catalogue), quiet_time_(quiet_time) {}

  // True if it sealed a job.
  absl::StatusOr<bool> Round();

 private:
  struct Watched {
    int64_t version = 0;
    std::chrono::steady_clock::time_point changed;
    int64_t finished_ranks = 0;
    int64_t counted_version = 0;
    std::chrono::steady_clock::time_point next_count;
  };

  absl::StatusOr<bool> SealIfDue(const Entry& entry, Watched& watched);

  Catalogue& catalogue_;
  const std::chrono::milliseconds quiet_time_;
  std::map<std::string, Watched> watched_;
};

}  // namespace purlin
