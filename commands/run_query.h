// Answers a report command, in the server or in the client's own process.
#pragma once

#include "proto/job_directory.h"
#include "proto/query.h"
#include "proto/worker_api.h"
#include "report/report.h"

namespace purlin {

class FleetIndex;

// What one caller may reach.
struct GatewayContext {
  WorkerApi& worker;
  JobDirectory* jobs = nullptr;  // null if no source is stored and the command needs no server
  // Only a server has these. The second shows every team's jobs, which a report must not name.
  FleetIndex* fleet = nullptr;
  JobDirectory* site_jobs = nullptr;
};

// Validates the query against its specification (commands/command.h). A command without a handler
// of its own in commands.cc goes to the worker's analysis of the same name.
absl::StatusOr<Report> RunQuery(Query query, const GatewayContext& context);

}  // namespace purlin
