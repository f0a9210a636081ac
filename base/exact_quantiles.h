// Exact quantiles of many groups of values in bounded memory.
//
// Values are kept while they fit the budget. Past it, each further pass over the same values
// narrows a histogram around the wanted positions, until what is left fits and can be selected.
//
//   ExactQuantiles medians({0.5});
//   do {
//     for (...) medians.Add(group, value);
//   } while (medians.NeedsAnotherPass());
//   medians.Get(group, 0);
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/members.h"

namespace purlin {

class ExactQuantiles {
 public:
  ExactQuantiles() = default;  // to be decoded into
  // `fractions` lie in [0, 1]. `budget` counts values, over all groups.
  explicit ExactQuantiles(std::vector<double> fractions, size_t budget = 2 << 20)
      : fractions_(std::move(fractions)), budget_(budget) {}

  // Groups are small consecutive numbers. NaN is skipped. Order plays no part.
  void Add(size_t group, double value);
  void Add(size_t group, std::span<const double> values);

  // Before the first pass, if its values will exceed the budget: none is then kept in vain.
  void ExpectTooMany() { overflowed_ = true; }
  // Spares a group's list from growing step by step. It changes no result.
  void ExpectInOneGroup(size_t values) { expected_ = values; }
  // Takes in the values of `other`, which began as a copy of this object at the start of this pass.
  void Merge(ExactQuantiles other);

  // Ends a pass. While it returns true, add all the same values again.
  bool NeedsAnotherPass();

  // Interpolated linearly between the two nearest values; NaN for a group with none.
  double Get(size_t group, size_t fraction_index) const;

 private:
  // The search for the value at one position of a group's sorted values. Keys order as values do.
  struct Search {
    uint64_t position;  // among the values in [low, high]
    uint64_t count;     // of the values in [low, high]
    uint64_t low;
    uint64_t high;
  };
  // What a pass gathers about one range of keys: the keys, or if too many, their histogram.
  struct Window {
    void Add(uint64_t key);
    void Merge(const Window& other);
    void StartHistogram();

    uint64_t low;
    uint64_t high;
    uint64_t max_keys = UINT64_MAX;
    int shift = 0;
    std::vector<uint64_t> keys;
    std::vector<uint64_t> histogram;
    uint64_t lowest_seen = UINT64_MAX;
    uint64_t highest_seen = 0;
  };
  struct Group {
    uint64_t count = 0;
    uint64_t low = UINT64_MAX;
    uint64_t high = 0;
    std::vector<uint64_t> keys;    // none are kept while all are equal
    std::vector<Search> searches;  // two per fraction
    std::vector<Window> windows;
  };

  void AddFirst(Group& group, std::span<const double> values);
  void CountKept(size_t values);
  void StartSearches(Group& group) const;
  static void Narrow(Search& search, Window& window);
  bool OpenWindows();

  PURLIN_MEMBERS(fractions_, budget_, expected_, kept_, first_pass_, overflowed_, groups_);
  std::vector<double> fractions_;
  size_t budget_ = 0;
  size_t expected_ = 0;
  size_t kept_ = 0;
  bool first_pass_ = true;
  bool overflowed_ = false;
  std::vector<Group> groups_;
};

}  // namespace purlin
