// One rank's part of an OperatorProfile. It does not point into the rank.
#pragma once

#include <functional>
#include <vector>

#include "analysis/operators/activity.h"
#include "analysis/operators/operator_profile.h"

namespace purlin {

struct RankOperators {
  static RankOperators Of(const JobShards& job, const Rank& rank, const Activity& activity,
                          const ProfileOptions& options);

  // The outermost of `modelled` around a GPU event, or -1.
  int32_t ModelledOf(size_t event) const {
    return modelled.empty() ? -1 : modelled_of_event[event];
  }

  // With the time of each call in place of statistics.
  struct Modelled {
    ModelledOperator op;
    std::vector<double> times;
  };
  struct Owner {
    OwningOperator op;
    std::vector<double> direct;
    std::vector<double> subtree;
    std::vector<double> unmodelled;
  };

  double weight = 1;
  RankTime time;
  std::vector<Modelled> modelled;
  std::vector<Owner> owners;
  // For ModelledOf. Empty if nothing is modelled.
  std::vector<int32_t> modelled_of_event;
  // The span of each call that is within no other modelled one, and its row of `modelled`.
  std::vector<std::pair<int32_t, int32_t>> outermost_calls;
  LaunchTotals totals;
};

pb::Timeline TimelineOfEvents(const Activity& activity,
                              const std::function<bool(const GpuEvent&)>& counts);

}  // namespace purlin
