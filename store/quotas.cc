#include "store/quotas.h"

#include "proto/names.h"
#include "store/keys.h"

namespace purlin {
namespace {

absl::StatusOr<int64_t> UnmergedBytes(Catalogue& catalogue, const pb::JobRecord& job) {
  int64_t bytes = 0;
  if (!job.open() && job.sealed_epoch() == job.revision().number()) return bytes;
  RETURN_IF_ERROR(
      catalogue.ForEach(keys::Shards(job.id()), [&](const Entry& entry) -> absl::Status {
        ASSIGN_OR_RETURN(const pb::ShardRecord shard, ParseEntry<pb::ShardRecord>(entry));
        if (shard.epoch() > job.revision().number()) bytes += shard.bytes();
        return absl::OkStatus();
      }));
  return bytes;
}

}  // namespace

absl::Status SetQuota(Catalogue& catalogue, const pb::Quota& quota) {
  RETURN_IF_ERROR(CheckTeam(quota.team()));
  if (quota.max_bytes() < 0) return InvalidArgument("a quota cannot be negative");
  const std::string key = keys::kQuotas + quota.team();
  Transaction change;
  if (quota.has_max_bytes()) {
    change.Put(key, quota.SerializeAsString());
  } else {
    ASSIGN_OR_RETURN(const Entry entry, catalogue.Get(key));
    if (!entry.exists()) return NotFound("team %s has no quota", quota.team());
    change.Delete(key);
  }
  // It is how an admin stops the team that has filled the disk.
  return catalogue.Commit(change.MayUseReserve()).status();
}

absl::StatusOr<std::optional<int64_t>> FindQuota(Catalogue& catalogue, const std::string& team) {
  ASSIGN_OR_RETURN(const Entry entry, catalogue.Get(keys::kQuotas + team));
  if (!entry.exists()) return std::nullopt;
  ASSIGN_OR_RETURN(const pb::Quota quota, ParseEntry<pb::Quota>(entry));
  return quota.max_bytes();
}

absl::StatusOr<std::map<std::string, TeamUsage>> UsageOfTeams(
    Catalogue& catalogue, const std::optional<std::string>& only_team) {
  std::map<std::string, TeamUsage> teams;
  if (only_team) {
    ASSIGN_OR_RETURN(teams[*only_team].max_bytes, FindQuota(catalogue, *only_team));
  } else {
    RETURN_IF_ERROR(catalogue.ForEach(keys::kQuotas, [&](const Entry& entry) -> absl::Status {
      ASSIGN_OR_RETURN(const pb::Quota quota, ParseEntry<pb::Quota>(entry));
      teams[quota.team()].max_bytes = quota.max_bytes();
      return absl::OkStatus();
    }));
  }
  const std::string prefix = only_team ? keys::Job(*only_team, "") : keys::kJobs;
  RETURN_IF_ERROR(catalogue.ForEach(prefix, [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(const pb::JobRecord job, ParseEntry<pb::JobRecord>(entry));
    ASSIGN_OR_RETURN(const int64_t unmerged, UnmergedBytes(catalogue, job));
    TeamUsage& usage = teams[job.team()];
    usage.jobs += job.replacement() ? 0 : 1;
    usage.bytes += job.revision().bytes() + unmerged;
    return absl::OkStatus();
  }));
  return teams;
}

absl::StatusOr<std::map<std::string, TeamUsage>> UsageOfTeamsWithQuotas(
    Catalogue& catalogue, const std::optional<std::string>& only_team) {
  std::map<std::string, TeamUsage> teams;
  RETURN_IF_ERROR(catalogue.ForEach(keys::kQuotas, [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(const pb::Quota quota, ParseEntry<pb::Quota>(entry));
    if (quota.team() != only_team.value_or(quota.team())) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto usage, UsageOfTeams(catalogue, quota.team()));
    if (usage.begin()->second.max_bytes) teams.insert(*usage.begin());
    return absl::OkStatus();
  }));
  return teams;
}

}  // namespace purlin
