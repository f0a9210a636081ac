#include "store/rocks_catalogue.h"

#include <rocksdb/write_batch.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/numbers.h"
#include "base/strings.h"
#include "store/rocks.h"

namespace purlin {
namespace {

// Frozen. A user's key has this before it, and its value has the version, little-endian.
constexpr std::string_view kKeyPrefix = "k";
// A version is the number of the opening, then the number of the commit since, so that commits need
// not share a counter on disk.
constexpr const char* kOpeningsKey = "openings";
constexpr int kCommitBits = 40;

bool Writes(const Transaction& transaction, const std::string& key) {
  return transaction.writes.contains(key) ||
         std::ranges::any_of(transaction.deleted_prefixes,
                             [&](const std::string& prefix) { return key.starts_with(prefix); });
}

bool Disturbs(const Transaction& writer, const Transaction& other) {
  const auto written = [&](const auto& item) { return Writes(writer, item.first); };
  return std::ranges::any_of(other.expected, written) || std::ranges::any_of(other.writes, written);
}

absl::StatusOr<Entry> Decode(std::string key, const rocksdb::Slice& stored) {
  Entry entry = {.key = std::move(key)};
  if (stored.size() < sizeof(entry.version)) {
    return DataLoss("the catalogue's entry %s is cut short", entry.key);
  }
  std::memcpy(&entry.version, stored.data(), sizeof(entry.version));
  entry.value = stored.ToStringView().substr(sizeof(entry.version));
  return entry;
}

absl::StatusOr<Entry> Decode(const rocksdb::Iterator& at) {
  return Decode(std::string(at.key().ToStringView().substr(kKeyPrefix.size())), at.value());
}

absl::Status WriteDurably(rocksdb::DB& database, rocksdb::WriteBatch& batch) {
  rocksdb::WriteOptions options;
  options.sync = true;
  return FromRocks(database.Write(options, &batch));
}

class RocksCatalogue : public Catalogue {
 public:
  RocksCatalogue(std::unique_ptr<rocksdb::DB> database, int64_t opening)
      : database_(std::move(database)), last_version_(opening << kCommitBits) {}

  absl::StatusOr<Entry> Get(const std::string& key) override {
    std::string stored;
    const rocksdb::Status status = database_->Get({}, StrCat(kKeyPrefix, key), &stored);
    if (status.IsNotFound()) return Entry{.key = key};
    RETURN_IF_ERROR(FromRocks(status));
    return Decode(key, stored);
  }

  absl::StatusOr<std::vector<Entry>> List(const std::string& prefix, const std::string& after,
                                          size_t limit) override {
    std::vector<Entry> entries;
    absl::Status damage;
    const auto keep = [&](const rocksdb::Iterator& at) {
      if (entries.size() == limit) return false;
      absl::StatusOr<Entry> entry = Decode(at);
      damage = entry.status();
      if (entry.ok()) entries.push_back(*std::move(entry));
      return damage.ok();
    };
    RETURN_IF_ERROR(
        ScanRocks(*database_, StrCat(kKeyPrefix, prefix), StrCat(kKeyPrefix, after) + '\0', keep));
    RETURN_IF_ERROR(damage);
    return entries;
  }

  absl::Status Snapshot(const std::function<absl::Status(const Entry&)>& visit) override {
    absl::Status status;
    RETURN_IF_ERROR(ScanRocks(*database_, std::string(kKeyPrefix), "", [&](const auto& at) {
      const absl::StatusOr<Entry> entry = Decode(at);
      if (entry.ok() && entry->key.starts_with(kLivePrefix)) return true;
      return (status = entry.ok() ? visit(*entry) : entry.status()).ok();
    }));
    return status;
  }

  // Transactions that touch different keys go to RocksDB together, and share one sync.
  absl::StatusOr<bool> Commit(const Transaction& transaction) override {
    RETURN_IF_ERROR(transaction.CheckLimits());
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] {
      return std::ranges::none_of(under_way_, [&](const Transaction* other) {
        return Disturbs(*other, transaction) || Disturbs(transaction, *other);
      });
    });
    under_way_.push_back(&transaction);
    const int64_t version = ++last_version_;
    lock.unlock();
    absl::StatusOr<bool> committed = Apply(transaction, version);
    lock.lock();
    std::erase(under_way_, &transaction);
    finished_.notify_all();
    return committed;
  }

 private:
  absl::StatusOr<bool> Apply(const Transaction& transaction, int64_t version) {
    for (const auto& [key, expected] : transaction.expected) {
      ASSIGN_OR_RETURN(const Entry entry, Get(key));
      if (entry.version != expected) return false;
    }
    rocksdb::WriteBatch batch;
    rocksdb::Status added;
    // Key by key: thousands of range deletions would slow every read.
    for (const std::string& prefix : transaction.deleted_prefixes) {
      RETURN_IF_ERROR(ScanRocks(*database_, StrCat(kKeyPrefix, prefix), "", [&](const auto& at) {
        return (added = batch.Delete(at.key())).ok();
      }));
      RETURN_IF_ERROR(FromRocks(added));
    }
    const std::string_view stamp(reinterpret_cast<const char*>(&version), sizeof(version));
    for (const auto& [key, value] : transaction.writes) {
      const std::string stored_key = StrCat(kKeyPrefix, key);
      RETURN_IF_ERROR(FromRocks(value ? batch.Put(stored_key, StrCat(stamp, *value))
                                      : batch.Delete(stored_key)));
    }
    if (batch.Count() > 0) RETURN_IF_ERROR(WriteDurably(*database_, batch));
    return true;
  }

  const std::unique_ptr<rocksdb::DB> database_;

  std::mutex mutex_;  // guards all below
  std::condition_variable finished_;
  std::vector<const Transaction*> under_way_;
  int64_t last_version_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Catalogue>> OpenRocksCatalogue(const std::string& folder,
                                                              rocksdb::Env* env) {
  rocksdb::Options options;
  options.write_buffer_size = 8 << 20;
  // A torn last record was never acknowledged. Damage before it must not pass for the log's end.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  if (env != nullptr) options.env = env;
  ASSIGN_OR_RETURN(std::unique_ptr<rocksdb::DB> database, OpenRocks(options, folder));

  std::string openings = "0";
  const rocksdb::Status read = database->Get({}, kOpeningsKey, &openings);
  if (!read.IsNotFound()) RETURN_IF_ERROR(FromRocks(read));
  const std::optional<int64_t> earlier = read.IsNotFound() ? 0 : ParseInt(openings);
  if (!earlier) return DataLoss("%s is not a catalogue", folder);
  rocksdb::WriteBatch batch;
  RETURN_IF_ERROR(FromRocks(batch.Put(kOpeningsKey, StrCat(*earlier + 1))));
  RETURN_IF_ERROR(WriteDurably(*database, batch));
  auto catalogue = std::make_unique<RocksCatalogue>(std::move(database), *earlier + 1);
  RETURN_IF_ERROR(catalogue->Commit(Transaction().DeletePrefix(kLivePrefix)).status());
  return catalogue;
}

}  // namespace purlin
