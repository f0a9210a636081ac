// What the two users of RocksDB share. For .cc files of this folder only: the header is heavy.
#pragma once

#include <absl/functional/function_ref.h>
#include <rocksdb/db.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "base/status.h"
#include "store/disk_space.h"

namespace purlin {

absl::Status FromRocks(const rocksdb::Status& status);

// A RocksDB that outlasts a full disk. Any thread may call it.
//
// RocksDB takes no more writes once one has failed, and its own recovery waits for room to flush
// and compact. This class opens the database again instead, in the best mode that fits:
//   - as usual;
//   - for appending only: nothing is flushed or compacted, so a write needs only its own size;
//   - for reading only, which needs no room at all.
class RocksDatabase {
 public:
  RocksDatabase(rocksdb::Options options, std::string folder);
  RocksDatabase(const RocksDatabase&) = delete;
  ~RocksDatabase();

  // FailedPrecondition if another process has the folder.
  absl::Status Open();
  // Moves on to a better mode if there is room for it by now.
  absl::Status Recover();
  // Deletes all of it. The next write makes a new one.
  absl::Status Destroy();

  // NotFound if the key is absent.
  absl::StatusOr<std::string> Get(const std::string& key);
  // Visits the keys with `prefix` from `start` on, as of one moment, until `visit` returns false.
  // `visit` must not call this object.
  absl::Status Scan(const std::string& prefix, const std::string& start,
                    absl::FunctionRef<bool(const rocksdb::Iterator&)> visit);
  // After an error the batch may have been written or not.
  absl::Status Write(rocksdb::WriteBatch& batch, bool sync);

  DiskSpace& disk() { return disk_; }

 private:
  enum class Mode { kClosed, kReading, kAppending, kUsual };
  class Listener;

  std::shared_lock<std::shared_mutex> Share();
  absl::Status MakeWritable();
  bool HasRoomToCompact() const;
  // These need both mutexes.
  absl::Status Reopen();
  absl::Status OpenAs(Mode mode);
  void Close();

  rocksdb::Options options_;
  const std::string folder_;
  DiskSpace disk_;
  std::atomic<bool> ran_out_ = false;  // of space, since it was opened

  std::mutex turnstile_;     // held to wait for `mutex_`, so that readers cannot starve a reopening
  std::shared_mutex mutex_;  // guards all below
  Mode mode_ = Mode::kClosed;
  std::unique_ptr<rocksdb::DB> database_;
  rocksdb::FileLock* folder_lock_ = nullptr;  // RocksDB takes none for reading
  std::chrono::steady_clock::time_point append_until_;
};

}  // namespace purlin
