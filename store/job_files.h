// The immutable files of jobs: shards, manifests and summaries, in a folder for each job id. A
// file's name holds its epoch and is unique to the attempt that wrote it. No user's text is in it.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "base/byte_source.h"
#include "base/file_system.h"
#include "base/piece_reader.h"
#include "proto/messages.h"
#include "proto/records.pb.h"
#include "proto/summary.pb.h"
#include "store/disk_space.h"
#include "store/file_store.h"
#include "store/manifest.h"

namespace purlin {

// The bytes of a manifest, summary or backed-up catalogue: versioned, compressed and checksummed.
std::string EncodeRecord(const google::protobuf::MessageLite& message);
absl::Status ParseRecord(std::string_view bytes, google::protobuf::MessageLite& message);

// Any thread may call it.
class JobFiles {
 public:
  // They are below "jobs" in `store`.
  explicit JobFiles(std::unique_ptr<FileStore> store)
      : store_(std::move(store)), disk_(store_->PathOnDisk("jobs")) {}

  FileStore& store() const { return *store_; }
  // That of a bucket is never full.
  DiskSpace& disk() { return disk_; }

  static std::string NewStem(int64_t epoch);
  // Of a file that is named after such a stem; otherwise 0.
  static int64_t EpochOf(std::string_view name);
  // The manifest, summary and shards of the job's revision, unless it has given those up.
  absl::StatusOr<std::set<std::string>> FilesOfRevision(const pb::JobRecord& job) const;

  // Writes what `next` gives until it is empty. The file and its name survive a crash of the
  // machine once this returns OK; otherwise the file is removed.
  absl::Status Write(const std::string& id, const std::string& name, const NextBytes& next);
  absl::StatusOr<std::shared_ptr<const ByteSource>> Open(const std::string& id,
                                                         const std::string& name) const;
  // Reads all of a shard, manifest or summary, and tests its checksums.
  absl::Status Check(const std::string& id, const std::string& name) const;
  std::string StampOf(const std::string& id, const std::string& name) const;
  // In place of Write, for a caller that is given the bytes piece by piece.
  absl::StatusOr<std::unique_ptr<NewFile>> Create(const std::string& id, const std::string& name);
  absl::Status Remove(const std::string& id, const std::string& name);

  absl::Status WriteRevision(const std::string& id, const std::string& stem,
                             const Manifest& manifest, const pb::Summary& summary);
  // The one change to a stored file. After any crash, it holds the old summary or the new.
  absl::Status ReplaceSummary(const pb::JobRecord& job, const pb::Summary& summary);
  static std::string ManifestName(const pb::JobRecord& job);
  static std::string SummaryName(const pb::JobRecord& job);
  // Of the job's revision. The manifest of a job that has none is empty.
  absl::StatusOr<Manifest> ReadManifest(const pb::JobRecord& job) const;
  // The part for the ranks from `first` up to `end`. The latest large manifests stay in memory, so
  // that each of thousands of late ranks need not read all of one.
  absl::StatusOr<Manifest> ReadManifestOfRanks(const pb::JobRecord& job, int64_t first,
                                               int64_t end) const;
  absl::StatusOr<pb::Summary> ReadSummary(const pb::JobRecord& job) const;

  // While a pin lives, no file of the job is swept. Take it first, and then read the job's record:
  // that revision stays whole. It must not outlive this object.
  using Pin = std::shared_ptr<void>;
  Pin PinJob(const std::string& id);
  bool IsPinned(const std::string& id) const;

  // Removes the files of merged epochs that the job's revision does not name.
  absl::Status SweepMerged(const pb::JobRecord& job);
  absl::Status RemoveAll(const std::string& id);

  // What is stored, whatever the catalogue says.
  absl::StatusOr<FileStore::FileCounts> CountFilesOfJobs() const;
  absl::StatusOr<std::vector<std::string>> ListJobIds() const;
  absl::StatusOr<std::vector<std::string>> ListFiles(const std::string& id) const;

 private:
  absl::Status WriteWhole(const std::string& id, const std::string& name, std::string_view bytes);
  absl::StatusOr<std::string> ReadWhole(const std::string& id, const std::string& name) const;
  absl::StatusOr<Manifest> ManifestIn(const std::string& id, const std::string& name) const;
  absl::StatusOr<pb::Summary> SummaryIn(const std::string& id, const std::string& name) const;

  const std::unique_ptr<FileStore> store_;
  DiskSpace disk_;

  mutable std::mutex mutex_;  // guards `pins_`
  std::multiset<std::string> pins_;

  struct KeptManifest {
    std::string id;
    std::string stem;
    ManifestByRank records;
  };
  mutable std::mutex manifests_mutex_;          // guards `manifests_`
  mutable std::deque<KeptManifest> manifests_;  // the latest first
};

}  // namespace purlin
