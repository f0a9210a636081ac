// A worker's two parts in a shared scan (analysis/merge/spread_scan.h): it offers the ranks of its
// own queries to its peers, and it scans ranks for theirs.
#pragma once

#include <memory>

#include "analysis/merge/scan_peers.h"
#include "base/admission.h"
#include "store/jobs.h"
#include "store/store.h"
#include "worker/counters.h"
#include "worker/worker_options.h"

namespace purlin {

// Null if `call_peers` is.
std::shared_ptr<const JobOrigin> OriginOf(const pb::JobRecord& job, const std::string& build,
                                          const CallPeers& call_peers);

// It reads only jobs of `jobs`' team, and only if their revision is the one that the caller reads.
// It refuses a caller of another build, whose digits may differ. It never waits for memory, since
// the caller does better to go on without it. `admission` may be null.
absl::Status ScanForPeer(const Store& store, const TeamJobs& jobs, const std::string& build,
                         Admission* admission, WorkerCounters& counters, ScanCaller& caller);

}  // namespace purlin
