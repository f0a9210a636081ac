// Summaries and reports in this worker's RocksDB. All can be made again from the jobs' files, so
// nothing is synced, damage reads as a miss, and the oldest make way when the space is used up.
// While the disk is full, new ones are kept in memory.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "store/disk_space.h"

namespace purlin {

class RocksDatabase;

// Any thread may call it.
class Results {
 public:
  Results(std::string folder, uint64_t max_bytes);
  ~Results();

  // Starts afresh if what is in the folder cannot be opened. A full disk is no error.
  absl::Status Open();
  // As Catalogue::CheckRoom.
  absl::Status CheckRoom();

  // A result's key starts with its job's id, so that it goes with the job.
  std::optional<std::string> Get(const std::string& key);
  void Put(const std::string& key, std::string_view value);
  // Drops the keys that start with `prefix`, but not those that start with `except` if it is given.
  // Any that cannot be dropped now make way in their turn.
  void Drop(const std::string& prefix, std::string_view except = {});
  // Deletes all results on disk. Nothing else gives their space back at once.
  void GiveUpSpace();

 private:
  void KeepInMemory(const std::string& key, std::string packed);

  const std::string folder_;
  DiskSpace disk_;  // of the folder above, since this one may be absent
  std::unique_ptr<RocksDatabase> database_;

  std::mutex mutex_;  // guards all below
  std::map<std::string, std::string> in_memory_;
  std::deque<std::string> oldest_first_;  // the keys of `in_memory_`
  size_t bytes_in_memory_ = 0;
};

}  // namespace purlin
