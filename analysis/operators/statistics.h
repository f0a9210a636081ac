// Statistics of many groups of values, gathered rank by rank.
#pragma once

#include <cstdint>
#include <deque>
#include <span>

#include "analysis/operators/spill.h"
#include "base/numbers.h"

namespace purlin {

struct Statistics {
  int64_t count = 0;
  double total = 0;  // the only one that a bundle's weights scale
  double mean = kNullDouble;
  double median = kNullDouble;
  double deviation = kNullDouble;  // divides by count - 1
  double min = kNullDouble;
  double max = kNullDouble;

  Statistics Times(double factor) const;
};

class Samples {
 public:
  // Groups are numbered from 0, in the order of these calls.
  size_t AddGroup();
  absl::Status Add(size_t group, std::span<const double> values, double weight = 1);
  absl::Status Finish();
  const Statistics& Get(size_t group) const { return groups_[group].statistics; }

 private:
  struct Sample {
    size_t group;
    double value;
  };
  struct Group {
    Statistics statistics;
    double squares = 0;  // of the differences from the mean
  };
  std::deque<Group> groups_;
  Spill<Sample> samples_;
};

// How a total differs between the ranks that have it.
struct RankSpread {
  int64_t ranks = 0;
  double min = kNullDouble;
  double max = kNullDouble;
  int64_t max_rank = kNullInt;

  void Add(int rank, double value);
};

}  // namespace purlin
