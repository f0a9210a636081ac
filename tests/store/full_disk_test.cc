// RocksDB itself meeting a full disk, on a real tmpfs.
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/file_descriptor.h"
#include "base/strings.h"
#include "store/store.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

// The kernel allows this only to a process with one thread, so ctest runs each test by itself.
bool MountPrivateDisk(const std::string& folder, int megabytes) {
  const std::string user = StrCat("0 ", getuid(), " 1");
  const std::string group = StrCat("0 ", getgid(), " 1");
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/uid_map") << user;
  std::ofstream("/proc/self/gid_map") << group;
  return mount("tmpfs", folder.c_str(), "tmpfs", 0, StrCat("size=", megabytes, "m").c_str()) == 0;
}

// The parameter is the disk's size in MB. At 6 the write-ahead log runs out, at 14 the first flush,
// and at 50 a compaction.
class FullDiskTest : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (!MountPrivateDisk(folder_.path(), GetParam()))
      GTEST_SKIP() << "this process may make no private mount, so there is no disk to fill";
  }
  void TearDown() override { umount2(folder_.path().c_str(), MNT_DETACH); }

  void Fill(const std::string& name) const {
    const auto file = FileDescriptor::Open(folder_.path() + name, O_WRONLY | O_CREAT | O_APPEND);
    while (file->Write(std::string(4096, 'x')).ok()) {
    }
  }

  TempFolder folder_;
};

TEST_P(FullDiskTest, KeepsEveryAcknowledgedCommitAndResumes) {
  const std::string data = folder_.path() + "/data";
  const std::string value(20'000, 'v');
  folder_.Write("spare", std::string(3 << 20, 'x'));
  std::array<int, 4> acknowledged = {};
  {
    ASSERT_OK_AND_ASSIGN(const Store store, Store::Open({.folder = data}));
    std::array<std::jthread, 4> writers;
    for (size_t i = 0; i < writers.size(); ++i) {
      writers[i] = std::jthread([&, i] {
        absl::Status status;
        for (int& count = acknowledged[i]; status.ok(); count += status.ok() ? 1 : 0) {
          // With the reserve, nothing turns it away before RocksDB does.
          const std::string key = StrCat(i, "/", count);
          status = store.catalogue->Commit(Transaction().Put(key, value).MayUseReserve()).status();
          EXPECT_OK(store.catalogue->Get(key));
        }
        EXPECT_TRUE(IsOutOfSpace(status)) << status;
      });
    }
  }
  Fill("/spare");

  ASSERT_OK_AND_ASSIGN(const Store store, Store::Open({.folder = data}));
  EXPECT_THAT(Store::Open({.folder = data}), FailsWith("in use"));
  const auto expect_all = [&] {
    for (size_t i = 0; i < acknowledged.size(); ++i) {
      for (int count = 0; count < acknowledged[i]; ++count)
        ASSERT_TRUE(store.catalogue->Get(StrCat(i, "/", count))->value == value);
    }
  };
  EXPECT_GT(acknowledged[0] + acknowledged[1] + acknowledged[2] + acknowledged[3], 50);
  expect_all();
  EXPECT_TRUE(IsOutOfSpace(store.catalogue->CheckRoom()));
  EXPECT_TRUE(IsOutOfSpace(store.catalogue->Commit(Transaction().Put("new", "")).status()));
  store.results->Put("job/result", value);
  EXPECT_EQ(store.results->Get("job/result"), value);

  std::filesystem::remove(folder_.path() + "/spare");
  EXPECT_OK(store.catalogue->Commit(Transaction().Put("new", "")));
  expect_all();
}

INSTANTIATE_TEST_SUITE_P(Megabytes, FullDiskTest, testing::Values(6, 14, 50));

}  // namespace
}  // namespace purlin
