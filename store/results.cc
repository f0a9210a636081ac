#include "store/results.h"

#include <rocksdb/write_batch.h>

#include <filesystem>
#include <utility>

#include "proto/column_chunk.h"
#include "store/rocks.h"

namespace purlin {

absl::StatusOr<std::unique_ptr<Results>> Results::Open(const std::string& folder,
                                                       uint64_t most_bytes) {
  rocksdb::Options options;
  options.write_buffer_size = 32 << 20;
  options.compaction_style = rocksdb::kCompactionStyleFIFO;
  options.compaction_options_fifo.max_table_files_size = most_bytes;
  options.compaction_options_fifo.allow_compaction = true;
  options.ttl = 0;
  absl::StatusOr<std::unique_ptr<rocksdb::DB>> database = OpenRocks(options, folder);
  if (!database.ok() && !absl::IsFailedPrecondition(database.status())) {
    std::error_code ignored;  // the second opening reports what is still wrong
    std::filesystem::remove_all(folder, ignored);
    database = OpenRocks(options, folder);
  }
  RETURN_IF_ERROR(database.status());
  return std::make_unique<Results>(*std::move(database));
}

Results::Results(std::unique_ptr<rocksdb::DB> database) : database_(std::move(database)) {}

Results::~Results() = default;

std::optional<std::string> Results::Get(const std::string& key) const {
  std::string packed;
  if (!database_->Get({}, key, &packed).ok()) return std::nullopt;
  absl::StatusOr<std::string> value = Unpack(packed, INT32_MAX);
  if (!value.ok()) return std::nullopt;
  return *std::move(value);
}

absl::Status Results::Put(const std::string& key, std::string_view value) {
  std::string packed;
  AppendPacked(value, packed);
  return FromRocks(database_->Put({}, key, packed));
}

absl::Status Results::Drop(const std::string& prefix, std::string_view except) {
  rocksdb::WriteBatch batch;
  RETURN_IF_ERROR(ScanRocks(*database_, prefix, "", [&](const rocksdb::Iterator& at) {
    const bool kept = !except.empty() && at.key().ToStringView().starts_with(except);
    return kept || batch.Delete(at.key()).ok();
  }));
  return batch.Count() == 0 ? absl::OkStatus() : FromRocks(database_->Write({}, &batch));
}

}  // namespace purlin
