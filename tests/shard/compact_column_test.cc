#include "shard/compact_column.h"

#include "shard/shard_writer.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(CompactColumn, GivesEveryRowItsValueHoweverManyValuesThereAre) {
  constexpr int64_t kRows = 70'000;
  for (const int64_t distinct : {1, 3, 65'535, 65'536, 65'537}) {
    const auto value_of = [&](int64_t row) {
      return row % distinct == 1 ? kNullInt : (row % distinct) << 33;
    };
    ShardWriter writer;
    TableWriter& written = writer.AddTable("t", {{"stream"}});
    for (int64_t row = 0; row < kRows; ++row) written.AddRow({value_of(row)});
    const std::shared_ptr<const Shard> shard = *Shard::Open(*writer.Finish());
    const CompactColumn column = *CompactColumn::Read(*shard->FindTable("t"), "stream");
    for (int64_t row = 0; row < kRows; ++row) ASSERT_EQ(column[row], value_of(row)) << distinct;
    EXPECT_EQ((*CompactColumn::Read(*shard->FindTable("t"), "queue"))[kRows - 1], kNullInt);
  }
}

}  // namespace
}  // namespace purlin
