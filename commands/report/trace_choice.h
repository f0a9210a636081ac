// Which files and ranks the flags of `purlin report` mean.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "proto/query.h"
#include "shard/workload.h"

namespace purlin {

// Several files, as a shell's * gives them, are the ranks of one job, and become one source.
absl::Status JoinFiles(std::vector<Source>& sources);

// Where `pattern` is among the source's paths, puts the files that match it in its place.
absl::Status ExpandPattern(const std::string& pattern, Source& source);

// The --rank_regex that says the same as a --trace_pattern, whose one * stands for the rank.
absl::StatusOr<std::string> RankRegexOf(const std::string& pattern);

// Each of `lists` has numbers and spans, as "0,4-7" does. With none, all ranks are kept.
absl::Status KeepPerfettoRanks(std::span<const std::string> lists, Workload& workload);

}  // namespace purlin
