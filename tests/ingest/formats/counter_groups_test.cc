#include "ingest/formats/csv/counter_groups.h"

#include <cmath>
#include <random>

#include "base/field_ends.h"
#include "shard/shard.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(CounterGroups, KeepEveryValueOfAWideTableWhateverItsSizeAndPlace) {
  constexpr size_t kCounters = 135;
  constexpr size_t kRows = kRowsPerGroup + 77;
  const std::vector<std::string> texts = {
      "0",   "0.0",       "7",          "1234567.0",    "99999999.0",
      "",    "100000000", "2147483647", "2147483648.0", "9007199254740992",
      "0.5", "-3",        "10.05"};
  std::mt19937 random(1);
  std::vector<std::string> names(kCounters);
  std::vector<ColumnSpec> columns(kCounters);
  for (size_t i = 0; i < kCounters; ++i)
    columns[i] = {names[i] = StrCat("c", i), ColumnType::kNumber};
  ShardWriter writer;
  TableWriter& table = writer.AddTable("wide", columns);
  CounterGroups groups(kCounters);
  CounterCells cells(kCounters);
  std::vector<std::vector<double>> expected(kCounters);
  std::vector<uint32_t> buffer;
  std::vector<uint32_t> left;
  for (size_t row = 0; row < kRows; ++row) {
    std::string line;
    for (size_t i = 0; i < kCounters; ++i) {
      // Each column draws from so many of the texts.
      const std::string& text = texts[random() % (1 + i % texts.size())];
      StrAppend(&line, i == 0 ? "" : ",", text);
      expected[i].push_back(text.empty() ? kNullDouble : std::stod(text));
    }
    cells.StartRow();
    cells.SetWholeNumbers(0, line, FindFieldEnds(line, ',', buffer), 0, kCounters, left);
    for (const uint32_t i : left) {
      ASSERT_THAT(expected[i].back(), testing::AnyOf(0.5, -3, 10.05));
      cells.Set(i, expected[i].back());
    }
    cells.KeepRow();
    if (row % 100 != 99 && row + 1 < kRows) continue;
    groups.Add(std::exchange(cells, CounterCells(kCounters)));
    ASSERT_TRUE(groups.Write(table, /*only_full=*/row + 1 < kRows).ok());
  }
  const auto shard = Shard::Open(writer.Finish().value()).value();
  const ShardTable& stored = *shard->FindTable("wide");
  EXPECT_EQ(stored.group_rows(0), kRowsPerGroup);
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  for (size_t i = 0; i < kCounters; ++i) {
    EXPECT_TRUE(std::ranges::equal(stored.ReadNumbers(names[i]).value(), expected[i], same)) << i;
  }
}

}  // namespace
}  // namespace purlin
