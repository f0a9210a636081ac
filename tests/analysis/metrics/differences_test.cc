#include "analysis/metrics/differences.h"

#include <array>

#include "base/numbers.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

struct OutlinedValue {
  std::string quantity;
  double value;
  double percent_of_peak = kNullDouble;
};

pb::SourceOutline::Model ModelWith(const std::vector<OutlinedValue>& values) {
  pb::SourceOutline::Model model;
  pb::SourceOutline::MetricTable& table = *model.add_tables();
  table.set_shown(true);
  for (const auto& [quantity, value, percent_of_peak] : values) {
    pb::SourceOutline::Metric& metric = *table.add_metrics();
    metric.set_name("sol." + quantity);
    metric.set_quantity(quantity);
    metric.set_value(value);
    metric.set_percent_of_peak(percent_of_peak);
  }
  return model;
}

TEST(Differences, AUnitThatWakesUpComesFirstAndARareEventLast) {
  const auto before =
      ModelWith({{"rare", 0.01, 0.01}, {"noise", 100}, {"count", 10}, {"mfma_utilization", 0, 0}});
  const auto after =
      ModelWith({{"rare", 0.1, 0.1}, {"noise", 103}, {"count", 100}, {"mfma_utilization", 70, 70}});
  const SourceDifferences differences = FindDifferences(std::array{&before, &after});
  std::vector<std::string> order;
  order.reserve(differences.metrics.size());
  for (const auto& metric : differences.metrics) order.push_back(metric.metric->quantity());
  EXPECT_THAT(order, testing::ElementsAre("mfma_utilization", "count", "rare"));
  EXPECT_THAT(differences.metrics[0].values, testing::ElementsAre(0, 70));
  EXPECT_THAT(differences.hardware[1].only_here, testing::ElementsAre("the matrix cores (MFMA)"));
  EXPECT_THAT(differences.hardware[1].only_in_first, testing::IsEmpty());
}

TEST(Differences, WhatOneSourceDidNotMeasureIsNoDifference) {
  const auto with = ModelWith({{"lds_instructions", 5}});
  const auto without = ModelWith({{"lds_instructions", kNullDouble}});
  const SourceDifferences differences =
      FindDifferences(std::array<const pb::SourceOutline::Model*, 3>{&with, &without, nullptr});
  EXPECT_TRUE(differences.first_has_metrics);
  EXPECT_TRUE(differences.metrics.empty());
  EXPECT_TRUE(differences.hardware[1].only_in_first.empty());
}

}  // namespace
}  // namespace purlin
