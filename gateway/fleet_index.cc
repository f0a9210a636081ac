#include "gateway/fleet_index.h"

#include "base/digest.h"
#include "base/parallel.h"
#include "base/retry.h"

namespace purlin {
namespace {

std::string DigestOf(const Series& series) {
  std::string text = StrCat(series.first_current, " ");
  for (const FleetJob& run : series.runs) StrAppend(&text, run.record->revision().stem(), " ");
  return Digest(text);
}

}  // namespace

absl::StatusOr<std::vector<FleetJob>> FleetIndex::EntriesOf(std::span<const pb::JobRecord> jobs,
                                                            JobDirectory& directory,
                                                            std::vector<std::string>& warnings) {
  std::vector<FleetJob> found;
  std::vector<size_t> missing;
  std::unique_lock lock(mutex_);
  for (const pb::JobRecord& job : jobs) {
    if (!job.has_revision()) continue;
    const auto known = entries_.find(job.revision().stem());
    if (known == entries_.end()) missing.push_back(found.size());
    found.push_back({&job, known == entries_.end() ? nullptr : known->second});
  }
  lock.unlock();

  std::vector<absl::Status> failures(missing.size());
  RETURN_IF_ERROR(ParallelFor(missing.size(), [&](size_t i) {
    FleetJob& job = found[missing[i]];
    absl::StatusOr<pb::Summary> summary = directory.ReadSummary(*job.record);
    failures[i] = summary.status();
    if (!summary.ok()) return MayPass(summary.status()) ? summary.status() : absl::OkStatus();
    job.entry = std::make_shared<const JobIndexEntry>(
        IndexEntryOf(*std::move(summary), job.record->revision().settings(), names_));
    const std::lock_guard guard(mutex_);
    entries_[job.record->revision().stem()] = job.entry;
    return absl::OkStatus();
  }));
  for (size_t i = 0; i < missing.size(); ++i) {
    if (failures[i].ok() || absl::IsNotFound(failures[i])) continue;
    warnings.push_back(StrCat("job '", found[missing[i]].record->name(),
                              "' is left out: ", MessageOf(failures[i])));
  }
  std::erase_if(found, [](const FleetJob& job) { return job.entry == nullptr; });
  return found;
}

std::vector<SeriesRegression> FleetIndex::RegressionsOf(const Series& series) {
  const std::string key = DigestOf(series);
  std::unique_lock lock(mutex_);
  if (const auto known = regressions_.find(key); known != regressions_.end()) return known->second;
  lock.unlock();
  std::vector<SeriesRegression> found = FindRegressions(series);
  lock.lock();
  return regressions_[key] = std::move(found);
}

absl::Status FleetIndex::Refresh(JobDirectory& directory, const std::atomic<bool>& stop) {
  constexpr size_t kBatch = 64;  // jobs that are read before it looks at `stop` again
  pb::JobFilter all;
  all.set_all_teams(true);
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> records, directory.ListJobs(all));
  std::vector<FleetJob> jobs;
  std::vector<std::string> warnings;  // for queries to give
  for (size_t i = 0; i < records.size(); i += kBatch) {
    if (stop) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto batch,
                     EntriesOf(std::span(records).subspan(i, std::min(kBatch, records.size() - i)),
                               directory, warnings));
    jobs.insert(jobs.end(), batch.begin(), batch.end());
  }
  decltype(entries_) entries;
  decltype(regressions_) regressions;
  for (const FleetJob& job : jobs) entries[job.record->revision().stem()] = job.entry;
  for (const Series& series : SeriesOf(records, jobs))
    regressions[DigestOf(series)] = RegressionsOf(series);
  const std::lock_guard lock(mutex_);
  entries_.swap(entries);
  regressions_.swap(regressions);
  return absl::OkStatus();
}

}  // namespace purlin
