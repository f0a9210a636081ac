// The room on the disk that holds a folder, and whether writes are being refused for lack of it.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include "base/status.h"

namespace purlin {

// Uploads and cached results leave this much free, so that the jobs already acknowledged can still
// be sealed and merged. It holds the manifests and summaries of dozens of ordinary jobs. With less,
// a disk counts as full.
inline constexpr uint64_t kDiskHeadroom = 2 << 20;
// Merges and ordinary changes to the catalogue leave this much, so that RocksDB seldom meets a full
// disk itself: after that it has to be opened again.
inline constexpr uint64_t kDiskFloor = 256 << 10;

// A full disk, or a quota of a file system or of etcd. ResourceExhausted has other causes too.
bool IsOutOfSpace(const absl::Status& status);

// Any thread may call it. Its refusals are ResourceExhausted, and give the remedy.
class DiskSpace {
 public:
  explicit DiskSpace(std::string folder) : folder_(std::move(folder)) {}

  // As the file system states it, which ignores most quotas. Unlimited if it does not say.
  uint64_t FreeBytes() const;
  // Tries it, by allocating a nameless file, and so meets quotas too.
  bool CanAllocate(uint64_t bytes) const;

  // Before a write: refuses it unless this much is free.
  absl::Status Require(uint64_t bytes);
  // After a write of `bytes`: passes its status on, and remembers it if space ran out.
  absl::Status NoteWrite(const absl::Status& status, uint64_t bytes);
  absl::Status Refusal() const;

  // A refusal while the disk is full, or the largest write refused of late would still not fit.
  absl::Status Check();

 private:
  void NoteRefused(uint64_t bytes);

  const std::string folder_;
  std::mutex mutex_;  // guards the two below
  uint64_t refused_bytes_ = 0;
  std::chrono::steady_clock::time_point refused_at_;
};

// A file that only holds space, to be given up when the disk is full, whoever filled it. Any thread
// may call it.
class DiskReserve {
 public:
  explicit DiskReserve(std::string path) : path_(std::move(path)) {}

  // False if the disk has no room for all of it. It then takes what there is.
  bool Fill(const DiskSpace& disk);
  // Frees a part. False if nothing is left.
  bool Spend();

 private:
  const std::string path_;
  std::mutex mutex_;  // guards the file and `whole_`
  bool whole_ = false;
};

}  // namespace purlin
