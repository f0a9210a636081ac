#include "base/parallel.h"

#include <atomic>
#include <numeric>
#include <stdexcept>

#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(Parallel, DeliversResultsInOrder) {
  std::vector<size_t> results;
  ASSERT_OK(ParallelMap<size_t>(
      500, [](size_t i) { return i; },
      [&](size_t, size_t result) {
        results.push_back(result);
        return absl::OkStatus();
      }));
  std::vector<size_t> expected(500);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(results, expected);
}

TEST(Parallel, ReportsTheEarliestFailure) {
  const auto fail_from_40 = [](size_t i) {
    return i < 40 ? absl::OkStatus() : InvalidArgument("item %d.", i);
  };
  for (int trial = 0; trial < 20; ++trial) {
    EXPECT_THAT(ParallelFor(100, fail_from_40), FailsWith("item 40."));
  }
}

TEST(Parallel, AnExceptionFailsOnlyItsLoop) {
  const auto throw_from_40 = [](size_t i) {
    if (i >= 40) throw std::bad_alloc();
    return absl::OkStatus();
  };
  EXPECT_TRUE(absl::IsResourceExhausted(ParallelFor(100, throw_from_40)));
  EXPECT_THAT(ParallelMap<size_t>(
                  100, [](size_t i) { return i; },
                  [](size_t, size_t) -> absl::Status { throw std::length_error("too long"); }),
              FailsWith("too long"));
  EXPECT_OK(ParallelFor(40, throw_from_40));
}

TEST(Parallel, LoopsNest) {
  std::atomic<size_t> sum = 0;
  ASSERT_OK(ParallelFor(20, [&](size_t i) {
    return ParallelFor(20, [&](size_t j) {
      sum += i * 20 + j;
      return absl::OkStatus();
    });
  }));
  EXPECT_EQ(sum, 399 * 400 / 2);
}

}  // namespace
}  // namespace purlin
