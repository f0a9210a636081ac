#include "store/results.h"

#include <rocksdb/write_batch.h>

#include <filesystem>
#include <utility>

#include "shard/column_chunk.h"
#include "store/rocks.h"

namespace purlin {
namespace {

// The packed summaries of thousands of jobs, and little beside what one analysis takes.
constexpr size_t kMaxResultBytesInMemory = 128 << 20;

}  // namespace

Results::Results(std::string folder, uint64_t max_bytes)
    : folder_(std::move(folder)), disk_(std::filesystem::path(folder_).parent_path()) {
  rocksdb::Options options;
  options.write_buffer_size = 32 << 20;
  options.compaction_style = rocksdb::kCompactionStyleFIFO;
  options.compaction_options_fifo.max_table_files_size = max_bytes;
  options.compaction_options_fifo.allow_compaction = true;
  options.ttl = 0;
  database_ = std::make_unique<RocksDatabase>(std::move(options), folder_);
}

Results::~Results() = default;

absl::Status Results::Open() {
  absl::Status status = database_->Open();
  if (!status.ok() && !absl::IsFailedPrecondition(status) && !IsOutOfSpace(status)) {
    std::error_code ignored;  // the second opening reports what is still wrong
    std::filesystem::remove_all(folder_, ignored);
    status = database_->Open();
  }
  return IsOutOfSpace(disk_.NoteWrite(status, 0)) ? absl::OkStatus() : status;
}

absl::Status Results::CheckRoom() {
  RETURN_IF_ERROR(disk_.Check());
  RETURN_IF_ERROR(database_->disk().Check());
  return database_->Recover();
}

std::optional<std::string> Results::Get(const std::string& key) {
  absl::StatusOr<std::string> packed = database_->Get(key);
  if (!packed.ok()) {
    const std::lock_guard lock(mutex_);
    const auto found = in_memory_.find(key);
    if (found == in_memory_.end()) return std::nullopt;
    packed = found->second;
  }
  absl::StatusOr<std::string> value = Unpack(*packed, INT32_MAX);
  if (!value.ok()) return std::nullopt;
  return *std::move(value);
}

void Results::Put(const std::string& key, std::string_view value) {
  std::string packed;
  AppendPacked(value, packed);
  rocksdb::WriteBatch batch;
  if (disk_.FreeBytes() < kDiskHeadroom + packed.size() || !batch.Put(key, packed).ok() ||
      !database_->Write(batch, /*sync=*/false).ok()) {
    KeepInMemory(key, std::move(packed));
  }
}

void Results::KeepInMemory(const std::string& key, std::string packed) {
  const std::lock_guard lock(mutex_);
  const size_t bytes = packed.size();
  const auto [entry, added] = in_memory_.try_emplace(key);
  if (!added) return;
  entry->second = std::move(packed);
  oldest_first_.push_back(key);
  bytes_in_memory_ += bytes;
  for (; bytes_in_memory_ > kMaxResultBytesInMemory; oldest_first_.pop_front())
    bytes_in_memory_ -= in_memory_.extract(oldest_first_.front()).mapped().size();
}

void Results::Drop(const std::string& prefix, std::string_view except) {
  const auto goes = [&](std::string_view key) {
    return key.starts_with(prefix) && (except.empty() || !key.starts_with(except));
  };
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(oldest_first_, [&](const std::string& key) {
      if (goes(key)) bytes_in_memory_ -= in_memory_.extract(key).mapped().size();
      return goes(key);
    });
  }
  rocksdb::WriteBatch batch;
  const auto drop = [&](const rocksdb::Iterator& at) {
    return !goes(at.key().ToStringView()) || batch.Delete(at.key()).ok();
  };
  if (database_->Scan(prefix, "", drop).ok() && batch.Count() > 0 &&
      disk_.FreeBytes() >= kDiskHeadroom) {
    database_->Write(batch, /*sync=*/false).IgnoreError();
  }
}

void Results::GiveUpSpace() {
  // What cannot be deleted only goes on taking space.
  database_->Destroy().IgnoreError();
}

}  // namespace purlin
