#include "analysis/operators/statistics.h"

#include <cmath>

#include "base/exact_quantiles.h"

namespace purlin {

Statistics Statistics::Times(double factor) const {
  return {count,        total * factor, mean * factor, median * factor, deviation * factor,
          min * factor, max * factor};
}

size_t Samples::AddGroup() {
  groups_.emplace_back();
  return groups_.size() - 1;
}

absl::Status Samples::Add(size_t group, std::span<const double> values, double weight) {
  auto& [statistics, squares] = groups_[group];
  std::vector<Sample> samples;
  samples.reserve(values.size());
  for (const double value : values) {
    if (statistics.count == 0) statistics.mean = value;
    const double difference = value - statistics.mean;
    statistics.mean += difference / static_cast<double>(++statistics.count);
    squares += difference * (value - statistics.mean);
    statistics.total += weight * value;
    statistics.min = std::fmin(statistics.min, value);
    statistics.max = std::fmax(statistics.max, value);
    samples.push_back({group, value});
  }
  return samples_.Append(samples);
}

absl::Status Samples::Finish() {
  RETURN_IF_ERROR(samples_.Seal());
  ExactQuantiles medians({0.5});
  do {
    RETURN_IF_ERROR(
        samples_.ForEach([&](const Sample& sample) { medians.Add(sample.group, sample.value); }));
  } while (medians.NeedsAnotherPass());
  for (size_t group = 0; group < groups_.size(); ++group) {
    auto& [statistics, squares] = groups_[group];
    if (statistics.count > 0) statistics.median = medians.Get(group, 0);
    if (statistics.count > 1)
      statistics.deviation = std::sqrt(squares / static_cast<double>(statistics.count - 1));
  }
  return absl::OkStatus();
}

void RankSpread::Add(int rank, double value) {
  if (ranks++ == 0 || value > max) {
    max = value;
    max_rank = rank;
  }
  min = std::fmin(min, value);
}

}  // namespace purlin
