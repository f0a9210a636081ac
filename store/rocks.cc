#include "store/rocks.h"

#include <fcntl.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>
#include <rocksdb/write_batch.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "base/file_descriptor.h"
#include "base/file_system.h"
#include "base/strings.h"
#include "store/catalogue.h"

namespace purlin {
namespace {

// Opening writes a manifest, the options and a few tiny files: about 30 KB.
constexpr uint64_t kRoomToOpen = 64 << 10;
// Enough for the largest flush or compaction of either database. It also bounds the memory that
// appending takes.
constexpr uint64_t kAmpleRoom = 128 << 20;
// A quota does not show in the free bytes, so without a pause the two modes would alternate.
constexpr std::chrono::minutes kAppendingAfterFailure(1);

// RocksDB's own file LOG cannot be used: in 7.8, a failed write to it trips an assertion. Every
// error that matters also comes back as a status.
class SilentLogger : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

absl::Status FromOpening(const rocksdb::Status& status, const std::string& folder) {
  if (status.IsIOError() && Contains(status.ToString(), "/LOCK") &&
      Contains(status.ToString(), "lock ")) {
    return FailedPrecondition("%s is in use by another server", folder);
  }
  return WithContext(FromRocks(status), folder);
}

std::vector<std::string> NamesIn(const std::string& folder) {
  return FileSystem::Real().List(folder).value_or(std::vector<std::string>());
}

// Without the flush that usually follows, what is recovered from a log might not be on disk yet.
absl::Status SyncWriteAheadLogs(const std::string& folder) {
  for (const std::string& name : NamesIn(folder)) {
    if (!name.ends_with(".log")) continue;
    const std::string path = StrCat(folder, "/", name);
    ASSIGN_OR_RETURN(const FileDescriptor file, FileDescriptor::Open(path, O_RDONLY));
    if (fdatasync(file.number()) != 0) return SystemError(errno, path);
  }
  return absl::OkStatus();
}

// An earlier release wrote them, and kept no reserve. They are room enough to remove a job.
void RemoveInfoLogs(const std::string& folder) {
  for (const std::string& name : NamesIn(folder)) {
    if (name == "LOG" || name.starts_with("LOG.old."))
      FileSystem::Real().Remove(StrCat(folder, "/", name)).IgnoreError();
  }
}

}  // namespace

absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const std::string message = status.ToString();
  if (status.IsCorruption()) return absl::DataLossError(message);
  const absl::Status exhausted = absl::ResourceExhaustedError(message);
  return status.IsNoSpace() || IsOutOfSpace(exhausted) ? exhausted : absl::InternalError(message);
}

// Hears of flushes and compactions that fail in the background.
class RocksDatabase::Listener : public rocksdb::EventListener {
 public:
  explicit Listener(std::atomic<bool>& ran_out) : ran_out_(ran_out) {}

  void OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/,
                         rocksdb::Status* error) override {
    if (IsOutOfSpace(FromRocks(*error))) ran_out_ = true;
  }
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status error,
                            bool* auto_recovery) override {
    if (IsOutOfSpace(FromRocks(error))) *auto_recovery = false;
  }

 private:
  std::atomic<bool>& ran_out_;
};

RocksDatabase::RocksDatabase(rocksdb::Options options, std::string folder)
    : options_(std::move(options)), folder_(std::move(folder)), disk_(folder_) {
  options_.info_log = std::make_shared<SilentLogger>();
  options_.listeners.push_back(std::make_shared<Listener>(ran_out_));
  options_.max_open_files = 256;
  options_.allow_fallocate = false;
  rocksdb::BlockBasedTableOptions tables;
  tables.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // The newest that Debian's RocksDB reads, so that either build can open the other's folder.
  tables.format_version = 5;
  options_.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));
  options_.compression = rocksdb::kNoCompression;
}

RocksDatabase::~RocksDatabase() { Close(); }

std::shared_lock<std::shared_mutex> RocksDatabase::Share() {
  const std::lock_guard turn(turnstile_);
  return std::shared_lock(mutex_);
}

void RocksDatabase::Close() {
  database_.reset();
  mode_ = Mode::kClosed;
  if (folder_lock_ != nullptr)
    options_.env->UnlockFile(std::exchange(folder_lock_, nullptr)).PermitUncheckedError();
}

absl::Status RocksDatabase::OpenAs(Mode mode) {
  rocksdb::Options options = options_;
  options.create_if_missing = mode != Mode::kReading;
  if (mode == Mode::kReading) {
    RETURN_IF_ERROR(FromOpening(options.env->LockFile(folder_ + "/LOCK", &folder_lock_), folder_));
    RemoveInfoLogs(folder_);
  } else if (mode == Mode::kAppending) {
    options.avoid_flush_during_recovery = true;
    options.disable_auto_compactions = true;
    options.write_buffer_size = 8 * kAmpleRoom;
  }
#if ROCKSDB_MAJOR >= 10
  std::unique_ptr<rocksdb::DB> opened;
#else
  rocksdb::DB* opened = nullptr;
#endif
  const rocksdb::Status status = mode == Mode::kReading
                                     ? rocksdb::DB::OpenForReadOnly(options, folder_, &opened)
                                     : rocksdb::DB::Open(options, folder_, &opened);
  database_ = std::unique_ptr<rocksdb::DB>(std::exchange(opened, nullptr));
  absl::Status result = FromOpening(status, folder_);
  if (result.ok() && mode == Mode::kAppending) result = SyncWriteAheadLogs(folder_);
  if (result.ok()) {
    mode_ = mode;
  } else {
    Close();
  }
  return result;
}

bool RocksDatabase::HasRoomToCompact() const {
  const uint64_t room = disk_.FreeBytes();
  if (room >= kAmpleRoom) return true;
  uint64_t size = 0;
  for (const std::string& name : NamesIn(folder_)) {
    std::error_code error;
    const uint64_t bytes = std::filesystem::file_size(StrCat(folder_, "/", name), error);
    if (!error) size += bytes;
  }
  // A flush and then a compaction may each write all of it once more.
  return room >= 2 * size + kDiskHeadroom;
}

absl::Status RocksDatabase::Reopen() {
  Close();
  const auto now = std::chrono::steady_clock::now();
  if (ran_out_.exchange(false)) append_until_ = now + kAppendingAfterFailure;
  RETURN_IF_ERROR(FileSystem::Real().MakeFolder(folder_));
  if (now >= append_until_ && HasRoomToCompact() && disk_.CanAllocate(kRoomToOpen)) {
    if (absl::Status status = OpenAs(Mode::kUsual); !IsOutOfSpace(status)) return status;
    append_until_ = now + kAppendingAfterFailure;
  }
  if (disk_.CanAllocate(kRoomToOpen)) {
    if (absl::Status status = OpenAs(Mode::kAppending); !IsOutOfSpace(status)) return status;
  }
  // A database that could not even be made has nothing to read.
  if (access((folder_ + "/CURRENT").c_str(), F_OK) != 0) return disk_.Refusal();
  return OpenAs(Mode::kReading);
}

absl::Status RocksDatabase::Open() {
  const std::lock_guard turn(turnstile_);
  const std::lock_guard lock(mutex_);
  return Reopen();
}

absl::Status RocksDatabase::MakeWritable() {
  const auto writable = [this] { return mode_ >= Mode::kAppending && !ran_out_; };
  if (const auto lock = Share(); writable()) return absl::OkStatus();
  if (!disk_.CanAllocate(kRoomToOpen)) return disk_.Refusal();
  const std::lock_guard turn(turnstile_);
  const std::lock_guard lock(mutex_);
  if (!writable()) RETURN_IF_ERROR(Reopen());
  return writable() ? absl::OkStatus() : disk_.Refusal();
}

absl::Status RocksDatabase::Recover() {
  RETURN_IF_ERROR(MakeWritable());
  if (const auto lock = Share(); mode_ != Mode::kAppending ||
                                 std::chrono::steady_clock::now() < append_until_ ||
                                 !HasRoomToCompact() || !disk_.CanAllocate(kRoomToOpen)) {
    return absl::OkStatus();
  }
  return Open();
}

absl::Status RocksDatabase::Destroy() {
  const std::lock_guard turn(turnstile_);
  const std::lock_guard lock(mutex_);
  Close();
  return FromOpening(rocksdb::DestroyDB(folder_, options_), folder_);
}

absl::StatusOr<std::string> RocksDatabase::Get(const std::string& key) {
  const auto lock = Share();
  if (database_ == nullptr) return absl::UnavailableError(folder_ + " could not be opened");
  std::string value;
  const rocksdb::Status status = database_->Get({}, key, &value);
  if (status.IsNotFound()) return absl::NotFoundError("");
  RETURN_IF_ERROR(FromRocks(status));
  return value;
}

absl::Status RocksDatabase::Scan(const std::string& prefix, const std::string& start,
                                 absl::FunctionRef<bool(const rocksdb::Iterator&)> visit) {
  const auto lock = Share();
  if (database_ == nullptr) return absl::UnavailableError(folder_ + " could not be opened");
  // Without a bound, the last step would walk over every deleted key that follows the prefix.
  const std::string end = EndOfPrefix(prefix);
  const rocksdb::Slice bound(end);
  rocksdb::ReadOptions options;
  if (!end.empty()) options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> cursor(database_->NewIterator(options));
  cursor->Seek(std::max(prefix, start));
  while (cursor->Valid() && visit(*cursor)) cursor->Next();
  return FromRocks(cursor->status());
}

absl::Status RocksDatabase::Write(rocksdb::WriteBatch& batch, bool sync) {
  rocksdb::WriteOptions options;
  options.sync = sync;
  const auto attempt = [&]() -> absl::Status {
    RETURN_IF_ERROR(MakeWritable());
    const auto lock = Share();
    if (mode_ < Mode::kAppending) return disk_.Refusal();
    absl::Status status = FromRocks(database_->Write(options, &batch));
    if (IsOutOfSpace(status)) ran_out_ = true;
    return status;
  };
  absl::Status status = attempt();
  // What ran out may have been a flush, which needs far more room than this write.
  if (IsOutOfSpace(status)) status = attempt();
  return disk_.NoteWrite(status, batch.GetDataSize());
}

}  // namespace purlin
