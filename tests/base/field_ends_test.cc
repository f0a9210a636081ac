#include "base/field_ends.h"

#include <random>

#include "base/csv.h"
#include "base/digits.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

std::optional<std::vector<std::string>> FieldByField(std::string_view line) {
  CsvSplitter splitter(',');
  splitter.Reset(line.size());
  std::vector<std::string> fields;
  for (bool more = true; more;) {
    const std::optional<std::string_view> field = splitter.TakeField(line, more);
    if (!field) return std::nullopt;
    fields.emplace_back(*field);
  }
  return fields;
}

TEST(FieldEnds, AgreeWithReadingFieldByFieldWhereverABlockEnds) {
  const std::vector<std::string> plain = {"",
                                          "7",
                                          " 12 ",
                                          "\"\"",
                                          "\"a, b\"",
                                          "\",\"",
                                          std::string(61, 'x'),
                                          '"' + std::string(70, ',') + '"'};
  const std::vector<std::string> awkward = {"\"", "a\"b\"", "\"a\"b", " \"a\"", "\"a\"\"b\""};
  std::mt19937 random(1);
  std::vector<uint32_t> buffer;
  for (int round = 0; round < 5000; ++round) {
    const bool is_plain = round % 2 == 0;
    std::string line = plain[random() % plain.size()];
    for (size_t i = random() % 20; i > 0; --i) {
      const auto& choices = is_plain || random() % 8 != 0 ? plain : awkward;
      line += "," + choices[random() % choices.size()];
    }
    const std::span<const uint32_t> ends = FindFieldEnds(line, ',', buffer);
    ASSERT_TRUE(!is_plain || !ends.empty()) << line;
    if (ends.empty()) continue;
    std::vector<std::string> fields(ends.size());
    for (size_t i = 0; i < ends.size(); ++i) fields[i] = FieldAt(line, ends, i);
    ASSERT_EQ(fields, FieldByField(line)) << line;
  }
}

TEST(Digits, OfEveryLengthAreReadAndAnyOtherByteIsRefused) {
  const std::string all = "9081726354453627189";
  for (size_t size = 1; size <= 18; ++size) {
    const std::string digits = all.substr(0, size);
    EXPECT_EQ(ParseDigits(digits), std::stoll(digits));
    for (size_t at = 0; at < size; ++at) {
      for (const char other : {'/', ':', '.', ' ', '\0', '\xb5'}) {
        std::string text = digits;
        text[at] = other;
        EXPECT_EQ(ParseDigits(text), std::nullopt) << text;
      }
    }
  }
  EXPECT_EQ(ParseDigits(""), std::nullopt);
  EXPECT_EQ(ParseDigits(all), std::nullopt);
}

}  // namespace
}  // namespace purlin
