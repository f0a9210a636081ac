#include <random>

#include "base/numbers.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(Numbers, WantTheWholeText) {
  EXPECT_EQ(ParseInt("+9007199254740993"), 9007199254740993);
  EXPECT_EQ(ParseDouble("0.00000000e+00"), 0.0);
  for (const char* text : {"", "1x", "+-1", " 1", "9223372036854775808"}) {
    EXPECT_EQ(ParseInt(text), std::nullopt) << text;
  }
  for (const char* text : {"", "nan", "inf", "1e999", "1,5"}) {
    EXPECT_EQ(ParseDouble(text), std::nullopt) << text;
  }
}

TEST(Numbers, EveryDoubleReadsBackTheSame) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 5000; ++i) {
    const double value = i % 2 == 0 ? std::bit_cast<double>(random())
                                    : static_cast<double>(random() % 1000000007) / 4096;
    if (!std::isfinite(value)) continue;
    std::string text;
    AppendDouble(value, text);
    ASSERT_EQ(ParseDouble(text), value) << text;
  }
}

TEST(Numbers, AreShownToPeopleInThreeDigits) {
  EXPECT_EQ(GroupDigits("-1234567.8912"), "-1,234,567.8912");
  EXPECT_EQ(HumanDuration(1'424'000), "1.42 ms");
  EXPECT_EQ(HumanDuration(999'600), "1.00 ms");
  EXPECT_EQ(HumanQuantity(3.687e12, "B/s"), "3.69 TB/s");
}

TEST(Strings, ListAndCount) {
  EXPECT_EQ(ListRanges(std::vector<int64_t>{0, 1, 2, 3, 7, 9, 10}), "0-3, 7, 9-10");
  EXPECT_EQ(Counted(1, "launch", "launches"), "1 launch");
  EXPECT_EQ(Counted(1200, "launch", "launches"), "1,200 launches");
}

TEST(Strings, OrderNumbersByValue) {
  std::vector<std::string> names = {"node10", "node2", "node02", "node", "a100"};
  std::ranges::sort(names, NaturalLess);
  EXPECT_THAT(names, testing::ElementsAre("a100", "node", "node02", "node2", "node10"));
}

TEST(Utf8, EscapesBytesAndKeepsNamesDistinct) {
  EXPECT_EQ(ToValidUtf8("caf\xe9 \xc2\xb5s"), "caf\\xE9 µs");
  EXPECT_NE(ToValidUtf8("k\xfe"), ToValidUtf8("k\xff"));
  EXPECT_FALSE(IsValidUtf8("\xed\xa0\x80"));  // a surrogate
  EXPECT_FALSE(IsValidUtf8("\xc0\xaf"));      // an overlong slash
}

TEST(Utf8, NamesCannotSteerATerminal) {
  EXPECT_EQ(Printable("a\x1b[2Jb"), "a\\x1b[2Jb");
  EXPECT_THAT(Printable("\xc2\x9b"), testing::Not(testing::HasSubstr("\x9b")));
}

TEST(Utf8, MeasuresWideCharacters) {
  EXPECT_EQ(DisplayWidth("a核µ"), 4);
  EXPECT_EQ(FirstColumns("a核µ", 2), "a");
  EXPECT_EQ(LastColumns("a核µ", 3), "核µ");
}

}  // namespace
}  // namespace purlin
