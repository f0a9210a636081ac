#include "commands/bundle_weights.h"

#include <cmath>

#include "analysis/fleet/allocation_weights.h"
#include "analysis/ranks/imbalance.h"
#include "base/strings.h"
#include "commands/remote_worker.h"
#include "proto/job_filters.h"

namespace purlin {
namespace {

absl::StatusOr<JobHours> HoursOfJob(ServerApi& server, const std::string& name,
                                    std::optional<double> stated) {
  ASSIGN_OR_RETURN(const pb::SourceSummary source,
                   RemoteWorker(server).Summarize(Source::Parse(StrCat("job:", name)), {}));
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> records, server.ListJobs(JobWithName(name)));
  if (records.empty() || source.jobs().empty()) return NotFound("there is no job named '%s'", name);
  const JobHours hours = {stated.value_or(records[0].settings().gpu_hours()),
                          ObservedGpuHours(source.jobs(0))};
  if (!std::isfinite(hours.allocated) || hours.allocated <= 0) {
    return stated ? InvalidArgument("the GPU hours of '%s' must be above 0", name)
                  : FailedPrecondition(
                        "job '%s' has no allocation; give its GPU hours as %s=HOURS, or push it "
                        "with --gpu-hours",
                        name, name);
  }
  if (hours.recorded <= 0) {
    return FailedPrecondition("job '%s' has no kernel times to stand for its allocation", name);
  }
  return hours;
}

}  // namespace

absl::Status WeighByGpuHours(ServerApi& server, std::span<const std::optional<double>> stated,
                             pb::BundleRecord& bundle) {
  std::vector<JobHours> hours(stated.size());
  for (int i = 0; i < bundle.members_size(); ++i) {
    ASSIGN_OR_RETURN(hours[i], HoursOfJob(server, bundle.members(i).job(), stated[i]));
  }
  const std::vector<double> weights = WeightsOfAllocations(hours);
  for (int i = 0; i < bundle.members_size(); ++i) bundle.mutable_members(i)->set_weight(weights[i]);
  return absl::OkStatus();
}

}  // namespace purlin
