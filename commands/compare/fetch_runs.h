// From the sources of `compare` and `check` to the runs that they stand for.
#pragma once

#include "analysis/compare/baseline.h"
#include "commands/flags.h"
#include "commands/query_context.h"
#include "proto/query.h"

namespace purlin {

struct ComparedSourceOptions {
  bool is_baseline = false;  // among the flags of a source itself
  bool windowed = false;
};
extern const FlagTable<ComparedSourceOptions> kComparedSourceFlags;

// Whether --baseline gave the source.
bool IsMarkedAsBaseline(const Source& source);

// The baseline is the sources given with --baseline, or else the first source. A label in the
// baseline stands for its latest jobs, each as a run of its own. All candidates but the first wait
// outside memory.
absl::StatusOr<ComparisonInputs> FetchRuns(const Query& query, const QueryContext& context);

}  // namespace purlin
