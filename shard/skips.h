// Counts of the records that were left out or mended. Each becomes a warning that names its file:
// "pmc_2/a.csv: 3 malformed lines were set aside (first at line 7)". The kinds are in skip_kinds.h.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/messages.h"

namespace purlin {

struct SkipKind {
  std::string_view name;  // frozen: stored in shards and summaries
  std::string_view one;   // the message for a count of 1
  std::string_view many;  // follows the count; empty if the count means nothing
};

using Skips = google::protobuf::RepeatedPtrField<pb::Skip>;

struct SkipPlace {
  int64_t count = 1;
  int64_t line = 0;
  std::string_view detail;  // of the first
  std::string_view file;    // left empty by readers
};

// Counts in the entry for that kind and file, which is added if it is new.
void CountSkip(Skips& skips, const SkipKind& kind, const SkipPlace& place = {});
void AddSkip(Skips& skips, const pb::Skip& skip);

std::string DescribeSkip(const pb::Skip& skip);

}  // namespace purlin
