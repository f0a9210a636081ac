#include "base/process_limits.h"

#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(CpuQuota, IsTheTightestOfTheGroupAndThoseAbove) {
  const TempFolder root;
  root.Write("proc/self/cgroup", "0::/pods/pod7/container\n");
  root.Write("sys/fs/cgroup/pods/pod7/container/cpu.max", "max 100000\n");
  EXPECT_EQ(CpuQuota(root.path()), std::nullopt);
  root.Write("sys/fs/cgroup/pods/cpu.max", "1600000 100000\n");
  root.Write("sys/fs/cgroup/pods/pod7/cpu.max", "250000 100000\n");
  EXPECT_EQ(CpuQuota(root.path()), 3);
}

TEST(CpuQuota, ReadsVersionOneInAContainerThatSeesOnlyItsOwnGroup) {
  const TempFolder root;
  root.Write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n");
  root.Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CpuQuota(root.path()), std::nullopt);
  root.Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(CpuQuota(root.path()), 1);
}

TEST(MemoryLimit, FollowsTheControlGroup) {
  const TempFolder root;
  root.Write("proc/self/cgroup", "0::/service\n");
  root.Write("sys/fs/cgroup/service/memory.max", "max\n");
  EXPECT_GT(MemoryLimit(root.path()), 100 << 20);
  root.Write("sys/fs/cgroup/service/memory.max", "104857600\n");
  EXPECT_EQ(MemoryLimit(root.path()), 100 << 20);
}

}  // namespace
}  // namespace purlin
