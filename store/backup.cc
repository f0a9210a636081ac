#include "store/backup.h"

#include <absl/cleanup/cleanup.h>

#include <map>
#include <set>

#include "base/file_descriptor.h"
#include "base/piece_reader.h"
#include "base/random_id.h"
#include "base/strings.h"
#include "proto/shard.h"
#include "store/keys.h"

namespace purlin {
namespace {

constexpr const char* kCatalogueFile = "/catalogue.copy";

struct NamedFiles {
  int64_t jobs = 0;
  std::map<std::string, std::set<std::string>> by_job;
};

absl::StatusOr<NamedFiles> FilesNamedBy(const pb::CatalogueCopy& copy, const JobFiles& files) {
  NamedFiles named;
  std::map<std::string, int64_t> merged_epochs;
  for (const pb::CatalogueCopy::Entry& each : copy.entries()) {
    const Entry entry = {each.key(), each.value()};
    if (entry.key.starts_with(keys::kJobs)) {
      ASSIGN_OR_RETURN(const pb::JobRecord job, ParseEntry<pb::JobRecord>(entry));
      if (!IsRandomId(job.id())) return DataLoss("the catalogue's entry %s is damaged", entry.key);
      ASSIGN_OR_RETURN(named.by_job[job.id()], files.FilesOfRevision(job));
      merged_epochs[job.id()] = job.revision().number();
      ++named.jobs;
    } else if (entry.key.starts_with(keys::kShards)) {
      ASSIGN_OR_RETURN(const pb::ShardRecord shard, ParseEntry<pb::ShardRecord>(entry));
      // Jobs sort before shards. The keys of a merged epoch may outlast their files.
      const auto job = merged_epochs.find(std::string(Split(entry.key, '/')[1]));
      if (job != merged_epochs.end() && shard.epoch() > job->second)
        named.by_job[job->first].insert(shard.file());
    }
  }
  return named;
}

bool IsStoredName(const std::string& id, const std::string& name) {
  return IsRandomId(id) && JobFiles::EpochOf(name) > 0 &&
         name.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz-.") == std::string::npos;
}

absl::Status SendFile(const JobFiles& files, const std::string& id, const std::string& name,
                      const ServerApi::BackupSink& sink) {
  ASSIGN_OR_RETURN(const auto bytes, files.Open(id, name));
  pb::BackupPart part;
  part.mutable_file()->set_job_id(id);
  part.mutable_file()->set_name(name);
  RETURN_IF_ERROR(sink(part));
  for (PieceReader pieces(*bytes);;) {
    ASSIGN_OR_RETURN(const std::string_view piece, pieces.Next());
    if (piece.empty()) return absl::OkStatus();
    part.mutable_data()->assign(piece);
    RETURN_IF_ERROR(sink(part));
  }
}

absl::Status RestoreFile(const JobFiles& from, JobFiles& to, const std::string& id,
                         const std::string& name, BackupTotals& totals) {
  if (!IsStoredName(id, name)) return DataLoss("the backup names a file '%s'", name);
  ASSIGN_OR_RETURN(const auto bytes, from.Open(id, name));
  if (name.ends_with(".shard")) {
    const auto shard = Shard::Open(bytes);
    RETURN_IF_ERROR(WithContext(shard.ok() ? (*shard)->Verify() : shard.status(),
                                StrCat("the backup's file ", id, "/", name)));
  }
  RETURN_IF_ERROR(to.Remove(id, name));
  PieceReader pieces(*bytes);
  ++totals.files;
  totals.bytes += static_cast<int64_t>(bytes->size());
  return to.Write(id, name, [&] { return pieces.Next(); });
}

absl::Status RestoreCatalogue(const pb::CatalogueCopy& copy, Catalogue& catalogue) {
  Transaction batch;
  size_t bytes = 0;
  for (const pb::CatalogueCopy::Entry& entry : copy.entries()) {
    if (entry.key() == keys::kIdentity) continue;
    bytes += entry.ByteSizeLong();
    if (batch.writes.size() == kMostOperations || bytes > kMostTransactionBytes) {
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
  RETURN_IF_ERROR(store.catalogue->Commit(Transaction().Put(pause, "")).status());
  const absl::Cleanup resume = [&] {
    // Should this fail, the key goes with the process.
    store.catalogue->Commit(Transaction().Delete(pause)).IgnoreError();
  };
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
    if (part.catalogue().entries_size() == kMostOperations)
      RETURN_IF_ERROR(sink(std::exchange(part, {})));
  }
  RETURN_IF_ERROR(sink(part));
  ASSIGN_OR_RETURN(const NamedFiles named, FilesNamedBy(copy, *store.files));
  for (const auto& [id, names] : named.by_job) {
    for (const std::string& name : names) RETURN_IF_ERROR(SendFile(*store.files, id, name, sink));
  }
  return absl::OkStatus();
}

absl::StatusOr<BackupTotals> WriteBackup(ServerApi& server, const std::string& folder) {
  FileSystem& disk = FileSystem::Real();
  ASSIGN_OR_RETURN(const std::vector<std::string> present, disk.List(folder));
  if (!present.empty()) return FailedPrecondition("%s is not empty", folder);
  JobFiles files(disk, folder + "/jobs");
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
    ASSIGN_OR_RETURN(file, files.Create(part.file().job_id(), part.file().name()));
    return files.SyncNames(part.file().job_id());
  }));
  if (file) RETURN_IF_ERROR(file->SyncAndClose());
  ASSIGN_OR_RETURN(const NamedFiles named, FilesNamedBy(copy, files));
  totals.jobs = named.jobs;
  RETURN_IF_ERROR(MakeDurableFolder(disk, folder));
  RETURN_IF_ERROR(PublishFile(disk, folder + kCatalogueFile, EncodeRecord(copy)));
  return totals;
}

absl::StatusOr<BackupTotals> RestoreBackup(const std::string& folder, const Store& store) {
  const absl::StatusOr<std::string> bytes = ReadWholeFile(folder + kCatalogueFile, INT32_MAX);
  RETURN_IF_ERROR(WithContext(bytes.status(), "not a finished backup"));
  pb::CatalogueCopy copy;
  RETURN_IF_ERROR(WithContext(ParseRecord(*bytes, copy), folder + kCatalogueFile));
  for (const pb::CatalogueCopy::Entry& entry : copy.entries()) {
    if (entry.key() == keys::kFormat && entry.value() != StrCat(kCatalogueVersion)) {
      return FailedPrecondition("the backup has format version %s, and this build reads version %d",
                                entry.value(), kCatalogueVersion);
    }
  }
  const JobFiles files(FileSystem::Real(), folder + "/jobs");
  ASSIGN_OR_RETURN(const NamedFiles named, FilesNamedBy(copy, files));
  std::map<std::string_view, std::string_view> values;
  for (const pb::CatalogueCopy::Entry& entry : copy.entries()) values[entry.key()] = entry.value();
  RETURN_IF_ERROR(store.catalogue->Snapshot([&](const Entry& entry) {
    if (entry.key == keys::kIdentity || values[entry.key] == entry.value) return absl::OkStatus();
    return FailedPrecondition("the store holds data already; restore into an empty one");
  }));
  ASSIGN_OR_RETURN(const std::vector<Entry> running, store.catalogue->List(keys::kWorkers, "", 1));
  if (!running.empty())
    return FailedPrecondition("a worker is running at %s; stop it first", running[0].value);

  BackupTotals totals = {.jobs = named.jobs};
  for (const auto& [id, names] : named.by_job) {
    for (const std::string& name : names)
      RETURN_IF_ERROR(RestoreFile(files, *store.files, id, name, totals));
  }
  RETURN_IF_ERROR(RestoreCatalogue(copy, *store.catalogue));
  return totals;
}

}  // namespace purlin
