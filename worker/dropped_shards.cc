#include "worker/dropped_shards.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/strings.h"
#include "base/times.h"
#include "store/keys.h"
#include "worker/stored_summaries.h"

namespace purlin {
namespace {

bool LacksShards(const ResolvedSource::Member& member) {
  return member.job.revision().has_shards_dropped();
}

std::string DescribeDrop(const pb::JobRecord& job) {
  return StrCat("the shards of job '", job.name(), "' were dropped for their age on ",
                FormatMoment(job.revision().shards_dropped()).substr(0, 10));
}

}  // namespace

absl::StatusOr<std::vector<pb::JobRecord>> ListJobsWithOldShards(Catalogue& catalogue,
                                                                 std::chrono::milliseconds age) {
  std::vector<pb::JobRecord> jobs;
  std::map<std::string, std::set<std::string>> bundled;  // by team
  RETURN_IF_ERROR(catalogue.ForEach(keys::kJobs, [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(pb::JobRecord job, ParseEntry<pb::JobRecord>(entry));
    if (StateOf(job) != "done" || job.replacement() || job.revision().has_shards_dropped())
      return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool changed, ChangedWithin(catalogue, job, age));
    if (changed) return absl::OkStatus();
    if (const auto [names, is_new] = bundled.try_emplace(job.team()); is_new) {
      ASSIGN_OR_RETURN(names->second, BundledJobs(TeamJobs(catalogue, job.team())));
    }
    if (!bundled[job.team()].contains(job.name())) jobs.push_back(std::move(job));
    return absl::OkStatus();
  }));
  std::ranges::sort(jobs, {}, &pb::JobRecord::created);
  return jobs;
}

absl::StatusOr<bool> DropShards(const Store& store, StoredSummaries& summaries,
                                BundleMembers& members, const pb::JobRecord& listed) {
  const TeamJobs jobs(*store.catalogue, listed.team());
  const JobFiles::Pin pin = store.files->PinJob(listed.id());
  const auto is_as_listed = [&](const std::optional<StoredJob>& now) {
    return now && StateOf(now->record) == "done" && now->record.changed() == listed.changed() &&
           now->record.revision().stem() == listed.revision().stem() &&
           !now->record.revision().has_shards_dropped();
  };
  ASSIGN_OR_RETURN(std::optional<StoredJob> job, jobs.FindUnlessGone(listed.id()));
  if (!is_as_listed(job)) return false;
  RETURN_IF_ERROR(summaries.Complete(job->record));

  bool dropped = false;
  RETURN_IF_ERROR(store.catalogue->Update([&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(job, jobs.FindUnlessGone(listed.id()));
    Transaction drop;
    ASSIGN_OR_RETURN(const bool bundled, members.Contains(jobs, listed.name(), drop));
    dropped = is_as_listed(job) && !bundled;
    if (!dropped) return absl::OkStatus();
    pb::Revision& revision = *job->record.mutable_revision();
    revision.set_shards_dropped(NowMicros());
    revision.clear_shards();
    revision.clear_bytes();
    transaction = drop.Expect(job->entry)
                      .Put(job->entry.key, job->record.SerializeAsString())
                      .Put(keys::kSweeps + listed.id(), TaskFor(listed))
                      .MayUseReserve();
    return absl::OkStatus();
  }));
  return dropped;
}

bool AnyLacksShards(std::span<const ResolvedSource> sources) {
  return std::ranges::any_of(sources, [](const ResolvedSource& source) {
    return std::ranges::any_of(source.members, LacksShards);
  });
}

absl::Status RequireShards(Source::Kind kind, ResolvedSource& source) {
  const auto first = std::ranges::find_if(source.members, LacksShards);
  if (first == source.members.end()) return absl::OkStatus();
  if (kind != Source::Kind::kLabel || std::ranges::all_of(source.members, LacksShards)) {
    return FailedPrecondition(
        "%s, and this needs them. Its summary remains, which is enough for `compare`, `check` and "
        "`ranks` on the whole job, and for `diagnose` without flags. `purlin push --replace` "
        "stores its files again",
        DescribeDrop(first->job));
  }
  std::vector<std::string> names;
  for (const ResolvedSource::Member& member : source.members) {
    if (LacksShards(member)) names.push_back(member.job.name());
  }
  std::erase_if(source.members, LacksShards);
  source.warnings.push_back(
      StrCat("left out, since their shards were dropped for their age: ", ListSome(names, 4)));
  return absl::OkStatus();
}

absl::Status RefuseToAddTo(const pb::JobRecord& job) {
  return absl::AlreadyExistsError(StrCat(
      DescribeDrop(job), ", so only its labels and GPU hours can still change. Push all its ",
      "files with --replace, or these under another name"));
}

}  // namespace purlin
