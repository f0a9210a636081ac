#include "analysis/choice/launch_filter.h"

#include "tests/support/testing.h"

namespace purlin {
namespace {

using ::testing::ElementsAre;
using TypedWords = std::vector<std::string>;

// Of the dispatches 0 to 12, each on the GPU of the same number.
std::string KeptBy(const TypedWords& dispatches, const TypedWords& gpus = {}) {
  const absl::StatusOr<LaunchFilter> filter = LaunchFilter::Parse(dispatches, gpus);
  if (!filter.ok()) return "refused";
  std::vector<int64_t> kept;
  for (int id = 0; id <= 12; ++id) {
    if (filter->Keeps(id, id)) kept.push_back(id);
  }
  return ListRanges(kept);
}

TEST(LaunchFilter, ReadsListsAsTypedWhetherOrNotAShellSplitThem) {
  for (const auto& [text, kept] :
       std::vector<std::pair<std::string, std::string>>{{"5, 7", "5, 7"},
                                                        {"5 7", "5, 7"},
                                                        {"5 , 7", "5, 7"},
                                                        {"5;7,", "5, 7"},
                                                        {"3 - 7", "3-7"},
                                                        {"3 -7", "3-7"},
                                                        {"3–7", "3-7"},
                                                        {"3 : 7", "3-7"},
                                                        {"< 9", "0-8"},
                                                        {"<= 9", "0-9"},
                                                        {"> 9", "10-12"},
                                                        {"10:", "10-12"},
                                                        {"1 - 2, 4 > 10", "1-2, 4, 11-12"},
                                                        {"< 2 > 10", "0-1, 11-12"},
                                                        {"1.?", "1, 10-12"}}) {
    EXPECT_EQ(KeptBy({text}), kept) << text;
    const std::vector<std::string_view> words = SplitWords(text);
    EXPECT_EQ(KeptBy({words.begin(), words.end()}), kept) << text;
  }
}

TEST(LaunchFilter, RefusesWhatItCouldOnlyMisread) {
  for (const std::string text : {"3 to 7", "7 - 3", "3..7", "1,000", "5, x", "-3", "<", "< 0",
                                 "> 3 < 9", "3-5-7", "(", "99999999999999999999"}) {
    EXPECT_EQ(KeptBy({text}), "refused") << text;
    const std::vector<std::string_view> words = SplitWords(text);
    EXPECT_EQ(KeptBy({words.begin(), words.end()}), "refused") << text;
  }
  EXPECT_THAT(LaunchFilter::Parse({"> 3", "< 9"}, {}), FailsWith("write 4-8"));
  EXPECT_OK(LaunchFilter::Parse({"0-2", "> 1"}, {}).status());
}

TEST(LaunchFilter, ReadsGpusInTheSameWay) {
  EXPECT_EQ(KeptBy({}, {"0 2, 4 - 6"}), "0, 2, 4-6");
  EXPECT_EQ(KeptBy({"> 4"}, {"4", "-", "6"}), "5-6");
  EXPECT_EQ(KeptBy({}, {"> 4"}), "refused");
}

TEST(IdList, AnOpenRangeDoesNotTakeTheNextWord) {
  EXPECT_THAT(RejoinIdWords(TypedWords{"10:", "3"}), ElementsAre("10:", "3"));
}

}  // namespace
}  // namespace purlin
