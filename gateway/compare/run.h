// A job or bundle as comparisons see it. Times are nanoseconds for one rank, and for one steady
// step if the run is taken by steps, so that runs of different lengths compare.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

// The latest runs of a series that make a baseline.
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
};

// What must be alike for times to be compared.
struct Conditions {
  std::string gpu;  // empty if the files do not say
  int world_size = 0;
  bool under_counters = false;
  bool timed = false;

  auto operator<=>(const Conditions&) const = default;
};

struct ComparedRun {
  std::string name;
  std::shared_ptr<const pb::SourceSummary> source;
  Conditions conditions;
  int ranks = 0;        // of `conditions.world_size`, that have data
  int timed_ranks = 0;  // of those; the others are not in the mean
  bool by_steps = false;
  // Under counters there is no idle time, since the gaps are the profiler's own.
  RunTimes times;
  std::map<std::string_view, RunKernel> kernels;
};

int TimedRanks(const pb::Summary& summary);
bool HasSteps(const pb::SourceSummary& source);
ComparedRun RunOf(std::string name, std::shared_ptr<const pb::SourceSummary> source, bool by_steps);
// Of one rank's row, in the same units.
RunTimes TimesOf(const pb::RankRow& rank, bool by_steps);

// "MI300X", "MI300X (38 CUs)", or what the files call it.
std::string NameOfGpu(const pb::Gpu& gpu, const std::string& arch);
// The part of a whole GPU that a partition is.
double FractionOfGpu(const pb::Gpu& gpu, const std::string& arch);

}  // namespace purlin
