// The CPU time that a container, a systemd unit or a batch job allows this process.
#pragma once

#include <optional>
#include <string>

namespace purlin {

// The tightest quota of this process's control group and of those above it, in cores, rounded up.
// Both versions of control groups are read. `root` is put before /proc and /sys, for tests.
std::optional<int> CpuQuota(const std::string& root = "");

}  // namespace purlin
