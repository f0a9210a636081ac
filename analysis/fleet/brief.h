// What history and fleet views need of a job, small enough to keep in memory for every job.
#pragma once

#include <array>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "analysis/compare/run.h"
#include "analysis/compare/work_rate.h"
#include "base/numbers.h"
#include "proto/records.pb.h"

namespace purlin {

// Names that briefs share, so that equal names are equal pointers. Any thread may call it.
class NamePool {
 public:
  const std::string* Intern(std::string_view name) {
    const std::lock_guard lock(mutex_);
    const auto found = names_.find(name);
    return &*(found != names_.end() ? found : names_.emplace(name).first);
  }

 private:
  std::mutex mutex_;  // guards `names_`
  std::set<std::string, std::less<>> names_;
};

struct KernelBrief {
  const std::string* name = nullptr;
  // As in RunKernel. No launches means that it ran only outside the steady steps.
  float launches = 0;
  float per_launch = 0;
  float samples = 0;
  int32_t position = 0;  // as in KernelSummary
  float absence = 0;     // as in KernelLoad
  bool communicates = false;
  bool is_copy_or_fill = false;
  // Over all ranks and the whole recording, in hours of whole GPUs.
  double hours = 0;
  double recoverable_hours = kNullDouble;
};

struct HostBrief {
  const std::string* name = nullptr;
  float slowdown = 0;  // of its slowest GPU, in percent
  bool slow = false;
};

inline constexpr std::array<const char*, 6> kBlocks = {"HBM", "L2", "vL1d", "LDS", "VALU", "MFMA"};

struct Brief {
  Conditions conditions;
  int missing_ranks = 0;
  int untimed_ranks = 0;
  bool lost_records = false;  // too many to judge it
  bool by_steps = false;
  RunTimes times;      // as in ComparedRun
  double elapsed = 0;  // of a mean rank's whole recording, in nanoseconds
  double observed_hours = 0;
  double straggler_loss = 0;
  // Shares, weighted by time, of the kernels that have the counters.
  double roofline_share = kNullDouble;
  std::array<double, kBlocks.size()> peak_shares{};
  std::vector<KernelBrief> kernels;  // in order of name
  std::vector<HostBrief> hosts;
  RecordingEdges edges;
  std::vector<ShapeLoad> shapes;  // only if it has no steps
  double edge_error = 0;          // as in WorkRatio, once it is scaled to another run's work

  // Its length says nothing, and it has no steps to go by.
  bool by_rate() const { return edges.windowed && !by_steps; }
};

Brief BriefOf(pb::Summary summary, const pb::JobSettings& settings, NamePool& names);

// Elapsed time over all ranks, with a partition as its fraction of a GPU.
double ObservedGpuHours(const pb::SourceSummary::Job& job);

}  // namespace purlin
