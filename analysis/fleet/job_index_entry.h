// What the analyses of this folder need of a job. It is small enough for a server to keep one in
// memory for every job, so that they read no stored summary.
#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "analysis/compare/run.h"
#include "analysis/compare/work_rate.h"
#include "analysis/diagnose/diagnosis.h"
#include "base/numbers.h"
#include "proto/records.pb.h"

namespace purlin {

// Names that entries share, so that equal names are equal pointers. A name stays until it has been
// released as often as it was interned or shared. Any thread may call it.
class NamePool {
 public:
  const std::string* Intern(std::string_view name);
  // The same for a name that is in the pool, without the search.
  const std::string* Share(const std::string* name);
  void Release(const std::string* name);
  size_t size() const;

 private:
  struct Name : std::string {
    using std::string::string;
    mutable int64_t uses = 0;
  };

  mutable std::mutex mutex_;  // guards `names_` and their counts
  std::set<Name, std::less<>> names_;
};

struct IndexedKernel {
  const std::string* name = nullptr;
  // As in RunKernel. No launches means that it ran only outside the steady steps.
  float launches = 0;
  float per_launch_ns = 0;
  float samples = 0;
  int32_t position = 0;  // as in KernelSummary
  float absence = 0;     // as in KernelLoad
  bool communicates = false;
  bool is_copy_or_fill = false;
  // Over all ranks and the whole recording, in hours of whole GPUs.
  double hours = 0;
  double recoverable_hours = kNullDouble;
};

struct IndexedHost {
  const std::string* name = nullptr;
  float slowdown_percent = 0;  // of its slowest GPU
  bool slow = false;
};

// The shares of a job's step that fixes would gain, by its diagnosis.
struct IndexedLosses {
  std::array<double, kStepCauses> by_cause{};
  double joint = 0;
  // The share of StepCause::kKernel, divided among the kernels of its findings.
  std::vector<std::pair<const std::string*, double>> by_kernel;
  bool has_steps = false;
  bool lacks_ranks = false;
};

// The memory levels and the two kinds of arithmetic unit.
inline constexpr std::array<const char*, 6> kPeakBlocks = {"HBM", "L2",   "vL1d",
                                                           "LDS", "VALU", "MFMA"};

struct JobIndexEntry {
  Conditions conditions;
  int missing_ranks = 0;
  int untimed_ranks = 0;
  bool lost_records = false;  // too many to judge it
  bool by_steps = false;
  RunTimes times;         // as in ComparedRun
  double elapsed_ns = 0;  // of a mean rank's whole recording
  double observed_hours = 0;
  double straggler_loss = 0;  // a share of its time
  // Shares, weighted by time, of the kernels that have the counters.
  double roofline_share = kNullDouble;
  std::array<double, kPeakBlocks.size()> peak_shares{};
  std::vector<IndexedKernel> kernels;              // in order of name
  std::vector<IndexedHost> hosts;                  // those with a rank that has peers
  std::vector<const std::string*> unjudged_hosts;  // the others
  std::string missing_rank_list;                   // "2-3, 7"
  std::optional<IndexedLosses> losses;             // if it has a diagnosis that can be trusted
  RecordingEdges edges;
  std::vector<ShapeLoad> shapes;  // only if it has no steps
  double edge_error = 0;          // as in WorkRatio, once it is scaled to another run's work

  // Its length says nothing, and it has no steps to go by.
  bool by_rate() const { return edges.windowed && !by_steps; }
};

JobIndexEntry IndexEntryOf(pb::Summary summary, const pb::JobSettings& settings, NamePool& names);

}  // namespace purlin
