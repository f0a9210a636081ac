#include "shard/shard.h"

#include <random>

#include "shard/shard_writer.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

std::string SmallShard() {
  ShardWriter writer;
  writer.info().set_host("node1");
  TableWriter& table = writer.AddTable("calls", {{"name", ColumnType::kText}, {"start"}});
  for (int i = 0; i < 50; ++i) table.AddRow({writer.Intern(i % 2 == 0 ? "a" : "b"), i * 1000});
  const std::shared_ptr<const ByteSource> source = *writer.Finish();
  std::string bytes(source->size(), '\0');
  EXPECT_OK(source->Read(0, bytes));
  return bytes;
}

absl::Status OpenAndVerify(std::string bytes) {
  ASSIGN_OR_RETURN(const auto shard, Shard::Open(BytesInMemory(std::move(bytes))));
  return shard->Verify();
}

TEST(Shard, KeepsEveryValueOfEveryWidth) {
  std::mt19937_64 random(3);
  for (const int bits : {1, 8, 9, 16, 17, 32, 33, 53, 64}) {
    // No memory budget, so that the bytes go through the scratch file.
    ShardWriter writer(std::make_shared<ScratchSpace>(0));
    TableWriter& table = writer.AddTable("t", {{"i"}, {"x", ColumnType::kNumber}});
    std::vector<int64_t> integers;
    std::vector<double> numbers;
    for (size_t row = 0; row < 2 * kRowsPerGroup + 5; ++row) {
      const auto value = static_cast<int64_t>((random() >> (64 - bits)) - 100);
      const bool null = row > kRowsPerGroup && random() % 10 == 0;
      integers.push_back(null ? kNullInt : value);
      numbers.push_back(null ? kNullDouble : static_cast<double>(value) / (bits % 2 + 1));
      table.AddRow({integers.back(), TableWriter::NumberBits(numbers.back())});
    }
    ASSERT_OK_AND_ASSIGN(const auto shard, Shard::Open(*writer.Finish()));
    const ShardTable& stored = *shard->FindTable("t");
    EXPECT_EQ(*stored.ReadIntegers("i"), integers) << bits;
    EXPECT_TRUE(std::ranges::equal(*stored.ReadNumbers("x"), numbers, [](double a, double b) {
      return a == b || (std::isnan(a) && std::isnan(b));
    })) << bits;
    EXPECT_EQ(*stored.ReadIntegers("absent"), std::vector(integers.size(), kNullInt));
  }
}

TEST(Shard, NoticesAnyChangedByteAndAnyCut) {
  const std::string whole = SmallShard();
  ASSERT_OK(OpenAndVerify(whole));
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 0x04;
    EXPECT_FALSE(OpenAndVerify(changed).ok()) << "byte " << i;
    EXPECT_TRUE(absl::IsDataLoss(OpenAndVerify(whole.substr(0, i)))) << "cut at " << i;
  }
}

TEST(Shard, RefusesALaterVersionByNumber) {
  std::string bytes = SmallShard();
  bytes[kShardMagic.size()] = 99;
  EXPECT_THAT(OpenAndVerify(bytes), FailsWith("version 99"));
}

}  // namespace
}  // namespace purlin
