#include "store/rocks_catalogue.h"

#include <absl/cleanup/cleanup.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <atomic>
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
// Frozen: a version is the number of the opening, followed by this many bits that count its
// commits.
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

class RocksCatalogue : public Catalogue {
 public:
  RocksCatalogue(rocksdb::Options options, const std::string& folder,
                 std::function<void()> make_room)
      : database_(std::move(options), folder),
        reserve_(folder + "/reserve"),
        make_room_(std::move(make_room)) {}

  // Needs no write, so that it works on a full disk.
  absl::Status Open(const std::string& folder) {
    RETURN_IF_ERROR(database_.Open());
    const absl::StatusOr<std::string> openings = database_.Get(kOpeningsKey);
    if (!absl::IsNotFound(openings.status())) RETURN_IF_ERROR(openings.status());
    const std::optional<int64_t> earlier = openings.ok() ? ParseInt(*openings) : 0;
    if (!earlier) return DataLoss("%s is not a catalogue", folder);
    opening_ = *earlier + 1;
    last_version_ = opening_ << kCommitBits;
    const absl::Status tidied = Commit(Transaction().DeletePrefix(kLivePrefix)).status();
    return IsOutOfSpace(tidied) ? absl::OkStatus() : tidied;
  }

  absl::StatusOr<Entry> Get(const std::string& key) override {
    const absl::StatusOr<std::string> stored = database_.Get(StrCat(kKeyPrefix, key));
    if (absl::IsNotFound(stored.status())) return Entry{.key = key};
    RETURN_IF_ERROR(stored.status());
    ASSIGN_OR_RETURN(Entry entry, Decode(key, *stored));
    if (HasLapsed(entry)) return Entry{.key = key};
    return entry;
  }

  absl::StatusOr<std::vector<Entry>> List(const std::string& prefix, const std::string& after,
                                          size_t limit) override {
    std::vector<Entry> entries;
    absl::Status damage;
    const auto keep = [&](const rocksdb::Iterator& at) {
      if (entries.size() == limit) return false;
      absl::StatusOr<Entry> entry = Decode(at);
      damage = entry.status();
      if (entry.ok() && !HasLapsed(*entry)) entries.push_back(*std::move(entry));
      return damage.ok();
    };
    RETURN_IF_ERROR(
        database_.Scan(StrCat(kKeyPrefix, prefix), StrCat(kKeyPrefix, after) + '\0', keep));
    RETURN_IF_ERROR(damage);
    return entries;
  }

  absl::Status Snapshot(const std::function<absl::Status(const Entry&)>& visit) override {
    ASSIGN_OR_RETURN(const std::vector<Entry> entries, List("", "", SIZE_MAX));
    for (const Entry& entry : entries) {
      if (!entry.key.starts_with(kLivePrefix)) RETURN_IF_ERROR(visit(entry));
    }
    return absl::OkStatus();
  }

  absl::Status CheckRoom() override {
    RETURN_IF_ERROR(RequireRoom());
    RETURN_IF_ERROR(database_.Recover());
    return database_.disk().Check();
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
    const absl::Cleanup finish = [&] {
      lock.lock();
      std::erase(under_way_, &transaction);
      finished_.notify_all();
    };
    return Apply(transaction, version);
  }

 private:
  // A live key of an earlier process, which there was no room to delete.
  bool HasLapsed(const Entry& entry) const {
    return (entry.version >> kCommitBits) < opening_ && entry.key.starts_with(kLivePrefix);
  }

  // For an ordinary commit, which must leave the reserve whole.
  absl::Status RequireRoom() {
    DiskSpace& disk = database_.disk();
    return reserve_.Fill(disk) ? disk.Require(kDiskFloor) : disk.Refusal();
  }

  absl::Status WriteDurably(rocksdb::WriteBatch& batch, bool may_use_reserve) {
    if (!may_use_reserve) RETURN_IF_ERROR(RequireRoom());
    if (!opening_counted_) RETURN_IF_ERROR(FromRocks(batch.Put(kOpeningsKey, StrCat(opening_))));
    // Writing it twice does no harm, since no other commit has its keys meanwhile.
    absl::Status status = database_.Write(batch, /*sync=*/true);
    for (bool more = may_use_reserve; more && IsOutOfSpace(status);) {
      more = reserve_.Spend();
      if (!more) make_room_();
      status = database_.Write(batch, /*sync=*/true);
    }
    if (status.ok()) opening_counted_ = true;
    return status;
  }

  absl::StatusOr<bool> Apply(const Transaction& transaction, int64_t version) {
    for (const auto& [key, expected] : transaction.expected) {
      ASSIGN_OR_RETURN(const Entry entry, Get(key));
      if (entry.version != expected) return false;
    }
    rocksdb::WriteBatch batch;
    rocksdb::Status added;
    // Key by key: thousands of range deletions would slow every read.
    for (const std::string& prefix : transaction.deleted_prefixes) {
      RETURN_IF_ERROR(database_.Scan(StrCat(kKeyPrefix, prefix), "", [&](const auto& at) {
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
    if (batch.Count() > 0) RETURN_IF_ERROR(WriteDurably(batch, transaction.may_use_reserve));
    return true;
  }

  RocksDatabase database_;
  DiskReserve reserve_;
  const std::function<void()> make_room_;
  int64_t opening_ = 0;
  std::atomic<bool> opening_counted_ = false;  // on disk, by the first commit

  std::mutex mutex_;  // guards all below
  std::condition_variable finished_;
  std::vector<const Transaction*> under_way_;
  int64_t last_version_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Catalogue>> OpenRocksCatalogue(const std::string& folder,
                                                              rocksdb::Env* env,
                                                              std::function<void()> make_room) {
  rocksdb::Options options;
  options.write_buffer_size = 8 << 20;
  // A torn last record was never acknowledged. Damage before it must not pass for the log's end.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  if (env != nullptr) options.env = env;
  auto catalogue =
      std::make_unique<RocksCatalogue>(std::move(options), folder, std::move(make_room));
  RETURN_IF_ERROR(catalogue->Open(folder));
  return catalogue;
}

}  // namespace purlin
