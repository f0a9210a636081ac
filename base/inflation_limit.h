// How far compressed input may grow, so that a small file cannot take all time, memory or disk.
#pragma once

#include <cstdint>

#include "base/status.h"

namespace purlin {

struct InflationLimit {
  uint64_t max_ratio;

  // A small file may have any ratio, and so may the start of a large one.
  static constexpr uint64_t kFreeBytes = 64 << 20;

  absl::Status Check(uint64_t packed_bytes, uint64_t inflated_bytes) const {
    if (inflated_bytes <= kFreeBytes + max_ratio * packed_bytes) return absl::OkStatus();
    return InvalidArgument(
        "it inflates to more than the limit of %d MiB plus %d times its size; if it is sound, "
        "unpack it first",
        kFreeBytes >> 20, max_ratio);
  }
};

// For input that is read as it inflates. Real traces shrink up to 25 times and real counter files
// 47 times. Synthetic ones that repeat a kernel name of 8 KB in every record reach 139.
inline constexpr InflationLimit kStreamInflation = {250};

// For a database, which is inflated into TMPDIR. It holds each name once: real ones shrink up to 14
// times, and a synthetic one with the same text in every row 31 times.
inline constexpr InflationLimit kDatabaseInflation = {64};

}  // namespace purlin
