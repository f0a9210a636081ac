// The tables on collectives, under TraceLens' names. Bandwidths are decimal GB/s.
#pragma once

#include "analysis/collectives/matcher.h"
#include "report/report.h"

namespace purlin {

// nccl_summary_implicit_sync, straggler_summary, send_recv_summary, coll_analysis and
// nccl_implicit_sync, and with `every_part` also nccl_long. None if nothing communicated.
absl::Status AddCollectiveTables(MatchedCollectives matched, bool every_part, Report& report);

}  // namespace purlin
