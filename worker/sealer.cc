#include "worker/sealer.h"

#include <utility>

#include "proto/sampled_ranks.h"
#include "shard/workload.h"
#include "store/keys.h"
#include "worker/agent_limits.h"
#include "worker/intake.h"

namespace purlin {
namespace {

// Counting them all in every round would take the square of the ranks. So past this many, a worker
// spends only one part of its time in so many on it. Both are a judgement.
constexpr int64_t kManyFinishedRanks = 1000;
constexpr int kPartsOfTimePerCount = 8;

}  // namespace

absl::Status FinishRanks(const TeamJobs& jobs, const pb::FinishRanksRequest& request) {
  for (const int rank : request.ranks()) {
    if (rank < 0 || rank >= kMaxRanks) return InvalidArgument("there is no rank %d", rank);
    RETURN_IF_ERROR(jobs.catalogue().Update([&](Transaction& transaction) -> absl::Status {
      ASSIGN_OR_RETURN(const StoredJob job, jobs.FindById(request.job_id()));
      if (!job.record.open()) return absl::OkStatus();
      if (request.agent_token()) RETURN_IF_ERROR(RequireBegunByAgents(job.record));
      transaction.Expect(job.entry)
          .Put(StrCat(keys::FinishedRanks(request.job_id()), rank), "")
          .Put(keys::kQuiet + request.job_id(), TaskFor(job.record));
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Sealer::Round() {
  std::map<std::string, Watched> still;
  bool sealed = false;
  RETURN_IF_ERROR(catalogue_.ForEach(keys::kQuiet, [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(const bool now, SealIfDue(entry, watched_[entry.key]));
    sealed |= now;
    still[entry.key] = watched_[entry.key];
    return absl::OkStatus();
  }));
  watched_ = std::move(still);
  return sealed;
}

absl::StatusOr<bool> Sealer::SealIfDue(const Entry& entry, Watched& watched) {
  ASSIGN_OR_RETURN(const pb::Task task, ParseEntry<pb::Task>(entry));
  const std::string finished = keys::FinishedRanks(task.job_id());
  const auto now = std::chrono::steady_clock::now();
  if (std::exchange(watched.version, entry.version) != entry.version) watched.changed = now;
  if (watched.counted_version != entry.version && now >= watched.next_count) {
    int64_t ranks = 0;
    RETURN_IF_ERROR(catalogue_.ForEach(finished, [&](const Entry&) {
      ++ranks;
      return absl::OkStatus();
    }));
    watched.counted_version = entry.version;
    watched.finished_ranks = ranks;
    if (ranks > kManyFinishedRanks)
      watched.next_count = now + kPartsOfTimePerCount * (std::chrono::steady_clock::now() - now);
  }
  ASSIGN_OR_RETURN(std::optional<StoredJob> stored,
                   TeamJobs(catalogue_, task.team()).FindUnlessGone(task.job_id()));
  if (!stored) return false;
  pb::JobRecord& job = stored->record;
  // Ranks that come late are taken to be new ones. If they are not, this only seals sooner.
  const int expected = ExpectedRanks(job) - RanksLeftOut(job.settings(), ExpectedRanks(job));
  const bool complete = expected > 0 && watched.counted_version == entry.version &&
                        watched.finished_ranks > 0 &&
                        watched.finished_ranks + job.revision().ranks() >= expected;
  if (job.open() && !complete && now - watched.changed < quiet_time_) return false;

  Transaction sealing;
  sealing.Expect(entry).Expect(stored->entry).Delete(entry.key).DeletePrefix(finished);
  if (job.open()) {
    CloseEpoch(job, sealing);
    sealing.Put(stored->entry.key, job.SerializeAsString());
  }
  return catalogue_.Commit(sealing);
}

}  // namespace purlin
