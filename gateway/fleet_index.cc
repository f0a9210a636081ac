#include "gateway/fleet_index.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <set>

#include "analysis/summary/summary.h"
#include "base/cancellation.h"
#include "base/digest.h"
#include "base/parallel.h"
#include "base/retry.h"
#include "gateway/saved_index.h"
#include "proto/job_filters.h"
#include "shard/column_chunk.h"
#include "shard/skip_kinds.h"
#include "store/job_files.h"

namespace purlin {
namespace {

constexpr const char* kIndexFolder = "index";
// Saving may take one part in this many of the time, by judgement.
constexpr int kPausesPerSave = 100;

std::string DigestOf(const Series& series) {
  std::string text = StrCat(series.first_current, " ");
  for (const FleetJob& run : series.runs) StrAppend(&text, run.record->revision().stem(), " ");
  return Digest(text);
}

// Counted from 1970.
int64_t DayOfCreation(const pb::JobRecord& job) {
  return job.created() / (int64_t{86400} * 1'000'000);
}

std::string FileOfDay(int64_t day) { return StrCat(kIndexFolder, "/", day); }

// The same in any order.
uint64_t ChecksumOfStems(std::span<const SavedEntry> entries) {
  uint64_t sum = 0;
  for (const SavedEntry& saved : entries) sum += Checksum(saved.stem);
  return sum;
}

// Otherwise a worker of another release made it, or it may lack a shard that can be put back.
bool IsFinal(const pb::JobRecord& job, const pb::Summary& summary) {
  const auto left_out = [](const pb::Skip& skip) {
    return skip.kind() == skips::kUnreadableFile.name;
  };
  return job.revision().has_shards_dropped() ||
         (summary.version() == kSummaryVersion && std::ranges::none_of(summary.skips(), left_out));
}

}  // namespace

absl::StatusOr<std::vector<FleetJob>> FleetIndex::EntriesOf(std::span<const pb::JobRecord> jobs,
                                                            JobDirectory& directory,
                                                            std::vector<std::string>& warnings) {
  std::vector<FleetJob> found;
  found.reserve(jobs.size());
  for (const pb::JobRecord& job : jobs) {
    if (job.has_revision()) found.push_back({&job});
  }
  std::set<int64_t> days;
  for (const size_t i : FillIn(found)) days.insert(DayOfCreation(*found[i].record));
  if (days.empty()) return found;
  RETURN_IF_ERROR(LoadDays({days.begin(), days.end()}));

  std::vector<size_t> missing = FillIn(found);
  // Refresh begins with the oldest, so the two meet halfway and read nothing twice.
  std::ranges::reverse(missing);
  std::vector<absl::Status> failures(missing.size());
  RETURN_IF_ERROR(ParallelFor(missing.size(), [&](size_t i) {
    failures[i] = ReadEntry(found[missing[i]], directory);
    return MayPass(failures[i]) || WasStopped(failures[i]) ? failures[i] : absl::OkStatus();
  }));
  for (size_t i = missing.size(); i-- > 0;) {
    if (failures[i].ok() || absl::IsNotFound(failures[i])) continue;
    warnings.push_back(StrCat("job '", found[missing[i]].record->name(),
                              "' is left out: ", MessageOf(failures[i])));
  }
  std::erase_if(found, [](const FleetJob& job) { return job.entry == nullptr; });
  return found;
}

std::vector<size_t> FleetIndex::FillIn(std::span<FleetJob> jobs) const {
  std::vector<size_t> missing;
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (jobs[i].entry != nullptr) continue;
    if (const auto known = entries_.find(jobs[i].record->revision().stem());
        known != entries_.end()) {
      jobs[i].entry = known->second.entry;
    } else {
      missing.push_back(i);
    }
  }
  return missing;
}

absl::Status FleetIndex::LoadDays(const std::vector<int64_t>& days) {
  const auto read = [this](int64_t day) -> absl::StatusOr<std::vector<SavedEntry>> {
    ASSIGN_OR_RETURN(const std::string packed,
                     ReadStoredFile(files_.store(), FileOfDay(day), INT32_MAX));
    ASSIGN_OR_RETURN(const std::string bytes, Unpack(packed, INT32_MAX));
    return DecodeIndexEntries(build_, bytes, names_);
  };
  return ParallelFor(days.size(), [&](size_t i) -> absl::Status {
    std::unique_lock lock(mutex_);
    if (saved_days_.contains(days[i])) return absl::OkStatus();
    lock.unlock();
    absl::StatusOr<std::vector<SavedEntry>> loaded = read(days[i]);
    // The store is away, and the summaries say so if they are needed.
    if (absl::IsUnavailable(loaded.status())) return absl::OkStatus();
    // A file that is absent, damaged or of another build only costs the reading of its summaries.
    const std::vector<SavedEntry> entries = std::move(loaded).value_or(std::vector<SavedEntry>());
    lock.lock();
    saved_days_.emplace(days[i], ChecksumOfStems(entries));
    for (const SavedEntry& saved : entries) entries_.emplace(saved.stem, Indexed{saved.entry});
    return absl::OkStatus();
  });
}

absl::Status FleetIndex::ReadEntry(FleetJob& job, JobDirectory& directory) {
  if (FillIn({&job, 1}).empty()) return absl::OkStatus();
  const pb::Revision& revision = job.record->revision();
  ASSIGN_OR_RETURN(pb::Summary summary, directory.ReadSummary(*job.record));
  ++summaries_read_;
  const bool lasting = IsFinal(*job.record, summary);
  job.entry = ShareEntry(IndexEntryOf(std::move(summary), revision.settings(), names_), names_);
  const std::lock_guard lock(mutex_);
  entries_[revision.stem()] = {job.entry, lasting};
  return absl::OkStatus();
}

std::vector<SeriesRegression> FleetIndex::RegressionsOf(const Series& series) {
  const std::string key = DigestOf(series);
  std::unique_lock lock(mutex_);
  if (const auto known = regressions_.find(key); known != regressions_.end())
    return known->second.regressions;
  lock.unlock();
  Judged judged = {FindRegressions(series)};
  judged.runs.reserve(series.runs.size());
  for (const FleetJob& run : series.runs) judged.runs.push_back(run.entry);
  lock.lock();
  return regressions_.insert_or_assign(key, std::move(judged)).first->second.regressions;
}

absl::Status FleetIndex::Refresh(JobDirectory& directory, const std::atomic<bool>& stop) {
  constexpr size_t kBatch = 256;  // jobs that are read before it looks at `stop` again
  ASSIGN_OR_RETURN(const std::vector<pb::JobRecord> records, directory.ListJobs(JobsOfAllTeams()));
  std::vector<FleetJob> jobs;
  std::vector<std::string> warnings;  // for queries to give
  for (size_t i = 0; i < records.size(); i += kBatch) {
    if (stop) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto batch,
                     EntriesOf(std::span(records).subspan(i, std::min(kBatch, records.size() - i)),
                               directory, warnings));
    jobs.insert(jobs.end(), batch.begin(), batch.end());
  }
  KeepOnly(records, jobs);

  const auto start = std::chrono::steady_clock::now();
  if (start < next_save_) return absl::OkStatus();
  const absl::Status saved = SaveDays(jobs, stop);
  const auto end = std::chrono::steady_clock::now();
  next_save_ = end + kPausesPerSave * (end - start);
  return saved;
}

void FleetIndex::KeepOnly(std::span<const pb::JobRecord> records, std::span<const FleetJob> jobs) {
  absl::flat_hash_set<std::string> digests;
  for (const Series& series : SeriesOf(records, jobs)) {
    RegressionsOf(series);
    digests.insert(DigestOf(series));
  }
  absl::flat_hash_set<std::string_view> stems;
  for (const FleetJob& job : jobs) stems.insert(job.record->revision().stem());
  const std::lock_guard lock(mutex_);
  absl::erase_if(entries_, [&](const auto& each) { return !stems.contains(each.first); });
  std::erase_if(regressions_, [&](const auto& each) { return !digests.contains(each.first); });
}

absl::Status FleetIndex::SaveDays(std::span<const FleetJob> jobs, const std::atomic<bool>& stop) {
  std::map<int64_t, std::vector<SavedEntry>> days;
  std::unique_lock lock(mutex_);
  for (const FleetJob& job : jobs) {
    const auto known = entries_.find(job.record->revision().stem());
    if (known != entries_.end() && known->second.lasting)
      days[DayOfCreation(*job.record)].push_back({known->first, job.entry});
  }
  std::map<int64_t, uint64_t> saved = saved_days_;
  lock.unlock();

  bool changed =
      std::ranges::any_of(saved, [&](const auto& day) { return !days.contains(day.first); });
  for (const auto& [day, entries] : days) {
    if (stop) return absl::OkStatus();
    const uint64_t checksum = ChecksumOfStems(entries);
    if (saved[day] == checksum) continue;
    std::string packed;
    AppendPacked(EncodeIndexEntries(build_, entries), packed);
    // Not Require, which would report the disk as full for the sake of a cache.
    if (files_.disk().FreeBytes() < packed.size() + kDiskHeadroom) continue;
    RETURN_IF_ERROR(files_.store().Replace(FileOfDay(day), packed));
    changed = true;
    lock.lock();
    saved_days_[day] = checksum;
    lock.unlock();
  }
  if (!changed) return absl::OkStatus();

  ASSIGN_OR_RETURN(std::vector<std::string> unused, files_.store().List(kIndexFolder));
  std::erase_if(
      unused, [&](const std::string& name) { return days.contains(ParseInt(name).value_or(-1)); });
  RETURN_IF_ERROR(files_.store().Remove(kIndexFolder, unused));
  lock.lock();
  std::erase_if(saved_days_, [&](const auto& day) { return !days.contains(day.first); });
  return absl::OkStatus();
}

FleetIndex::Counts FleetIndex::counts() const {
  const std::lock_guard lock(mutex_);
  return {entries_.size(), names_.size(), summaries_read_};
}

}  // namespace purlin
