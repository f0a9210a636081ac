#include "base/times.h"

#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(TimesTest, Durations) {
  EXPECT_EQ(*ParseDuration("90"), Milliseconds(90'000));
  EXPECT_EQ(*ParseDuration("1h30m"), Milliseconds(5'400'000));
  EXPECT_EQ(*ParseDuration("0.5d"), std::chrono::hours(12));
  for (const char* text : {"", "h", "-3s", "5 parsecs", "1h30", "99999999999w"})
    EXPECT_THAT(ParseDuration(text), FailsWith("a duration is")) << text;
}

TEST(TimesTest, Moments) {
  EXPECT_EQ(FormatMoment(*ParseMoment("2024-02-29T23:30:00-01:00")), "2024-03-01T00:30:00Z");
  EXPECT_EQ(*ParseMoment("1970-01-02"), 86'400'000'000);
  for (const char* text : {"2023-02-29", "infinite-future", "03/04/2024"})
    EXPECT_FALSE(ParseMoment(text).ok()) << text;
  EXPECT_FALSE(ParseMomentOrAge("2024").ok());
}

}  // namespace

}  // namespace purlin
