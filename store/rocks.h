// What the two users of RocksDB share. For .cc files of this folder only: the header is heavy.
#pragma once

#include <rocksdb/db.h>

#include <functional>
#include <memory>
#include <string>

#include "base/status.h"

namespace purlin {

absl::Status FromRocks(const rocksdb::Status& status);

absl::StatusOr<std::unique_ptr<rocksdb::DB>> OpenRocks(rocksdb::Options options,
                                                       const std::string& folder);

// Visits the keys with `prefix` from `start` on, until `visit` returns false.
absl::Status ScanRocks(rocksdb::DB& database, const std::string& prefix, const std::string& start,
                       const std::function<bool(const rocksdb::Iterator&)>& visit);

}  // namespace purlin
