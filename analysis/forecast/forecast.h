// The GPU busy time and the step that a job or bundle would take on another GPU, with faster or
// slower kernels, or with other links.
//
//   ASSIGN_OR_RETURN(const Forecast forecast, ForecastWorkload(job, {.to = mi355x}, diagnostics));
//   std::cout << forecast.total.measured_us << " becomes " << forecast.total.forecast_us;
//
// Each rank goes through three steps. Its GPU events are sorted into groups that do the same work
// (rank_work.h). Each group's measured time gets a factor, from the best that is known about that
// work: its shape, its counters or only its name, and for communication the links (projector.h).
// The groups are then added up, along with the communication that faster kernels no longer hide
// (time_breakdown.h).
//
// The step comes from a replay of the job (replay/job_replay.h) with those factors on its kernels.
// The host keeps its pace.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/forecast/projector.h"
#include "analysis/forecast/time_breakdown.h"
#include "analysis/merge/scan.h"
#include "shard/workload.h"

namespace purlin {

struct SpeedUp {
  std::string pattern;  // any part of the name of a kernel or a copy
  double factor = 1;    // 2 halves its time
};

struct ForecastOptions {
  std::optional<Device> to;    // without it, each rank stays on its GPU
  std::optional<Device> from;  // takes the place of the GPU that each rank's files name
  // Also count GPU work whose launch preceded the recording.
  bool include_unlinked = false;
  std::vector<SpeedUp> speed_ups;        // all that match a name apply to it
  double network_factor = 1;             // 2 halves the time of each transfer
  std::vector<std::string> step_ranges;  // as RankSteps::Of takes them
};

struct StepForecast {
  double measured_ns = 0;
  double forecast_ns = 0;
  // With the kernels and the transfers both at the low, or both at the high end of their ranges. If
  // the GPU stays, every factor is given and there is no range: both equal forecast_ns.
  double low_ns = 0;
  double high_ns = 0;
  double replay_error_percent = 0;  // with nothing changed; of several jobs, the largest
  // Some transfers include waiting for ranks that are not in the source, or some idle time has no
  // recorded cause.
  bool partial_source = false;
  // The GPUs' recorded time, idle or not, and the same changed as the step is. Unlike the step,
  // these count a job by all its ranks and steps, as an allocation does.
  double measured_elapsed_ns = 0;
  double forecast_elapsed_ns = 0;
};

struct JobForecast {
  std::string name;
  TimesByKind by_kind;
  StepForecast step;
};

// Times are added over ranks, and scaled by a bundle's weights.
struct Forecast {
  std::string to;  // empty if the GPU stays
  ForecastTimes total;
  StepForecast step;  // a mean over ranks, added over a bundle's jobs
  TimeBreakdown parts;
  std::vector<JobForecast> jobs;               // of a bundle
  std::map<std::string, ForecastBasis> bases;  // by the GPU that ranks ran on
  int64_t unlinked_events = 0;                 // that were left out
  std::vector<std::string> without_steps;      // the jobs whose whole recording counts as one step
  std::vector<std::string> warnings;           // the ranks that were left out, and the assumptions
};

// It is an error if no rank has both kernel times and a known GPU, or if a pattern matches nothing.
absl::StatusOr<Forecast> ForecastWorkload(const Workload& workload, const ForecastOptions& options,
                                          Diagnostics& diagnostics);

}  // namespace purlin
