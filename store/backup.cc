#include "store/backup.h"

#include <absl/cleanup/cleanup.h>

#include <map>
#include <optional>
#include <set>

#include "base/periodic.h"
#include "base/piece_reader.h"
#include "base/random_id.h"
#include "base/retry.h"
#include "base/strings.h"
#include "store/keys.h"

namespace purlin {
namespace {

constexpr const char* kCatalogueFile = "catalogue.copy";
// Until the key that pauses clean-up is deleted, nothing is swept anywhere.
constexpr std::chrono::seconds kResumeRetryTime(60);
// Half of the shortest time that a cluster's files outlast their job.
constexpr std::chrono::milliseconds kPauseRetryTime(500);

struct NamedFiles {
  pb::JobRecord job;
  std::set<std::string> names;
};
using FilesByJob = std::map<std::string, NamedFiles>;

// Any other failure to read a file is damage, which a backup works around.
absl::Status UnlessStoreIsAway(const absl::Status& status) {
  return absl::IsUnavailable(status) ? status : absl::OkStatus();
}

bool IsStoredName(const std::string& id, const std::string& name) {
  return IsRandomId(id) && JobFiles::EpochOf(name) > 0 &&
         name.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz-.") == std::string::npos;
}

// Each store has its own.
bool IsIdentity(std::string_view key) {
  return key == keys::kIdentity || key == keys::kIdentityFiled;
}

// Without its manifest, any file of a merged epoch may belong to the revision.
absl::StatusOr<std::set<std::string>> FilesOfMergedEpochs(const pb::JobRecord& job,
                                                          const JobFiles& files) {
  ASSIGN_OR_RETURN(const std::vector<std::string> present, files.ListFiles(job.id()));
  std::set<std::string> names;
  for (const std::string& name : present) {
    if (IsStoredName(job.id(), name) && JobFiles::EpochOf(name) <= job.revision().number())
      names.insert(name);
  }
  return names;
}

absl::StatusOr<FilesByJob> FilesNamedBy(const pb::CatalogueCopy& copy, const JobFiles& files) {
  FilesByJob named;
  for (const pb::CatalogueCopy::Entry& each : copy.entries()) {
    const Entry entry = {each.key(), each.value()};
    if (entry.key.starts_with(keys::kJobs)) {
      ASSIGN_OR_RETURN(const pb::JobRecord job, ParseEntry<pb::JobRecord>(entry));
      if (!IsRandomId(job.id())) return DataLoss("the catalogue's entry %s is damaged", entry.key);
      absl::StatusOr<std::set<std::string>> names = files.FilesOfRevision(job);
      RETURN_IF_ERROR(UnlessStoreIsAway(names.status()));
      if (!names.ok()) names = FilesOfMergedEpochs(job, files);
      RETURN_IF_ERROR(UnlessStoreIsAway(names.status()));
      named[job.id()] = {job, std::move(names).value_or(std::set<std::string>())};
    } else if (entry.key.starts_with(keys::kShards)) {
      ASSIGN_OR_RETURN(const pb::ShardRecord shard, ParseEntry<pb::ShardRecord>(entry));
      // Jobs sort before shards. The keys of a merged epoch may outlast their files.
      const auto owner = named.find(std::string(Split(entry.key, '/')[1]));
      if (owner != named.end() && shard.epoch() > owner->second.job.revision().number())
        owner->second.names.insert(shard.file());
    }
  }
  for (const auto& [id, of_job] : named) {
    for (const std::string& name : of_job.names) {
      if (!IsStoredName(id, name)) return DataLoss("the backup names a file '%s'", name);
    }
  }
  return named;
}

// Gives the job's files that are missing or fail their checksums, and notes them in `totals`.
absl::StatusOr<std::set<std::string>> FindDamage(const NamedFiles& named, const JobFiles& files,
                                                 BackupTotals& totals) {
  const pb::JobRecord& job = named.job;
  absl::Status first = files.ReadManifest(job).status();
  RETURN_IF_ERROR(UnlessStoreIsAway(first));
  std::set<std::string> damaged;
  for (const std::string& name : named.names) {
    const absl::Status status = files.Check(job.id(), name);
    RETURN_IF_ERROR(UnlessStoreIsAway(status));
    if (!status.ok()) damaged.insert(name);
    first.Update(status);
  }
  if (first.ok()) return damaged;
  totals.damage.push_back(absl::StrFormat("job '%s' of team %s is damaged: %s", job.name(),
                                          job.team(), MessageOf(first)));
  if (damaged.size() > 1)
    StrAppend(&totals.damage.back(), "; ", damaged.size(), " of its files cannot be read");
  return damaged;
}

// What cannot be read is left out, and the receiver's check of the files names it.
absl::Status SendFile(const JobFiles& files, const std::string& id, const std::string& name,
                      const ServerApi::BackupSink& sink) {
  const auto bytes = files.Open(id, name);
  if (!bytes.ok()) return UnlessStoreIsAway(bytes.status());
  pb::BackupPart part;
  part.mutable_file()->set_job_id(id);
  part.mutable_file()->set_name(name);
  RETURN_IF_ERROR(sink(part));
  for (PieceReader pieces(**bytes);;) {
    const absl::StatusOr<std::string_view> piece = pieces.Next();
    if (!piece.ok() || piece->empty()) return UnlessStoreIsAway(piece.status());
    part.mutable_data()->assign(*piece);
    RETURN_IF_ERROR(sink(part));
  }
}

absl::Status RestoreFile(const JobFiles& from, JobFiles& to, const std::string& id,
                         const std::string& name, BackupTotals& totals) {
  ASSIGN_OR_RETURN(const auto bytes, from.Open(id, name));
  RETURN_IF_ERROR(to.Remove(id, name));
  PieceReader pieces(*bytes);
  RETURN_IF_ERROR(to.Write(id, name, [&] { return pieces.Next(); }));
  ++totals.files;
  totals.bytes += static_cast<int64_t>(bytes->size());
  return absl::OkStatus();
}

absl::Status RestoreCatalogue(const pb::CatalogueCopy& copy, Catalogue& catalogue) {
  Transaction batch;
  size_t bytes = 0;
  for (const pb::CatalogueCopy::Entry& entry : copy.entries()) {
    if (IsIdentity(entry.key())) continue;
    bytes += entry.ByteSizeLong();
    if (batch.writes.size() == kMaxOperations || bytes > kMaxTransactionBytes) {
      RETURN_IF_ERROR(catalogue.Commit(std::exchange(batch, {})).status());
      bytes = entry.ByteSizeLong();
    }
    batch.Put(entry.key(), entry.value());
  }
  return catalogue.Commit(batch).status();
}

}  // namespace

absl::Status SendBackup(const Store& store, const ServerApi::BackupSink& sink) {
  const std::string pause = keys::kBackups + RandomId();
  // Also after a failed commit, which may have happened. At worst the key goes with the process.
  const absl::Cleanup resume = [&] {
    Retrying(kResumeRetryTime, [&] {
      return store.catalogue->Commit(Transaction().Delete(pause).MayUseReserve());
    }).IgnoreError();
  };
  const auto pause_clean_up = [&] {
    return store.catalogue->Commit(Transaction().Put(pause, "").MayUseReserve()).status();
  };
  // While etcd is out of space, no job can be removed or revised, so no file is in danger. The
  // pause must begin when there is room again, which is long before a sweep is due.
  std::optional<Periodic> pausing;
  if (const absl::Status paused = pause_clean_up(); store.in_cluster() && IsOutOfSpace(paused)) {
    pausing.emplace(kPauseRetryTime,
                    [&, done = false]() mutable { done = done || pause_clean_up().ok(); });
  } else {
    RETURN_IF_ERROR(paused);
  }
  pb::CatalogueCopy copy;
  RETURN_IF_ERROR(store.catalogue->Snapshot([&](const Entry& entry) {
    pb::CatalogueCopy::Entry& each = *copy.add_entries();
    each.set_key(entry.key);
    each.set_value(entry.value);
    return absl::OkStatus();
  }));
  pb::BackupPart part;
  for (const pb::CatalogueCopy::Entry& entry : copy.entries()) {
    *part.mutable_catalogue()->add_entries() = entry;
    if (part.catalogue().entries_size() == kMaxOperations)
      RETURN_IF_ERROR(sink(std::exchange(part, {})));
  }
  RETURN_IF_ERROR(sink(part));
  ASSIGN_OR_RETURN(const FilesByJob named, FilesNamedBy(copy, *store.files));
  for (const auto& [id, of_job] : named) {
    for (const std::string& name : of_job.names)
      RETURN_IF_ERROR(SendFile(*store.files, id, name, sink));
  }
  return absl::OkStatus();
}

absl::StatusOr<BackupTotals> WriteBackup(ServerApi& server, JobFiles& target) {
  ASSIGN_OR_RETURN(const std::vector<std::string> present, target.store().List(""));
  if (!present.empty()) return FailedPrecondition("%s is not empty", target.store().Describe(""));
  pb::CatalogueCopy copy;
  BackupTotals totals;
  std::unique_ptr<NewFile> file;
  RETURN_IF_ERROR(server.Backup([&](const pb::BackupPart& part) -> absl::Status {
    copy.MergeFrom(part.catalogue());
    totals.bytes += std::ssize(part.data());
    if (!part.has_file()) return file ? file->Append(part.data()) : absl::OkStatus();
    if (file) RETURN_IF_ERROR(file->SyncAndClose());
    if (!IsStoredName(part.file().job_id(), part.file().name())) {
      return DataLoss("the server sent a file called '%s'", part.file().name());
    }
    ++totals.files;
    ASSIGN_OR_RETURN(file, target.Create(part.file().job_id(), part.file().name()));
    return absl::OkStatus();
  }));
  if (file) RETURN_IF_ERROR(file->SyncAndClose());
  ASSIGN_OR_RETURN(const FilesByJob named, FilesNamedBy(copy, target));
  totals.jobs = std::ssize(named);
  for (const auto& [id, of_job] : named)
    RETURN_IF_ERROR(FindDamage(of_job, target, totals).status());
  RETURN_IF_ERROR(target.store().Replace(kCatalogueFile, EncodeRecord(copy)));
  return totals;
}

absl::StatusOr<BackupTotals> RestoreBackup(const JobFiles& backup, const Store& store) {
  const absl::StatusOr<std::string> bytes =
      ReadStoredFile(backup.store(), kCatalogueFile, INT32_MAX);
  RETURN_IF_ERROR(UnlessStoreIsAway(bytes.status()));
  RETURN_IF_ERROR(WithContext(bytes.status(), "not a finished backup"));
  pb::CatalogueCopy copy;
  RETURN_IF_ERROR(WithContext(ParseRecord(*bytes, copy), backup.store().Describe(kCatalogueFile)));
  for (const pb::CatalogueCopy::Entry& entry : copy.entries()) {
    if (entry.key() == keys::kFormat && entry.value() != StrCat(kCatalogueVersion)) {
      return FailedPrecondition("the backup has format version %s, and this build reads version %d",
                                entry.value(), kCatalogueVersion);
    }
  }
  ASSIGN_OR_RETURN(const FilesByJob named, FilesNamedBy(copy, backup));
  std::map<std::string_view, std::string_view> values;
  for (const pb::CatalogueCopy::Entry& entry : copy.entries()) values[entry.key()] = entry.value();
  RETURN_IF_ERROR(store.catalogue->Snapshot([&](const Entry& entry) {
    if (IsIdentity(entry.key) || values[entry.key] == entry.value) return absl::OkStatus();
    return FailedPrecondition("the store holds data already; restore into an empty one");
  }));
  ASSIGN_OR_RETURN(const std::vector<Entry> running, store.catalogue->List(keys::kWorkers, "", 1));
  if (!running.empty())
    return FailedPrecondition("a worker is running at %s; stop it first", running[0].value);

  BackupTotals totals = {.jobs = std::ssize(named)};
  for (const auto& [id, of_job] : named) {
    ASSIGN_OR_RETURN(const std::set<std::string> damaged, FindDamage(of_job, backup, totals));
    for (const std::string& name : of_job.names) {
      const absl::Status status = RestoreFile(backup, *store.files, id, name, totals);
      RETURN_IF_ERROR(damaged.contains(name) ? UnlessStoreIsAway(status) : status);
    }
  }
  RETURN_IF_ERROR(RestoreCatalogue(copy, *store.catalogue));
  return totals;
}

}  // namespace purlin
