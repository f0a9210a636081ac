// Lists of dispatches, GPUs or ranks, as people type them.
//
//   5, 7    5 7    3-7    3 - 7    3:7    3:    > 5    <= 9    0-3,8
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace purlin {

// With both ends. It is empty if `first` is the greater, as for "7-3" or "< 0".
struct IdRange {
  static constexpr int64_t kOpen = INT64_MAX;

  int64_t first = 0;
  int64_t last = 0;
  bool single = false;  // it was given as one number

  bool Holds(int64_t id) const { return first <= id && id <= last; }
  bool operator==(const IdRange&) const = default;
};

// Nothing unless the whole text is such a list, of at least one item.
std::optional<std::vector<IdRange>> ParseIdList(std::string_view text);

// Puts together again what a shell split at its spaces: "3", "-", "7" become "3 - 7".
std::vector<std::string> RejoinIdWords(std::span<const std::string> words);

}  // namespace purlin
