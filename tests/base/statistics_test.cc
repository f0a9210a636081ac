#include "base/statistics.h"

#include <cmath>

#include "base/intervals.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(Statistics, TheMedianIsHalfwayBetweenTheMiddleValues) {
  EXPECT_EQ(Median<double>({9, 1, 4}), 4);
  EXPECT_EQ(Median<double>({9, 1, 4, 2}), 3);
  EXPECT_EQ(Median<int64_t>({INT64_MAX, INT64_MAX - 2}), INT64_MAX - 1);
  EXPECT_TRUE(std::isnan(Median<double>({})));
}

TEST(Statistics, AQuantileStaysWithinTheValues) {
  EXPECT_EQ(Quantile({30, 10, 20}, 0.625), 25);
  EXPECT_EQ(Quantile({30, 10, 20}, 0.9), 30);
  EXPECT_EQ(Quantile({30, 10, 20}, 0), 10);
}

TEST(Intervals, OverlapCountsOnce) {
  EXPECT_EQ(UnionLength({{20, 30}, {0, 10}, {2, 4}, {8, 12}}), 22);
  EXPECT_EQ(UnionLength({}), 0);
}

}  // namespace
}  // namespace purlin
