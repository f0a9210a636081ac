// The runs that a query sets against each other.
#pragma once

#include <string>
#include <vector>

#include "analysis/compare/run.h"
#include "commands/query_context.h"

namespace purlin {

struct Contest {
  std::vector<ComparedRun> baseline;  // oldest first
  std::string baseline_name;
  std::vector<ComparedRun> candidates;
  // For each of `baseline`: it came from a label, and so may be passed over if it does not match.
  std::vector<bool> optional;
  std::vector<std::string> warnings;
};

// The baseline is the sources given with --baseline, or else the first source. Runs are whole.
absl::StatusOr<Contest> ContestOf(const Query& query, const QueryContext& context);

// The summary of one source, with --arch and --windowed in place.
absl::StatusOr<std::shared_ptr<const pb::SourceSummary>> SummaryOf(const Query& query,
                                                                   size_t source,
                                                                   const QueryContext& context);

// Skipped records and missing ranks. `prefix` stands before each.
void AddWarnings(const pb::SourceSummary& source, const std::string& prefix,
                 std::vector<std::string>& warnings);

}  // namespace purlin
