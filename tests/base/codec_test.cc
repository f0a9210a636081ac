#include "base/codec.h"

#include <absl/container/flat_hash_map.h>

#include <bit>
#include <cmath>
#include <set>

#include "shard/skips.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

class HiddenSum {
 public:
  void Add(double value) { values_.push_back(total_ += value); }
  bool operator==(const HiddenSum&) const = default;

 private:
  PURLIN_MEMBERS(total_, values_);
  double total_ = 0;
  std::vector<double> values_ = {-1};
};

struct CodedPoint {
  uint32_t id = 0;
  std::array<double, 2> place{};
  bool operator==(const CodedPoint&) const = default;
};

struct CodedTree {
  std::string name;
  std::string_view kind;
  long double total = 0;
  std::vector<CodedPoint> points;
  std::vector<bool> flags;
  std::optional<int64_t> limit;
  std::variant<std::monostate, bool, std::string> setting;
  std::map<std::pair<std::string, int>, std::set<std::string>> sets;
  absl::flat_hash_map<uint32_t, HiddenSum> sums;
  std::vector<CodedTree> children;
  bool operator==(const CodedTree&) const = default;
};

CodedTree TreeToCode() {
  CodedTree tree = {.name = std::string("a\0\xff", 3),
                    .kind = "constant",
                    .total = 1 / 3.0L,
                    .points = {{1, {0.1, -2}}, {2, {1e300, 5e-324}}},
                    .flags = {true, false, true},
                    .limit = INT64_MIN,
                    .setting = std::string(300, 'x'),
                    .sets = {{{"k", 1}, {"b", "a"}}, {{"", -1}, {}}}};
  tree.sums[7].Add(0.1);
  tree.children = {tree, {.kind = "other", .setting = true}};
  return tree;
}

TEST(Codec, GivesBackAnEqualValue) {
  ASSERT_OK_AND_ASSIGN(const CodedTree tree, DecodeValue<CodedTree>(EncodeValue(TreeToCode())));
  EXPECT_TRUE(tree == TreeToCode());
}

TEST(Codec, KeepsEveryBitOfANumber) {
  for (const double number : {-0.0, std::nan("7"), 0.1 + 0.2}) {
    EXPECT_EQ(std::bit_cast<uint64_t>(*DecodeValue<double>(EncodeValue(number))),
              std::bit_cast<uint64_t>(number));
  }
}

TEST(Codec, KeepsMessagesAndTheNumbersOfPooledStrings) {
  std::pair<Skips, StringPool> value;
  value.first.Add()->set_kind("lost");
  value.second.Intern("z");
  value.second.Intern("a");
  ASSERT_OK_AND_ASSIGN(const auto same, DecodeValue<decltype(value)>(EncodeValue(value)));
  EXPECT_EQ(same.first.at(0).kind(), "lost");
  EXPECT_EQ(same.second.Find("a"), 1U);
}

TEST(Codec, SendsASharedObjectOnce) {
  using Pointers = std::vector<std::shared_ptr<const std::string>>;
  const auto text = std::make_shared<const std::string>(1000, 'x');
  const std::string bytes = EncodeValue(Pointers{text, nullptr, text});
  EXPECT_LT(bytes.size(), 1100U);
  ASSERT_OK_AND_ASSIGN(const Pointers same, DecodeValue<Pointers>(bytes));
  EXPECT_EQ(*same[0], *text);
  EXPECT_EQ(same[1], nullptr);
  EXPECT_EQ(same[2], same[0]);
}

TEST(Codec, RefusesBytesThatAreCutOrTooLong) {
  const std::string bytes = EncodeValue(TreeToCode());
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(absl::IsDataLoss(DecodeValue<CodedTree>(bytes.substr(0, size)).status())) << size;
  }
  EXPECT_FALSE(DecodeValue<CodedTree>(bytes + "x").ok());
  EXPECT_FALSE(DecodeValue<std::vector<double>>("\xff\xff\xff\xff\xff\xff\xff\x7f").ok());
}

}  // namespace
}  // namespace purlin
