#include "worker/range_merge.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "analysis/summary/job_joiner.h"
#include "base/parallel.h"
#include "base/retry.h"
#include "shard/rank_ranges.h"
#include "store/keys.h"
#include "worker/partial_file.h"

namespace purlin {
namespace {

// Ranges differ, and so do the loads of workers. By judgement.
constexpr int kPatienceInOwnFolds = 4;

}  // namespace

RangeMerge::RangeMerge(const Store& store, const pb::JobRecord& job, const Manifest& manifest,
                       const TaskWorker& worker)
    : store_(store), job_(job), manifest_(manifest), worker_(worker) {
  for (Manifest::Cursor next = manifest.begin(); next != Manifest::end();) {
    const int number = RangeOfRank((*next).source().rank());
    Manifest shards;
    for (; next != Manifest::end() && RangeOfRank((*next).source().rank()) == number; ++next) {
      shards.Add(*next);
      last_rank_ = (*next).source().rank();
    }
    ranges_.push_back({number, DigestOfFold(worker.build, job.revision().settings(), shards)});
  }
}

absl::Status RangeMerge::Adopt(const Entry& entry, Range& range) const {
  ASSIGN_OR_RETURN(range.partial,
                   UsablePartial(store_, job_.id(), entry, range.digest, last_rank_));
  return absl::OkStatus();
}

absl::Status RangeMerge::FindPartials() {
  if (!has_several_ranges()) return absl::OkStatus();
  std::map<std::string, Entry> entries;
  RETURN_IF_ERROR(store_.catalogue->ForEach(keys::Ranges(job_.id()), [&](const Entry& entry) {
    entries[entry.key] = entry;
    return absl::OkStatus();
  }));
  return ParallelFor(ranges_.size(), [&](size_t i) {
    const auto entry = entries.find(keys::Partial(job_.id(), ranges_[i].number));
    if (ranges_[i].partial || entry == entries.end()) return absl::OkStatus();
    return Adopt(entry->second, ranges_[i]);
  });
}

absl::StatusOr<bool> RangeMerge::EndTask(const Range& range) const {
  ASSIGN_OR_RETURN(const Entry task, store_.catalogue->Get(keys::Fold(job_.id(), range.number)));
  if (!task.exists()) return true;
  return RunFoldTask(store_, task, worker_);
}

absl::Status RangeMerge::FoldTheRest(const RangeSharing& sharing) {
  using Clock = std::chrono::steady_clock;
  std::vector<const Range*> open;
  std::vector<int> numbers;
  // The last first, since the other workers begin with the first.
  for (auto range = ranges_.rbegin(); has_several_ranges() && range != ranges_.rend(); ++range) {
    if (range->partial) continue;
    open.push_back(&*range);
    numbers.push_back(range->number);
  }
  if (open.empty()) return absl::OkStatus();
  pb::FoldTask task;
  task.set_team(job_.team());
  task.set_job_id(job_.id());
  task.set_epoch(job_.revision().number());
  task.set_last_rank(last_rank_);
  RETURN_IF_ERROR(QueueFolds(*store_.catalogue, task, numbers));
  sharing.on_queued();

  Clock::duration patience = sharing.patience;
  Clock::time_point last_end = Clock::now();
  Backoff backoff(std::chrono::milliseconds(5), std::chrono::milliseconds(200));
  while (!open.empty()) {
    std::vector<const Range*> held;
    for (const Range* range : open) {
      const Clock::time_point start = Clock::now();
      ASSIGN_OR_RETURN(const bool ended, EndTask(*range));
      if (!ended) held.push_back(range);
      if (ended) last_end = Clock::now();
      patience = std::max(patience, kPatienceInOwnFolds * (last_end - start));
    }
    const bool stuck = held.size() == open.size();
    open = std::move(held);
    if (stuck && Clock::now() - last_end > patience) {
      for (const Range* range : open)
        RETURN_IF_ERROR(RevokeFold(*store_.catalogue, job_.id(), range->number));
      last_end = Clock::now();
    } else if (stuck) {
      std::this_thread::sleep_for(backoff.Next());
    }
  }
  return FindPartials();
}

absl::StatusOr<pb::Summary> RangeMerge::Join(const std::shared_ptr<ShardAccess>& access,
                                             bool diagnoses) const {
  const JobShards shards = ShardsOf(store_, job_, manifest_, access);
  const JobShards outline = OutlineOf(shards);
  const auto start_of = [&](int range) {
    return std::ranges::lower_bound(shards.ranks, FirstRankOfRange(range), {}, &RankShards::rank);
  };
  const auto join = [&]() -> absl::StatusOr<pb::Summary> {
    JobJoiner joiner(shards, diagnoses);
    for (auto next = ranges_.begin(); next != ranges_.end();) {
      std::vector<const pb::PartialRecord*> partials;
      for (; next != ranges_.end() && next->partial; ++next) partials.push_back(&*next->partial);
      RETURN_IF_ERROR(ReadPartials(*store_.files, job_.id(), partials, joiner));
      if (next == ranges_.end()) break;
      const std::span ranks(start_of(next->number), start_of(next->number + 1));
      RETURN_IF_ERROR(FoldRanges(outline, ranks, diagnoses, joiner).status());
      if (worker_.counters != nullptr) ++worker_.counters->ranges_folded;
      ++next;
    }
    return std::move(joiner).Finish();
  };
  return CheckStoredSummary(store_, *access, worker_.build, join());
}

Manifest RangeMerge::UnfoldedShards() const {
  Manifest unfolded;
  auto range = ranges_.begin();
  for (const pb::ShardRecord& shard : manifest_) {
    while (range->number < RangeOfRank(shard.source().rank())) ++range;
    if (!range->partial) unfolded.Add(shard);
  }
  return unfolded;
}

}  // namespace purlin
