// Chooses the ranks of a job whose steps can be averaged. A rank without marked steps counts as one
// long step, so it is left out if any other rank has them.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/replay/rank_graph.h"
#include "base/strings.h"

namespace purlin {

class SteppedRanks {
 public:
  enum class Choice { kTake, kLeaveOut, kTakeInPlaceOfEarlier };

  // For each rank whose graph has steps, in order.
  Choice Add(int number, const RankGraph& graph) {
    if (!graph.has_marked_steps) {
      unmarked_.push_back(StrCat(number));
      return any_marked_ ? Choice::kLeaveOut : Choice::kTake;
    }
    const bool is_first = !std::exchange(any_marked_, true);
    return is_first && !unmarked_.empty() ? Choice::kTakeInPlaceOfEarlier : Choice::kTake;
  }

  bool any_marked() const { return any_marked_; }

  std::optional<std::string> Warning() const {
    if (!any_marked_ || unmarked_.empty()) return std::nullopt;
    return StrCat("the step leaves out ", unmarked_.size() > 1 ? "ranks " : "rank ",
                  ListSome(unmarked_, 8),
                  ", where no whole step is marked; mark steps on every rank");
  }

 private:
  std::vector<std::string> unmarked_;
  bool any_marked_ = false;
};

}  // namespace purlin
