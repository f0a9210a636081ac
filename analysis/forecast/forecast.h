// The GPU busy time that a job or bundle would take on another GPU.
//
//   ASSIGN_OR_RETURN(const Forecast forecast, ForecastWorkload(job, {.to = mi355x}, diagnostics));
//   std::cout << forecast.total.measured_us << " becomes " << forecast.total.forecast_us;
//
// Each rank goes through three steps. Its GPU events are sorted into groups that do the same work
// (rank_work.h). Each group's measured time gets a factor, from the best that is known about that
// work: its shape, its counters or only its name (projector.h). The groups are then added up, along
// with the communication that faster kernels no longer hide (time_breakdown.h). Idle time and the
// host are not forecast.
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

struct ForecastOptions {
  Device to;
  std::optional<Device> from;  // takes the place of the GPU that each rank's files name
  // Also count GPU work whose launch preceded the recording.
  bool include_unlinked = false;
};

struct JobForecast {
  std::string name;
  TimesByKind by_kind;
};

// Times are added over ranks, and scaled by a bundle's weights.
struct Forecast {
  std::string to;
  ForecastTimes total;
  TimeBreakdown parts;
  std::vector<JobForecast> jobs;               // of a bundle
  std::map<std::string, ForecastBasis> bases;  // by the GPU that ranks ran on
  int64_t unlinked_events = 0;                 // that were left out
  std::vector<std::string> warnings;           // the ranks that were left out, and the assumptions
};

// It is an error if no rank has both kernel times and a known GPU.
absl::StatusOr<Forecast> ForecastWorkload(const Workload& workload, const ForecastOptions& options,
                                          Diagnostics& diagnostics);

}  // namespace purlin
