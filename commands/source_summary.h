// The summary of a source, for the commands that work from summaries.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "commands/query_context.h"
#include "proto/query.h"
#include "proto/summary.pb.h"

namespace purlin {

// On a server, it counts against the budget of memory while it lives (base/queue_ticket.h).
absl::StatusOr<std::shared_ptr<const pb::SourceSummary>> HoldSummary(pb::SourceSummary summary);

// Fetches the summary of one of the query's sources, with --arch applied. If `windowed` is set, its
// jobs count as windows even if they were not pushed as such.
absl::StatusOr<std::shared_ptr<const pb::SourceSummary>> SummaryOf(const Query& query,
                                                                   size_t source,
                                                                   const QueryContext& context,
                                                                   bool windowed = false);

// Warns of skipped records, and of ranks that are missing or untimed. `prefix` stands before each.
void AddSummaryWarnings(const pb::SourceSummary& source, const std::string& prefix,
                        std::vector<std::string>& warnings);

}  // namespace purlin
