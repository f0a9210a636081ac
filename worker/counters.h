// What a worker has done since it started, for /metrics.
#pragma once

#include <atomic>
#include <cstdint>

namespace purlin {

struct WorkerCounters {
  std::atomic<int64_t> shards_kept = 0;
  std::atomic<int64_t> shard_bytes = 0;
  std::atomic<int64_t> uploads_deferred = 0;
  std::atomic<int64_t> merges_done = 0;
  std::atomic<int64_t> merges_failed = 0;
  std::atomic<int64_t> merge_microseconds = 0;
  std::atomic<int64_t> ranges_folded = 0;
  std::atomic<int64_t> summaries_remade = 0;
  std::atomic<int64_t> ranks_scanned_for_peers = 0;
  std::atomic<int64_t> report_hits = 0;
  std::atomic<int64_t> report_misses = 0;
  std::atomic<int64_t> reports_shared = 0;  // with an equal query that was under way
};

}  // namespace purlin
