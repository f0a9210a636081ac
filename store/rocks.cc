#include "store/rocks.h"

#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>

#include <algorithm>

#include "base/strings.h"
#include "store/catalogue.h"

namespace purlin {

absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsCorruption()) return absl::DataLossError(status.ToString());
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(status.ToString());
  return absl::InternalError(status.ToString());
}

absl::StatusOr<std::unique_ptr<rocksdb::DB>> OpenRocks(rocksdb::Options options,
                                                       const std::string& folder) {
  options.create_if_missing = true;
  options.keep_log_file_num = 3;
  options.max_open_files = 256;
  options.allow_fallocate = false;
  rocksdb::BlockBasedTableOptions tables;
  tables.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // The newest that Debian's RocksDB reads, so that either build can open the other's folder.
  tables.format_version = 5;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));
  options.compression = rocksdb::kNoCompression;

  std::unique_ptr<rocksdb::DB> database;
#if ROCKSDB_MAJOR >= 10
  const rocksdb::Status status = rocksdb::DB::Open(options, folder, &database);
#else
  rocksdb::DB* opened = nullptr;
  const rocksdb::Status status = rocksdb::DB::Open(options, folder, &opened);
  database.reset(opened);
#endif
  if (status.IsIOError() && Contains(status.ToString(), "/LOCK") &&
      Contains(status.ToString(), "lock ")) {
    return FailedPrecondition("%s is in use by another server", folder);
  }
  RETURN_IF_ERROR(WithContext(FromRocks(status), folder));
  return database;
}

absl::Status ScanRocks(rocksdb::DB& database, const std::string& prefix, const std::string& start,
                       const std::function<bool(const rocksdb::Iterator&)>& visit) {
  // Without a bound, the last step would walk over every deleted key that follows the prefix.
  const std::string end = EndOfPrefix(prefix);
  const rocksdb::Slice bound(end);
  rocksdb::ReadOptions options;
  if (!end.empty()) options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> cursor(database.NewIterator(options));
  cursor->Seek(std::max(prefix, start));
  while (cursor->Valid() && visit(*cursor)) cursor->Next();
  return FromRocks(cursor->status());
}

}  // namespace purlin
