#include "store/manifest.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/strings.h"

namespace purlin {
namespace {

pb::Manifest ThreeShards() {
  pb::Manifest message;
  for (int rank = 0; rank < 3; ++rank) {
    pb::ShardRecord& shard = *message.add_shards();
    shard.set_file(StrCat("file", rank));
    shard.mutable_source()->set_rank(rank);
    shard.set_set_aside(rank == 1);
  }
  return message;
}

std::vector<std::string> Describe(const Manifest& manifest) {
  std::vector<std::string> shards;
  for (const pb::ShardRecord& shard : manifest) {
    shards.push_back(StrCat(shard.file(), shard.set_aside() ? " aside" : ""));
  }
  return shards;
}

TEST(Manifest, HasTheBytesOfTheMessage) {
  const pb::Manifest message = ThreeShards();
  Manifest manifest;
  EXPECT_TRUE(Describe(manifest).empty());
  for (const pb::ShardRecord& shard : message.shards()) manifest.Add(shard);
  EXPECT_EQ(manifest.bytes(), message.SerializeAsString());
  EXPECT_EQ(manifest.size(), 3);
}

TEST(Manifest, PassesOverFieldsOfALaterVersion) {
  const std::string unknown_field = "\x78\x01";
  const absl::StatusOr<Manifest> manifest =
      Manifest::Parse(StrCat(unknown_field, ThreeShards().SerializeAsString(), unknown_field));
  ASSERT_TRUE(manifest.ok()) << manifest.status();
  EXPECT_EQ(manifest->size(), 3);
  EXPECT_EQ(Describe(*manifest), (std::vector<std::string>{"file0", "file1 aside", "file2"}));
}

TEST(Manifest, RefusesWhatTheMessageRefuses) {
  const auto agrees = [](const std::string& bytes) {
    pb::Manifest message;
    const absl::StatusOr<Manifest> manifest = Manifest::Parse(bytes);
    if (!message.ParseFromString(bytes)) return absl::IsDataLoss(manifest.status());
    return manifest.ok() && manifest->size() == message.shards_size();
  };
  const std::string whole = ThreeShards().SerializeAsString();
  for (size_t i = 0; i < whole.size(); ++i) {
    EXPECT_TRUE(agrees(whole.substr(0, i))) << "cut at " << i;
    std::string changed = whole;
    changed[i] = '\0';
    EXPECT_TRUE(agrees(changed)) << "zero at " << i;
  }
}

TEST(ManifestTest, GivesTheRecordsOfSomeRanks) {
  Manifest manifest;
  for (const int rank : {0, 2, 2, 5, 9}) {
    pb::ShardRecord shard;
    shard.mutable_source()->set_rank(rank);
    manifest.Add(shard);
  }
  const ManifestByRank by_rank(manifest);
  const auto ranks = [&](int first, int end) {
    std::vector<int> found;
    const Manifest part = *by_rank.OfRanks(first, end);
    for (const pb::ShardRecord& shard : part) found.push_back(shard.source().rank());
    return found;
  };
  EXPECT_THAT(ranks(0, 10), testing::ElementsAre(0, 2, 2, 5, 9));
  EXPECT_THAT(ranks(1, 9), testing::ElementsAre(2, 2, 5));
  EXPECT_THAT(ranks(9, 10), testing::ElementsAre(9));
  EXPECT_THAT(ranks(3, 5), testing::IsEmpty());
  EXPECT_THAT(ranks(10, 99), testing::IsEmpty());
}

}  // namespace
}  // namespace purlin
