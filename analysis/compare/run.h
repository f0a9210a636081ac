// A job or bundle as comparisons see it. Times are nanoseconds for one rank, and for one steady
// step if the run is taken by steps, or for the work of another run if it is taken by its rate, so
// that runs of different lengths compare.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

// The latest runs of a series that make a baseline: enough to measure noise well, and few enough to
// be recent. The value is judgement.
inline constexpr size_t kBaselineRuns = 20;

struct RunTimes {
  double compute = 0;
  double exposed_communication = 0;
  double exposed_copy = 0;
  double idle = 0;

  double busy() const { return compute + exposed_communication + exposed_copy; }
  double elapsed() const { return busy() + idle; }
  void Add(const RunTimes& other, double weight);
};

struct RunKernel {
  double launches = 0;
  double total = 0;
  double per_launch = 0;  // without warm-up and outliers
  int64_t samples = 0;    // the launches that were seen
  // Of the job in which it takes the longest.
  const pb::KernelSummary* summary = nullptr;
  const pb::SourceSummary::Job* job = nullptr;
  // Only in a run taken by its rate. See work_rate.h.
  double absence = 0;      // as in KernelLoad
  double count_error = 0;  // as in WorkRatio
};

using RunKernels = std::map<std::string_view, RunKernel>;  // by name

// What must be alike for times to be compared.
struct Conditions {
  std::string gpu;  // empty if the files do not say
  int world_size = 0;
  bool under_counters = false;
  bool timed = false;
  // It has marked steps but no GPU events. Its time is then the host's step, and counts as idle.
  bool host_only = false;

  auto operator<=>(const Conditions&) const = default;
};

struct ComparedRun {
  std::string name;
  std::shared_ptr<const pb::SourceSummary> source;
  // Set for a candidate that waits outside memory, which then has no `source` and no `kernels`.
  std::function<absl::StatusOr<std::shared_ptr<const pb::SourceSummary>>()> fetch_again;
  bool marks_steps = false;
  Conditions conditions;
  int ranks = 0;        // of `conditions.world_size`, that have data
  int timed_ranks = 0;  // of those; the others are not in the mean
  // Launches whose records the tracer lost, and their share of all launches.
  int64_t lost_launches = 0;
  double lost_share = 0;
  bool windowed = false;
  bool by_steps = false;
  bool from_label = false;  // a label selected it, so it may be left out of a baseline
  // Set if the run is taken by its rate of work. The fields are those of work_rate.h.
  struct Rate {
    std::string reference;  // the name of the run to whose work the times are scaled
    double length = 0;      // before scaling
    double work_ratio = 1;
    double edge_error = 0;
    bool ambiguous = false;
  };
  std::optional<Rate> rate;
  // Under counters there is no idle time, since the gaps are the profiler's own.
  RunTimes times;
  RunKernels kernels;
  // For each job of `source`: its weight, divided by its work ratio if the run is taken by its
  // rate.
  std::vector<double> job_weights;

  double edge_error() const { return rate ? rate->edge_error : 0; }
  // A lost kernel's time shows as idle, or not at all. Up to 1% is tolerated: that is half the
  // usual threshold, and a launch that failed looks like a lost one.
  bool lost_too_many() const { return lost_share > 0.01; }
};

int TimedRanks(const pb::Summary& summary);
bool HasSteps(const pb::SourceSummary& source);
ComparedRun RunOf(std::string name, std::shared_ptr<const pb::SourceSummary> source, bool by_steps,
                  bool from_label = false);
// `run` as if it had done as much work as `reference`. Both are whole. Empty if they share no
// kernel.
std::optional<ComparedRun> ScaledToWork(const ComparedRun& run, const ComparedRun& reference);
// Of one rank's row, in the same units.
RunTimes TimesOf(const pb::RankRow& rank, bool by_steps);

// Tracers differ in whether they file these as kernels.
bool IsCopyOrFill(std::string_view kernel);

// "MI300X", "MI300X (38 CUs)", or what the files call it.
std::string NameOfGpu(const pb::Gpu& gpu, const std::string& arch);
// The part of a whole GPU that a partition is.
double FractionOfGpu(const pb::Gpu& gpu, const std::string& arch);

}  // namespace purlin
