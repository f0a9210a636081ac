// Answers a report command, in the server or in the client's own process.
#pragma once

#include "commands/query_context.h"
#include "proto/query.h"
#include "report/report.h"

namespace purlin {

// Validates the query against its command's specification first.
absl::StatusOr<Report> RunQuery(Query query, const QueryContext& context);

}  // namespace purlin
