#include "base/cpu_quota.h"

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

}  // namespace
}  // namespace purlin
