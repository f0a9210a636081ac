#include "base/retry.h"

#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(RetryTest, PatienceDoesNotRunOutWhileAttemptsGetFurther) {
  int attempts = 0;
  const auto attempt = [&] {
    ++attempts;
    return absl::UnavailableError("busy");
  };
  EXPECT_THAT(Retrying({}, attempt, [&] { return attempts < 3; }), FailsWith("busy"));
  EXPECT_EQ(attempts, 3);
}

}  // namespace
}  // namespace purlin
