#include "worker/range_watch.h"

#include <algorithm>
#include <vector>

#include "store/keys.h"
#include "worker/partials.h"
#include "worker/shard_records.h"

namespace purlin {

absl::Status AwaitShards(const TeamJobs& jobs, const pb::OpenJobRequest& request,
                         const pb::OpenJobResponse& response) {
  if (request.server_seals()) return absl::OkStatus();
  pb::AwaitedShards awaited;
  auto& counts = *awaited.mutable_shards_of_range();
  for (const uint32_t file : response.wanted())
    ++counts[RangeOfRank(request.files(static_cast<int>(file)).rank())];
  if (counts.size() < 2) return absl::OkStatus();

  const pb::JobEpoch& target = response.target();
  awaited.set_team(jobs.team());
  awaited.set_epoch(target.epoch());
  std::map<int, int> listed;
  for (const pb::SourceFile& file : request.files()) {
    ++listed[RangeOfRank(file.rank())];
    awaited.set_last_rank(std::max(awaited.last_rank(), file.rank()));
  }
  // A push that was cut off has sent a part of some ranges already.
  for (auto& entry : counts) {
    if (entry.second == listed[entry.first]) continue;
    ASSIGN_OR_RETURN(const int sent, CountShards(jobs.catalogue(), target.job_id(), target.epoch(),
                                                 RankSpan::OfRange(entry.first)));
    entry.second += sent;
  }
  return jobs.catalogue()
      .Commit(Transaction().Put(keys::AwaitedShards(target.job_id()), awaited.SerializeAsString()))
      .status();
}

void RangeWatch::Note(const std::string& team, const std::string& id, int rank) {
  const std::lock_guard lock(mutex_);
  noted_[{team, id}].insert(RangeOfRank(rank));
}

absl::StatusOr<bool> RangeWatch::Round() {
  std::unique_lock lock(mutex_);
  const auto noted = std::exchange(noted_, {});
  lock.unlock();
  bool any = false;
  for (const auto& [name, ranges] : noted) {
    ASSIGN_OR_RETURN(const std::optional<StoredJob> job,
                     TeamJobs(catalogue_, name.first).FindUnlessGone(name.second));
    if (!job || !job->record.open()) continue;
    ASSIGN_OR_RETURN(const bool queued, QueueComplete(job->record, ranges));
    any = any || queued;
  }
  return any;
}

absl::StatusOr<bool> RangeWatch::QueueComplete(const pb::JobRecord& job,
                                               const std::set<int>& ranges) {
  const int64_t epoch = job.sealed_epoch() + 1;
  ASSIGN_OR_RETURN(const Entry entry, catalogue_.Get(keys::AwaitedShards(job.id())));
  ASSIGN_OR_RETURN(pb::AwaitedShards awaited, ParseEntry<pb::AwaitedShards>(entry));
  if (awaited.epoch() != epoch) awaited.Clear();
  const int last_rank = awaited.last_rank() > 0 ? awaited.last_rank() : ExpectedRanks(job) - 1;
  std::vector<int> complete;
  for (const int range : ranges) {
    // So far the job may lie within one range, and then it needs no partial.
    if (range == 0 && RangeOfRank(last_rank) == 0) continue;
    bool is_complete = false;
    if (const auto count = awaited.shards_of_range().find(range);
        count != awaited.shards_of_range().end()) {
      ASSIGN_OR_RETURN(const int sent,
                       CountShards(catalogue_, job.id(), epoch, RankSpan::OfRange(range)));
      is_complete = sent >= count->second;
    } else {
      ASSIGN_OR_RETURN(is_complete, AllFinished(job, range));
    }
    if (is_complete) complete.push_back(range);
  }
  if (complete.empty()) return false;
  pb::FoldTask task;
  task.set_team(job.team());
  task.set_job_id(job.id());
  task.set_epoch(epoch);
  task.set_last_rank(last_rank >= 0 ? last_rank
                                    : static_cast<int>(FirstRankOfRange(complete.back() + 1)) - 1);
  RETURN_IF_ERROR(QueueFolds(catalogue_, task, complete));
  return true;
}

absl::StatusOr<bool> RangeWatch::AllFinished(const pb::JobRecord& job, int range) {
  RankSpan ranks = RankSpan::OfRange(range);
  if (ExpectedRanks(job) > ranks.first)
    ranks.end = std::min<int64_t>(ranks.end, ExpectedRanks(job));
  // The last first, since it is the likeliest to be missing.
  for (int64_t rank = ranks.end - 1; rank >= ranks.first; --rank) {
    ASSIGN_OR_RETURN(const Entry finished,
                     catalogue_.Get(StrCat(keys::FinishedRanks(job.id()), rank)));
    if (!finished.exists()) return false;
  }
  return true;
}

}  // namespace purlin
