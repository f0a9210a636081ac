// One suite for both catalogues.
#include "store/catalogue.h"

#include <random>
#include <thread>

#include "base/strings.h"
#include "store/rocks_catalogue.h"
#include "tests/support/etcd_process.h"

namespace purlin {
namespace {

using Contents = std::map<std::string, std::string>;

class CatalogueTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "etcd" && !etcd_.emplace().installed())
      GTEST_SKIP() << "etcd is not installed";
    Reopen();
  }

  void Reopen() {
    catalogue_.reset();
    ASSERT_OK_AND_ASSIGN(catalogue_, etcd_ ? OpenEtcdCatalogue(etcd_->options())
                                           : OpenRocksCatalogue(folder_.path()));
  }

  Contents Below(const std::string& prefix) {
    Contents found;
    EXPECT_OK(catalogue_->ForEach(prefix, [&](const Entry& entry) {
      found[entry.key] = entry.value;
      return absl::OkStatus();
    }));
    return found;
  }

  TempFolder folder_;
  std::optional<EtcdProcess> etcd_;
  std::unique_ptr<Catalogue> catalogue_;
};

TEST_P(CatalogueTest, AgreesWithAMapUnderRandomTransactions) {
  std::mt19937 random(7);
  const auto key = [&](size_t length) {
    std::string text;
    while (text.size() < length) text += std::string_view("a/\0\xff", 4)[random() % 4];
    return text;
  };
  Contents model;
  std::map<std::string, int> writes;            // how often each key has changed
  std::vector<std::pair<Entry, int>> readings;  // with that count at the time
  for (int step = 0; step < 400; ++step) {
    ASSERT_OK_AND_ASSIGN(const Entry read, catalogue_->Get(key(1 + random() % 3)));
    ASSERT_EQ(read.exists(), model.contains(read.key));
    ASSERT_EQ(read.value, read.exists() ? model[read.key] : "");
    readings.emplace_back(read, writes[read.key]);

    const auto& [old, count] =
        readings[readings.size() - 1 - random() % std::min<size_t>(readings.size(), 30)];
    const bool holds = old.exists() ? writes[old.key] == count : !model.contains(old.key);
    const std::string target = key(1 + random() % 3);
    const size_t kind = random() % 10;
    Transaction change;
    change.Expect(old);
    kind < 7   ? change.Put(target, StrCat(step))
    : kind < 9 ? change.Delete(target)
               : change.DeletePrefix(target);
    ASSERT_OK_AND_ASSIGN(const bool committed, catalogue_->Commit(change));
    ASSERT_EQ(committed, holds) << "step " << step;
    if (committed) {
      std::erase_if(model, [&](const auto& entry) {
        const bool touched = kind == 9 ? entry.first.starts_with(target) : entry.first == target;
        writes[entry.first] += touched ? 1 : 0;
        return touched;
      });
      if (kind < 7) model[target] = StrCat(step);
    }
    if (step % 100 == 99) Reopen();
    const std::string prefix = key(random() % 3);
    Contents expected = model;
    std::erase_if(expected, [&](const auto& entry) { return !entry.first.starts_with(prefix); });
    ASSERT_EQ(Below(prefix), expected) << "step " << step;
  }
}

TEST_P(CatalogueTest, RacingUpdatesLoseNothing) {
  const auto count = [&] {
    for (int i = 0; i < 20; ++i) {
      EXPECT_OK(catalogue_->Update([&](Transaction& change) -> absl::Status {
        ASSIGN_OR_RETURN(const Entry entry, catalogue_->Get("tally"));
        change.Expect(entry).Put(entry.key, entry.value + "|");
        return absl::OkStatus();
      }));
    }
  };
  {
    const std::array<std::jthread, 3> threads = {std::jthread(count), std::jthread(count),
                                                 std::jthread(count)};
  }
  EXPECT_EQ(Below("tally")["tally"].size(), 60);
}

TEST_P(CatalogueTest, ASnapshotIsOfOneMomentAndLiveKeysGoWithTheProcess) {
  for (int batch = 0; batch < 25; ++batch) {
    Transaction change;
    for (int i = 0; i < 100; ++i) change.Put(StrCat("key/", 1000 + 100 * batch + i), "");
    ASSERT_OK(catalogue_->Commit(change.Put("live/me", "")));
  }
  EXPECT_EQ(Below("").size(), 2501);
  int seen = 0;
  ASSERT_OK(catalogue_->Snapshot([&](const Entry&) {
    return seen++ > 0 ? absl::OkStatus()
                      : catalogue_->Commit(Transaction().DeletePrefix("key/")).status();
  }));
  EXPECT_EQ(seen, 2500);
  Reopen();
  EXPECT_THAT(Below(""), testing::IsEmpty());
}

TEST_P(CatalogueTest, RefusesWhatEtcdCouldNotTake) {
  EXPECT_THAT(catalogue_->Commit(Transaction().Put("big", std::string(2 << 20, 'x'))),
              FailsWith("too large"));
  EXPECT_THAT(catalogue_->Commit(Transaction().Put("a/b", "").DeletePrefix("a/")),
              FailsWith("both puts and deletes"));
}

INSTANTIATE_TEST_SUITE_P(Both, CatalogueTest, testing::Values("rocks", "etcd"),
                         [](const auto& each) { return each.param; });

}  // namespace

}  // namespace purlin
