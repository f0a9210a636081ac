#include "report/spilled_rows.h"

#include <algorithm>
#include <random>

#include "base/strings.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(SpilledRows, BatchesMergeAsOneStableSort) {
  std::mt19937 random(1);
  for (const bool streamed : {false, true}) {
    SpilledRows spilled(std::make_shared<ScratchSpace>(/*memory_budget=*/0));
    std::vector<SpilledRows::KeyedRow> all;
    for (const int size : {100, 0, 1, 32, 33, 0}) {
      std::vector<SpilledRows::KeyedRow> batch(size);
      for (SpilledRows::KeyedRow& each : batch) {
        each = {{random() % 2, random() % 5},
                {all.size(), StrCat("kernel ", random()), 0.1, true, Cell()}};
        all.push_back(each);
      }
      ASSERT_OK(spilled.AddBatch(batch));
    }
    std::ranges::stable_sort(all, {}, &SpilledRows::KeyedRow::key);
    Table table;
    ASSERT_OK(std::move(spilled).MoveInto(table, streamed));
    EXPECT_EQ(table.rows.empty(), streamed);
    std::vector<Row> rows;
    ASSERT_OK(table.ForEachRow([&](const Row& row) {
      rows.push_back(row);
      return true;
    }));
    EXPECT_TRUE(std::ranges::equal(rows, all, {}, {}, &SpilledRows::KeyedRow::row));
  }
}

}  // namespace
}  // namespace purlin
