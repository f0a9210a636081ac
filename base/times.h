// Moments and lengths of time, as people write them. Moments are microseconds since 1970.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"

namespace purlin {

using Milliseconds = std::chrono::milliseconds;

int64_t NowMicros();
inline int64_t InMicros(Milliseconds time) { return time.count() * 1000; }

// "90s", "1h30m", "7d", "2w"; a bare number is seconds.
absl::StatusOr<Milliseconds> ParseDuration(std::string_view text);

// RFC 3339, or a date, which is midnight in UTC.
absl::StatusOr<int64_t> ParseMoment(std::string_view text);
// The same, or a duration, which is that long ago.
absl::StatusOr<int64_t> ParseMomentOrAge(std::string_view text);

// "2026-03-01T14:05:00Z"
std::string FormatMoment(int64_t micros);

}  // namespace purlin
