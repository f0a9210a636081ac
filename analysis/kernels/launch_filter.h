// Which launches an analysis looks at: --dispatch and --gpu-id. Both apply in every rank.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "analysis/merge/rank.h"
#include "proto/query.h"

namespace re2 {
class RE2;
}

namespace purlin {

class LaunchFilter {
 public:
  // A dispatch is an ID, a range ("3-7" or "3:7", with both ends), a bound ("> 5", "<= 9") or a
  // regular expression for the whole ID. A launch is kept if it fits any of them.
  static absl::StatusOr<LaunchFilter> Parse(const Flags& flags);

  bool KeepsAll() const { return !HasDispatches() && gpus_.empty(); }
  bool Keeps(const Launch& launch) const;

  // The IDs that were given one by one. Each should name something.
  const std::set<int64_t>& ids() const { return ids_; }
  const std::set<int64_t>& gpus() const { return gpus_; }

 private:
  absl::Status AddDispatches(std::string_view text);
  bool HasDispatches() const { return !ids_.empty() || !ranges_.empty() || !patterns_.empty(); }

  std::set<int64_t> ids_;
  std::vector<std::pair<int64_t, int64_t>> ranges_;
  std::vector<std::shared_ptr<const re2::RE2>> patterns_;
  std::set<int64_t> gpus_;
};

// The positions in `kernels` that --kernel picks: all if it is not given. A number is a position.
// Anything else is a name, a part of one, a shell pattern for a whole name, or failing those a
// regular expression.
absl::StatusOr<std::vector<bool>> PickKernels(const std::vector<std::string>& wanted,
                                              const std::vector<std::string>& kernels);

}  // namespace purlin
