#include "base/exact_quantiles.h"

#include <random>

#include "base/numbers.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

double BySorting(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double place = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(place);
  const double above = values[std::min(below + 1, values.size() - 1)];
  return values[below] + (above - values[below]) * (place - static_cast<double>(below));
}

TEST(ExactQuantiles, CountTheEqualValuesThatCameBeforeTheFirstOtherOne) {
  const std::vector<double> fives(6, 5);
  const std::vector<double> others = {9, kNullDouble, 9, 9};
  ExactQuantiles added({0.5, 0.75});
  ExactQuantiles merged = added;
  for (const std::vector<double>& values : {fives, others}) {
    added.Add(0, values);
    ExactQuantiles part({0.5, 0.75});
    part.Add(0, values);
    merged.Merge(part);
  }
  for (ExactQuantiles* quantiles : {&added, &merged}) {
    ASSERT_FALSE(quantiles->NeedsAnotherPass());
    EXPECT_EQ(quantiles->Get(0, 0), 5);
    EXPECT_EQ(quantiles->Get(0, 1), 9);
  }
}

TEST(ExactQuantiles, AgreeWithSortingUnderAnyBudget) {
  const std::vector<double> fractions = {0, 0.25, 0.5, 1};
  std::mt19937_64 random(2);
  std::vector<std::vector<double>> groups = {{-3}, std::vector<double>(500, 7), {}, {}};
  for (int i = 0; i < 3001; ++i) {
    groups[2].push_back(static_cast<double>(random() % 20));
    groups[3].push_back(
        std::ldexp(static_cast<double>(random() % 2001) - 1000, static_cast<int>(random() % 30)));
  }
  for (const size_t budget : {8, 300, 100000}) {
    ExactQuantiles quantiles(fractions, budget);
    int passes = 0;
    do {
      ASSERT_LT(++passes, 70);
      for (size_t g = 0; g < groups.size(); ++g) quantiles.Add(g, groups[g]);
      quantiles.Add(0, kNullDouble);
    } while (quantiles.NeedsAnotherPass());
    EXPECT_EQ(passes == 1, budget == 100000);
    for (size_t g = 0; g < groups.size(); ++g) {
      for (size_t f = 0; f < fractions.size(); ++f) {
        EXPECT_EQ(quantiles.Get(g, f), BySorting(groups[g], fractions[f])) << g << ", " << budget;
      }
    }
    EXPECT_TRUE(std::isnan(quantiles.Get(groups.size(), 0)));
  }
}

}  // namespace
}  // namespace purlin
