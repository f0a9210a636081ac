#include "store/job_files.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/numbers.h"
#include "base/random_id.h"
#include "base/strings.h"
#include "shard/column_chunk.h"
#include "shard/raw_bytes.h"
#include "shard/shard.h"

namespace purlin {
namespace {

// Frozen: how a manifest or summary file starts, and the version that this build writes.
constexpr std::string_view kRecordMagic = "PRLNRCRD";
constexpr uint32_t kRecordVersion = 1;
constexpr const char* kManifestSuffix = ".manifest";
constexpr const char* kSummarySuffix = ".summary";
// A smaller manifest is parsed within a millisecond.
constexpr int64_t kMinShardsOfKeptManifest = 1000;
// Those of a few dozen jobs of 10,000 shards. The latest stays whatever its size.
constexpr size_t kMaxBytesOfKeptManifests = 64 << 20;

std::string Describe(const std::string& id, const std::string& name) {
  return StrCat("the stored file ", id, "/", name);
}

// The first two digits spread jobs over 256 folders.
std::string FolderOfJob(const std::string& id) { return StrCat("jobs/", id.substr(0, 2), "/", id); }

std::string PathOfJobFile(const std::string& id, const std::string& name) {
  return StrCat(FolderOfJob(id), "/", name);
}

std::string Wrap(std::string_view body) {
  std::string bytes(kRecordMagic);
  AppendRaw(kRecordVersion, bytes);
  AppendPacked(body, bytes);
  return bytes;
}

absl::StatusOr<std::string> Unwrap(std::string_view bytes) {
  const size_t head = kRecordMagic.size() + sizeof(kRecordVersion);
  if (bytes.size() < head || !bytes.starts_with(kRecordMagic)) return DataLoss("not a record file");
  const auto version = ReadRaw<uint32_t>(&bytes[kRecordMagic.size()]);
  if (version != kRecordVersion) {
    return FailedPrecondition("the file has format version %d, and this build reads version %d",
                              version, kRecordVersion);
  }
  return Unpack(bytes.substr(head), INT32_MAX);
}

}  // namespace

std::string EncodeRecord(const google::protobuf::MessageLite& message) {
  return Wrap(message.SerializeAsString());
}

absl::Status ParseRecord(std::string_view bytes, google::protobuf::MessageLite& message) {
  ASSIGN_OR_RETURN(const std::string body, Unwrap(bytes));
  return message.ParseFromString(body) ? absl::OkStatus() : DataLoss("the record is malformed");
}

std::string JobFiles::NewStem(int64_t epoch) { return StrCat(epoch, "-", RandomId()); }

int64_t JobFiles::EpochOf(std::string_view name) {
  return ParseInt(name.substr(0, name.find('-'))).value_or(0);
}

absl::StatusOr<std::unique_ptr<NewFile>> JobFiles::Create(const std::string& id,
                                                          const std::string& name) {
  return store_->Create(PathOfJobFile(id, name));
}

absl::Status JobFiles::Write(const std::string& id, const std::string& name,
                             const NextBytes& next) {
  const absl::StatusOr<std::unique_ptr<NewFile>> created = Create(id, name);
  RETURN_IF_ERROR(disk_.NoteWrite(created.status(), 0));
  NewFile* const file = created->get();
  uint64_t size = 0;
  const auto fill = [&]() -> absl::Status {
    for (;;) {
      ASSIGN_OR_RETURN(const std::string_view bytes, next());
      if (bytes.empty()) break;
      size += bytes.size();
      RETURN_IF_ERROR(file->Append(bytes));
    }
    return file->SyncAndClose();
  };
  const absl::Status status = fill();
  // A sweep finds what this leaves behind. A file that was there before is not ours to remove.
  if (!status.ok() && !absl::IsAlreadyExists(status)) Remove(id, name).IgnoreError();
  return disk_.NoteWrite(status, size);
}

absl::StatusOr<std::shared_ptr<const ByteSource>> JobFiles::Open(const std::string& id,
                                                                 const std::string& name) const {
  auto bytes = store_->Open(PathOfJobFile(id, name));
  if (absl::IsNotFound(bytes.status())) {
    return DataLoss("%s is missing", Describe(id, name));
  }
  return bytes;
}

absl::Status JobFiles::Check(const std::string& id, const std::string& name) const {
  if (name.ends_with(kManifestSuffix)) return ManifestIn(id, name).status();
  if (name.ends_with(kSummarySuffix)) return SummaryIn(id, name).status();
  ASSIGN_OR_RETURN(auto bytes, Open(id, name));
  const auto shard = Shard::Open(std::move(bytes));
  return WithContext(shard.ok() ? (*shard)->Verify() : shard.status(), Describe(id, name));
}

std::string JobFiles::StampOf(const std::string& id, const std::string& name) const {
  return store_->StampOf(PathOfJobFile(id, name));
}

absl::Status JobFiles::Remove(const std::string& id, const std::string& name) {
  return store_->Remove(FolderOfJob(id), {&name, 1});
}

absl::Status JobFiles::WriteWhole(const std::string& id, const std::string& name,
                                  std::string_view bytes) {
  return Write(id, name, [&] { return std::exchange(bytes, {}); });
}

absl::StatusOr<std::string> JobFiles::ReadWhole(const std::string& id,
                                                const std::string& name) const {
  ASSIGN_OR_RETURN(const auto file, Open(id, name));
  std::string bytes(file->size(), '\0');
  RETURN_IF_ERROR(file->Read(0, bytes));
  return bytes;
}

absl::StatusOr<Manifest> JobFiles::ManifestIn(const std::string& id,
                                              const std::string& name) const {
  ASSIGN_OR_RETURN(const std::string bytes, ReadWhole(id, name));
  absl::StatusOr<std::string> body = Unwrap(bytes);
  absl::StatusOr<Manifest> manifest = body.ok() ? Manifest::Parse(*std::move(body)) : body.status();
  RETURN_IF_ERROR(WithContext(manifest.status(), Describe(id, name)));
  return manifest;
}

absl::StatusOr<pb::Summary> JobFiles::SummaryIn(const std::string& id,
                                                const std::string& name) const {
  ASSIGN_OR_RETURN(const std::string bytes, ReadWhole(id, name));
  pb::Summary summary;
  RETURN_IF_ERROR(WithContext(ParseRecord(bytes, summary), Describe(id, name)));
  return summary;
}

absl::Status JobFiles::WriteRevision(const std::string& id, const std::string& stem,
                                     const Manifest& manifest, const pb::Summary& summary) {
  RETURN_IF_ERROR(WriteWhole(id, stem + kManifestSuffix, Wrap(manifest.bytes())));
  const absl::Status status = WriteWhole(id, stem + kSummarySuffix, EncodeRecord(summary));
  // Each further attempt would leave another.
  if (!status.ok()) Remove(id, stem + kManifestSuffix).IgnoreError();
  return status;
}

absl::Status JobFiles::ReplaceSummary(const pb::JobRecord& job, const pb::Summary& summary) {
  const std::string bytes = EncodeRecord(summary);
  RETURN_IF_ERROR(disk_.Require(bytes.size() + kDiskHeadroom));
  const std::string path = PathOfJobFile(job.id(), SummaryName(job));
  return disk_.NoteWrite(store_->Replace(path, bytes), bytes.size());
}

std::string JobFiles::ManifestName(const pb::JobRecord& job) {
  return job.revision().stem() + kManifestSuffix;
}

std::string JobFiles::SummaryName(const pb::JobRecord& job) {
  return job.revision().stem() + kSummarySuffix;
}

absl::StatusOr<Manifest> JobFiles::ReadManifest(const pb::JobRecord& job) const {
  if (!job.has_revision()) return Manifest();
  return ManifestIn(job.id(), ManifestName(job));
}

absl::StatusOr<Manifest> JobFiles::ReadManifestOfRanks(const pb::JobRecord& job, int64_t first,
                                                       int64_t end) const {
  if (job.revision().shards() < kMinShardsOfKeptManifest) {
    ASSIGN_OR_RETURN(Manifest manifest, ReadManifest(job));
    return ManifestByRank(std::move(manifest)).OfRanks(first, end);
  }
  // Held while the file is read, or all who come meanwhile would read it too.
  const std::lock_guard lock(manifests_mutex_);
  const auto kept = std::ranges::find(manifests_, job.revision().stem(), &KeptManifest::stem);
  if (kept != manifests_.end()) return kept->records.OfRanks(first, end);
  ASSIGN_OR_RETURN(Manifest manifest, ReadManifest(job));
  size_t bytes = manifest.bytes().size();
  std::deque<KeptManifest> latest;
  latest.push_back({job.id(), job.revision().stem(), ManifestByRank(std::move(manifest))});
  for (KeptManifest& other : std::exchange(manifests_, {})) {
    if (other.id == job.id()) continue;
    bytes += other.records.bytes();
    if (bytes <= kMaxBytesOfKeptManifests) latest.push_back(std::move(other));
  }
  manifests_ = std::move(latest);
  return manifests_.front().records.OfRanks(first, end);
}

absl::StatusOr<pb::Summary> JobFiles::ReadSummary(const pb::JobRecord& job) const {
  return SummaryIn(job.id(), SummaryName(job));
}

JobFiles::Pin JobFiles::PinJob(const std::string& id) {
  std::unique_lock lock(mutex_);
  const auto pin = pins_.insert(id);
  lock.unlock();
  return {this, [pin](JobFiles* self) {
            const std::lock_guard guard(self->mutex_);
            self->pins_.erase(pin);
          }};
}

bool JobFiles::IsPinned(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  return pins_.contains(id);
}

absl::StatusOr<std::set<std::string>> JobFiles::FilesOfRevision(const pb::JobRecord& job) const {
  if (!job.has_revision()) return std::set<std::string>();
  const std::string& stem = job.revision().stem();
  std::set<std::string> named = {stem + kManifestSuffix, stem + kSummarySuffix};
  if (job.revision().has_shards_dropped()) return named;
  ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(job));
  for (const pb::ShardRecord& shard : manifest) named.insert(shard.file());
  return named;
}

absl::StatusOr<std::vector<std::string>> JobFiles::ListFiles(const std::string& id) const {
  return store_->List(FolderOfJob(id));
}

absl::StatusOr<FileStore::FileCounts> JobFiles::CountFilesOfJobs() const {
  FileStore::FileCounts all;
  ASSIGN_OR_RETURN(const std::vector<std::string> groups, store_->List("jobs"));
  for (const std::string& group : groups) {
    if (group.size() != 2) continue;
    ASSIGN_OR_RETURN(FileStore::FileCounts counts,
                     store_->CountInSubfolders("jobs/" + group, IsRandomId));
    all.merge(counts);
  }
  return all;
}

absl::StatusOr<std::vector<std::string>> JobFiles::ListJobIds() const {
  ASSIGN_OR_RETURN(const FileStore::FileCounts counts, CountFilesOfJobs());
  std::vector<std::string> ids;
  ids.reserve(counts.size());
  for (const auto& [id, files] : counts) ids.push_back(id);
  return ids;
}

absl::Status JobFiles::SweepMerged(const pb::JobRecord& job) {
  ASSIGN_OR_RETURN(const std::set<std::string> named, FilesOfRevision(job));
  ASSIGN_OR_RETURN(std::vector<std::string> unused, ListFiles(job.id()));
  std::erase_if(unused, [&](const std::string& name) {
    const int64_t epoch = EpochOf(name);
    return epoch <= 0 || epoch > job.revision().number() || named.contains(name);
  });
  return store_->Remove(FolderOfJob(job.id()), unused);
}

absl::Status JobFiles::RemoveAll(const std::string& id) {
  return store_->RemoveFolder(FolderOfJob(id));
}

}  // namespace purlin
