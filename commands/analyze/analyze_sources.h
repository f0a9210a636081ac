// `purlin analyze`: asks the worker about each source, and sets the answers side by side.
#pragma once

#include "commands/query_context.h"

namespace purlin {

absl::StatusOr<Report> AnalyzeSources(const Query& query, const QueryContext& context);

}  // namespace purlin
