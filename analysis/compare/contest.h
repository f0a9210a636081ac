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

}  // namespace purlin
