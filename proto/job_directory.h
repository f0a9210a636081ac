// The stored jobs that one caller may see, in this process or over gRPC. Any thread may call it.
//
//   pb::JobFilter filter;
//   SetProperty(*filter.mutable_labels(), "series", "nightly");
//   ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> runs, jobs.ListJobs(filter));
//   ASSIGN_OR_RETURN(const pb::Summary latest, jobs.ReadSummary(runs.back()));
#pragma once

#include <vector>

#include "base/status.h"
#include "proto/messages.h"
#include "proto/summary.pb.h"
#include "proto/wire.pb.h"

namespace purlin {

class JobDirectory {
 public:
  virtual ~JobDirectory() = default;

  // In order of time, then name; none is no error. Within one team, a name or a label costs only
  // the jobs that have it. A job without a `revision` has not been merged yet.
  virtual absl::StatusOr<std::vector<pb::JobRecord>> ListJobs(const pb::JobFilter& filter) = 0;

  // One look-up, however many jobs there are. It gives the latest revision, or NotFound if the job
  // has gone. What is derived from it may be cached under the record's `revision.stem`.
  virtual absl::StatusOr<pb::Summary> ReadSummary(const pb::JobRecord& job) = 0;

  // Sets JobRecord.accepted.
  virtual absl::Status AcceptJob(const pb::AcceptJobRequest& request) = 0;
};

}  // namespace purlin
