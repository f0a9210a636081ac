// Merging the summaries of ranks into those of ranges, and those into a job's
// (proto/summary.proto).
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/merge/rank.h"
#include "proto/summary.pb.h"
#include "shard/workload.h"

namespace purlin {

// Raised whenever summaries gain or change content. A stored summary of another version is made
// again from the shards.
inline constexpr int kSummaryVersion = 4;

class Diagnostics;

// The ranks of one range, added up. Kernels of ranks without times are apart, since what they add
// depends on whether any rank of the job has times.
struct RangeSummary {
  pb::Summary timed;    // with all but those kernels
  pb::Summary untimed;  // only those kernels, and the names of their counters
};

// Adds summaries in order of rank: those of a range's ranks, or both of each of a job's ranges.
class SummaryMerger {
 public:
  void Add(const pb::Summary& summary);
  RangeSummary FinishRange() &&;
  // `expected_ranks` is the job's own setting, or 0.
  pb::Summary Finish(int expected_ranks) &&;

 private:
  void AddSteps(const pb::Summary& summary);
  void AddShape(const pb::ShapeSummary& shape, const std::vector<uint32_t>& counter_ids,
                pb::ShapeSummary& total);
  void AddCounters(const pb::ShapeSummary& shape, const std::vector<uint32_t>& counter_ids,
                   pb::ShapeSummary& total);
  void AddUntimedKernels();

  struct Kernel {
    pb::KernelSummary totals;
    std::map<Shape, pb::ShapeSummary> shapes;
    std::map<std::pair<std::string, std::string>, pb::OperatorUse> operators;
  };
  void MoveKernels(std::map<std::string, Kernel>& kernels, pb::Summary& summary) const;
  void MoveProgramParts();

  pb::Summary merged_;
  StringPool counters_;
  std::map<std::string, Kernel> kernels_;
  std::map<std::string, Kernel> untimed_kernels_;
  std::map<std::string, pb::ProgramPart> operators_;
  std::map<std::string, pb::ProgramPart> modules_;
  std::map<std::string, int> steps_;  // into merged_.steps
};

// Folds every rank of every job, and merges each job's. It has no diagnosis (diagnosed_summary.h).
absl::StatusOr<pb::SourceSummary> SummarizeWorkload(const Workload& workload);

// Of the ranks that are missing or have no times. `job` is its name within a bundle.
void WarnOfRanks(const pb::Summary& summary, const std::string& job, bool one_rank_chosen,
                 Diagnostics& diagnostics);

// The warnings that an analysis of the job would give: skips, and missing or untimed ranks.
std::vector<std::string> WarningsOf(const pb::SourceSummary::Job& job);

}  // namespace purlin
