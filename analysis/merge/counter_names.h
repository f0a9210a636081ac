// The names of the counters that some ranks have between them.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/merge/rank.h"

namespace purlin {

inline std::vector<std::string> CounterNamesOf(const Rank& rank) {
  std::vector<std::string> names;
  names.reserve(rank.counters.size());
  for (size_t i = 0; i < rank.counters.size(); ++i) names.push_back(rank.counters[i]);
  return names;
}

// A rank may have thousands of counters, and nearly always the same as the rank before it. Such a
// rank costs one comparison.
class CounterUnion {
 public:
  void Add(const std::vector<std::string>& of_rank) {
    if (of_rank == last_) return;
    last_ = of_rank;
    all_.insert(last_.begin(), last_.end());
  }
  void Merge(CounterUnion other) { all_.merge(other.all_); }

  const std::set<std::string>& all() const { return all_; }

 private:
  std::vector<std::string> last_;
  std::set<std::string> all_;
};

}  // namespace purlin
