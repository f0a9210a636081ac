#include "store/acceptances.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "store/keys.h"

namespace purlin {
namespace {

constexpr const char* kLabelOfSeries = "series";

std::optional<std::string> SeriesNameOf(const pb::JobRecord& job) {
  return FindProperty(job.settings().labels(), kLabelOfSeries);
}

// The order of a listing.
using RunOrder = std::pair<int64_t, std::string>;
RunOrder OrderOf(const pb::JobRecord& job) { return {job.settings().time(), job.name()}; }

std::string AcceptanceKey(const pb::JobRecord& job) {
  return keys::Acceptances(job.team(), job.name()) + job.id();
}

absl::StatusOr<std::vector<pb::AcceptedRegression>> AcceptedRegressionsBelow(
    Catalogue& catalogue, const std::string& prefix) {
  std::vector<pb::AcceptedRegression> all;
  RETURN_IF_ERROR(catalogue.ForEach(prefix, [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(const auto kept, ParseEntry<pb::AcceptedRegressions>(entry));
    all.insert(all.end(), kept.regressions().begin(), kept.regressions().end());
    return absl::OkStatus();
  }));
  return all;
}

absl::Status MarkAcceptedRegressions(const TeamJobs& jobs, bool all_teams,
                                     std::span<pb::JobRecord> listed) {
  ASSIGN_OR_RETURN(std::vector<pb::AcceptedRegression> all,
                   AcceptedRegressionsBelow(jobs.catalogue(),
                                            all_teams ? keys::kAcceptedRegressions
                                                      : keys::AcceptedRegressions(jobs.team())));
  if (all.empty()) return absl::OkStatus();
  // By team and series, and then by the first slow run.
  std::map<std::pair<std::string, std::optional<std::string>>,
           std::multimap<RunOrder, pb::AcceptedRegression*>>
      unplaced;
  for (pb::AcceptedRegression& each : all)
    unplaced[{each.team(), each.series()}].emplace(RunOrder(each.time(), each.job()), &each);
  for (pb::JobRecord& job : listed) {
    const auto found = unplaced.find({job.team(), SeriesNameOf(job)});
    if (found == unplaced.end()) continue;
    auto& waiting = found->second;
    for (; !waiting.empty() && waiting.begin()->first <= OrderOf(job);
         waiting.erase(waiting.begin()))
      *job.add_accepted_regressions() = std::move(*waiting.begin()->second);
  }
  return absl::OkStatus();
}

}  // namespace

void KeepAcceptance(const pb::JobRecord& job, Transaction& transaction) {
  if (!job.accepted()) return;
  pb::JobRecord kept;
  kept.set_team(job.team());
  kept.set_name(job.name());
  kept.mutable_settings()->set_time(job.settings().time());
  *kept.mutable_settings()->mutable_labels() = job.settings().labels();
  transaction.Put(AcceptanceKey(job), kept.SerializeAsString());
}

absl::Status PassOnAcceptance(const TeamJobs& jobs, const pb::JobRecord& old,
                              pb::JobRecord& replacement, Transaction& transaction) {
  if (!old.accepted()) return absl::OkStatus();
  const std::optional<std::string> series = SeriesNameOf(replacement);
  const bool same_series = series == SeriesNameOf(old);
  if (series) {
    ASSIGN_OR_RETURN(const auto runs, jobs.WithLabel(kLabelOfSeries, *series));
    const auto would_be_accepted = [&](const pb::JobRecord& run) {
      return run.id() != old.id() && OrderOf(run) < OrderOf(replacement) &&
             (!same_series || OrderOf(run) > OrderOf(old));
    };
    if (std::ranges::any_of(runs, would_be_accepted)) return absl::OkStatus();
  }
  replacement.set_accepted(true);
  if (same_series && OrderOf(replacement) >= OrderOf(old))
    transaction.writes.erase(AcceptanceKey(old));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<pb::AcceptedRegression>> ListAcceptedRegressions(const TeamJobs& jobs) {
  return AcceptedRegressionsBelow(jobs.catalogue(), keys::AcceptedRegressions(jobs.team()));
}

absl::Status ChangeAcceptedRegressions(
    const TeamJobs& jobs, const std::string& series,
    const std::function<void(std::vector<pb::AcceptedRegression>&)>& change) {
  const std::string key = keys::AcceptedRegressions(jobs.team()) + Digest(series);
  return jobs.catalogue().Update([&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(const Entry entry, jobs.catalogue().Get(key));
    ASSIGN_OR_RETURN(auto kept, ParseEntry<pb::AcceptedRegressions>(entry));
    std::vector<pb::AcceptedRegression> all(kept.regressions().begin(), kept.regressions().end());
    change(all);
    kept.mutable_regressions()->Assign(all.begin(), all.end());
    transaction.Expect(entry);
    if (all.empty()) {
      transaction.Delete(key);
    } else {
      transaction.Put(key, kept.SerializeAsString());
    }
    return absl::OkStatus();
  });
}

absl::Status MarkRunsBeforeAcceptance(const TeamJobs& jobs, const pb::JobFilter& filter,
                                      std::span<pb::JobRecord> listed) {
  RETURN_IF_ERROR(MarkAcceptedRegressions(jobs, filter.all_teams(), listed));
  // The latest, by team and series.
  std::map<std::pair<std::string, std::optional<std::string>>, RunOrder> latest;
  const auto keep = [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(const pb::JobRecord gone, ParseEntry<pb::JobRecord>(entry));
    // Without a series, it counts in a baseline that is chosen by another of its labels.
    const auto had = [&](const pb::Property& label) {
      return FindProperty(gone.settings().labels(), label.name()) == label.value();
    };
    if (!SeriesNameOf(gone) && std::ranges::none_of(filter.labels(), had)) return absl::OkStatus();
    RunOrder& order =
        latest.try_emplace({gone.team(), SeriesNameOf(gone)}, OrderOf(gone)).first->second;
    order = std::max(order, OrderOf(gone));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(jobs.catalogue().ForEach(
      filter.all_teams() ? keys::kAcceptances : keys::Acceptances(jobs.team()), keep));
  if (latest.empty()) return absl::OkStatus();
  for (pb::JobRecord& job : listed) {
    const auto found = latest.find({job.team(), SeriesNameOf(job)});
    job.set_before_acceptance(found != latest.end() && OrderOf(job) < found->second);
  }
  return absl::OkStatus();
}

}  // namespace purlin
