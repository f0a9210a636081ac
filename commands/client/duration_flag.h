// A flag whose value is a length of time.
#pragma once

#include "base/strings.h"
#include "base/times.h"
#include "proto/query.h"

namespace purlin {

inline absl::StatusOr<Milliseconds> DurationFlag(const Flags& flags, std::string_view name,
                                                 Milliseconds fallback, Milliseconds least = {}) {
  if (!flags.Has(name)) return fallback;
  const absl::StatusOr<Milliseconds> duration = ParseDuration(flags.Text(name));
  if (!duration.ok()) return WithContext(duration.status(), StrCat("--", name));
  if (*duration < least) return InvalidArgument("--%s is at least %d ms", name, least.count());
  return *duration;
}

}  // namespace purlin
