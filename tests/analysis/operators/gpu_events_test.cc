#include "analysis/operators/activity.h"
#include "tests/support/shard_builder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(GpuEvents, ThatShareARecordKeepTheirOwnTimesAndComeInOrderOfStart) {
  const Rank rank =
      Rank::Join(RankOf(0, {TraceShard({{"a", 300, 5}, {"b", 200, 6}, {"a", 100, 7}})})).value();
  const Activity activity = Activity::Of(rank).value();
  std::vector<std::string> events;
  for (const GpuEvent& event : activity.events) {
    events.push_back(
        StrCat(activity.NameOf(event), event.launch, " ", event.start, "-", event.end));
  }
  EXPECT_THAT(events, testing::ElementsAre("a2 100-107", "b1 200-206", "a0 300-305"));
}

}  // namespace
}  // namespace purlin
