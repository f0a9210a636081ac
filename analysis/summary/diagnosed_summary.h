// Summaries that hold their job's diagnosis, which is how commands and the store get them.
#pragma once

#include "base/status.h"
#include "proto/summary.pb.h"
#include "shard/workload.h"

namespace purlin {

// Whether a replay could say more of the job than the rest of its summary does. It needs host
// events, or ranks that collectives tie. Under counters the gaps are the profiler's own.
bool IsWorthReplaying(const pb::Summary& summary);

// SummarizeWorkload, with a diagnosis without options for each job that is worth it
// (diagnosis_message.h reads it). If that fails, the summary says why, and is whole otherwise.
absl::StatusOr<pb::SourceSummary> SummarizeAndDiagnose(const Workload& workload);

}  // namespace purlin
