#include "analysis/merge/untimed_ranks.h"

#include <algorithm>

#include "analysis/wording.h"
#include "base/strings.h"
#include "shard/skip_kinds.h"

namespace purlin {

bool LostItsTiming(const Rank& rank) {
  return std::ranges::any_of(rank.skips, [](const pb::Skip& skip) {
    return skip.kind() == skips::kRoundedTimestamps.name;
  });
}

void UntimedRanks::Add(int rank, int64_t launches, bool timed) {
  if (launches == 0) return;
  if (timed) {
    ++timed_;
  } else {
    untimed_.push_back(rank);
  }
}

std::optional<std::string> UntimedRanks::Warning(const std::string& job) const {
  if (untimed_.empty() || timed_ == 0) return std::nullopt;
  return StrCat(JobPrefix(job), "no timing for ", RankOrRanks(untimed_), ", so times cover ",
                timed_, " of ", timed_ + std::ssize(untimed_), " ranks");
}

}  // namespace purlin
