// Summaries and reports in this worker's RocksDB. All can be made again from the jobs' files, so
// nothing is synced, damage reads as a miss, and the oldest make way when the space is used up.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace rocksdb {
class DB;
}

namespace purlin {

// Any thread may call it.
class Results {
 public:
  // Starts afresh if what is in `folder` cannot be opened.
  static absl::StatusOr<std::unique_ptr<Results>> Open(const std::string& folder,
                                                       uint64_t most_bytes);
  explicit Results(std::unique_ptr<rocksdb::DB> database);
  ~Results();

  // A result's key starts with its job's id, so that it goes with the job.
  std::optional<std::string> Get(const std::string& key) const;
  absl::Status Put(const std::string& key, std::string_view value);
  // Drops the keys that start with `prefix`, but not those that start with `except` if it is given.
  absl::Status Drop(const std::string& prefix, std::string_view except = {});

 private:
  std::unique_ptr<rocksdb::DB> database_;
};

}  // namespace purlin
