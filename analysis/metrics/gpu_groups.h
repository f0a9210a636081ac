// Sorts a workload's ranks by GPU model, since each model has its own metrics and peaks.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/metrics/metric_run.h"

namespace purlin {

// A group of one rank. `job` must outlive it.
absl::StatusOr<GpuGroup> GroupOfRank(const JobShards& job, const Rank& rank,
                                     const std::function<bool(const Launch&)>& keeps,
                                     std::string_view arch, const NamedTexts& corrections);

class GpuGroups {
 public:
  // In order of job and rank.
  void Add(GpuGroup rank);

  // In order of first appearance. Ranks whose GPU no file names go with the only model of their own
  // job, or else in a last group.
  std::vector<GpuGroup> Finish() &&;

 private:
  void EndJob();

  std::vector<GpuGroup> groups_;
  std::optional<GpuGroup> unknown_;
  const JobShards* job_ = nullptr;
  std::set<size_t> groups_of_job_;
  std::optional<GpuGroup> unknown_of_job_;
};

}  // namespace purlin
