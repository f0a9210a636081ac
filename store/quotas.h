// How many bytes of shards each team has stored, and the most that it may.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "proto/messages.h"
#include "proto/records.pb.h"
#include "store/catalogue.h"

namespace purlin {

// One without `max_bytes` removes the team's quota.
absl::Status SetQuota(Catalogue& catalogue, const pb::Quota& quota);
// Empty if the team has none.
absl::StatusOr<std::optional<int64_t>> FindQuota(Catalogue& catalogue, const std::string& team);

struct TeamUsage {
  int64_t jobs = 0;
  // With the shards that wait for a merge, and those of unfinished replacements.
  int64_t bytes = 0;
  std::optional<int64_t> max_bytes;
};

// Of `only_team`, or else of every team that has a job or a quota. It reads all their jobs'
// records.
absl::StatusOr<std::map<std::string, TeamUsage>> UsageOfTeams(
    Catalogue& catalogue, const std::optional<std::string>& only_team);
// The same, without the cost of counting the teams that have no quota.
absl::StatusOr<std::map<std::string, TeamUsage>> UsageOfTeamsWithQuotas(
    Catalogue& catalogue, const std::optional<std::string>& only_team);

}  // namespace purlin
