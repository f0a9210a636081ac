// What a command may reach while it answers one caller.
#pragma once

#include "commands/worker_api.h"
#include "proto/job_directory.h"

namespace purlin {

class FleetIndex;

struct QueryContext {
  WorkerApi& worker;
  JobDirectory* jobs = nullptr;  // null if no source is stored and the command needs no server
  // Only a server has these. The second shows every team's jobs, which a report must not name.
  FleetIndex* fleet = nullptr;
  JobDirectory* site_jobs = nullptr;
};

}  // namespace purlin
