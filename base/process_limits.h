// What a container, a systemd unit or a batch job allows this process.
//
// Both versions of control groups are read, and the tightest limit of the process's group and of
// those above it counts. `root` is put before /proc and /sys, for tests.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace purlin {

// In cores, rounded up.
std::optional<int> CpuQuota(const std::string& root = "");

// In bytes. The machine's memory and the limits of `ulimit` count too.
uint64_t MemoryLimit(const std::string& root = "");

// What the process has in memory now, without mapped files. 0 if that cannot be read.
int64_t ResidentBytes();

}  // namespace purlin
