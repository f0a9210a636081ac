#include "store/etcd_catalogue.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include "base/periodic.h"
#include "base/strings.h"
#include "store/disk_space.h"
#include "store/etcd.pb.h"
#include "store/etcd_members.h"

namespace purlin {
namespace {

// MOD, among the targets of a comparison in etcd's API.
constexpr int kChangedAtField = 2;
// Entries read at once, as in Catalogue::ForEach.
constexpr size_t kSnapshotPage = 1000;

bool OnlyDeletesOneKey(const Transaction& transaction) {
  return transaction.expected.empty() && transaction.deleted_prefixes.empty() &&
         transaction.writes.size() == 1 && !transaction.writes.begin()->second;
}

class EtcdCatalogue : public Catalogue {
 public:
  explicit EtcdCatalogue(EtcdOptions options) : options_(std::move(options)), members_(options_) {}

  ~EtcdCatalogue() override {
    renewal_.reset();
    if (lease_ == 0) return;
    etcd::LeaseName name;
    name.set_id(lease_);
    etcd::Lease ignored;
    // It would run out anyway.
    members_.Call("/etcdserverpb.Lease/LeaseRevoke", name, ignored).IgnoreError();
  }

  absl::Status Start() {
    // An etcd that is out of space grants no lease, and reads need none.
    if (const absl::Status taken = TakeLease(0); !IsOutOfSpace(taken)) RETURN_IF_ERROR(taken);
    // A renewal that fails is tried again well before the lease ends.
    renewal_.emplace(std::chrono::milliseconds(options_.lease_seconds * 200),
                     [this] { Renew().IgnoreError(); });
    return absl::OkStatus();
  }

  absl::StatusOr<Entry> Get(const std::string& key) override {
    etcd::Range range;
    range.set_first(options_.prefix + key);
    ASSIGN_OR_RETURN(etcd::RangeAnswer answer, Read(range));
    return answer.items().empty() ? Entry{.key = key} : EntryOf(*answer.mutable_items(0));
  }

  absl::StatusOr<std::vector<Entry>> List(const std::string& prefix, const std::string& after,
                                          size_t limit) override {
    std::vector<Entry> entries;
    const etcd::Range range = RangeOf(prefix, after, limit);
    if (limit == 0 || range.first() >= range.end()) return entries;
    ASSIGN_OR_RETURN(etcd::RangeAnswer answer, Read(range));
    for (etcd::RangeAnswer::Item& item : *answer.mutable_items()) entries.push_back(EntryOf(item));
    return entries;
  }

  absl::Status Snapshot(const std::function<absl::Status(const Entry&)>& visit) override {
    int64_t revision = 0;
    for (std::string after;;) {
      etcd::Range range = RangeOf("", after, kSnapshotPage);
      range.set_revision(revision);
      ASSIGN_OR_RETURN(etcd::RangeAnswer answer, Read(range));
      if (revision == 0) revision = answer.header().revision();
      for (etcd::RangeAnswer::Item& item : *answer.mutable_items()) {
        const Entry entry = EntryOf(item);
        if (!entry.key.starts_with(kLivePrefix)) RETURN_IF_ERROR(visit(entry));
        after = entry.key;
      }
      if (!answer.more()) return absl::OkStatus();
    }
  }

  absl::StatusOr<bool> Commit(const Transaction& transaction) override {
    RETURN_IF_ERROR(transaction.CheckLimits());
    if (OnlyDeletesOneKey(transaction)) return DeleteKey(transaction.writes.begin()->first);
    etcd::Transaction request;
    for (const auto& [key, version] : transaction.expected) {
      etcd::Transaction::Condition& condition = *request.add_conditions();
      condition.set_field(kChangedAtField);
      condition.set_key(options_.prefix + key);
      condition.set_changed_at(version);
    }
    for (const std::string& prefix : transaction.deleted_prefixes) {
      *request.add_steps()->mutable_remove() = RangeOf(prefix, "", 0);
    }
    for (const auto& [key, value] : transaction.writes) {
      etcd::Transaction::Step& step = *request.add_steps();
      if (!value) {
        step.mutable_remove()->set_first(options_.prefix + key);
        continue;
      }
      step.mutable_put()->set_key(options_.prefix + key);
      step.mutable_put()->set_value(*value);
      if (!key.starts_with(kLivePrefix)) continue;
      if (lease_ == 0) RETURN_IF_ERROR(TakeLease(0));
      step.mutable_put()->set_lease(lease_);
    }
    etcd::TransactionAnswer answer;
    RETURN_IF_ERROR(NoteSpace(members_.Call("/etcdserverpb.KV/Txn", request, answer)));
    // Under its alarm etcd may still delete, but never puts.
    const auto puts = [](const auto& write) { return write.second.has_value(); };
    if (std::ranges::any_of(transaction.writes, puts)) out_of_space_ = false;
    return answer.committed();
  }

  // Newer releases of etcd tell only root. Then a refused write shows that space has run out, and a
  // granted lease that there is room again, which an idle server would otherwise never learn.
  absl::Status CheckRoom() override {
    etcd::StatusAnswer answer;
    if (members_.Call("/etcdserverpb.Maintenance/Status", etcd::StatusWish(), answer).ok()) {
      out_of_space_ = std::ranges::any_of(
          answer.errors(), [](const std::string& error) { return Contains(error, "NOSPACE"); });
    } else if (out_of_space_) {
      etcd::LeaseWish wish;
      wish.set_seconds(1);
      etcd::Lease unused;
      if (members_.Call("/etcdserverpb.Lease/LeaseGrant", wish, unused).ok()) out_of_space_ = false;
    }
    return out_of_space_ ? absl::ResourceExhaustedError("etcd: database space exceeded")
                         : absl::OkStatus();
  }

 private:
  // An etcd that is over its quota refuses every transaction, but not this. So a token can still be
  // revoked then, and a worker or a backup can still say that it has ended.
  absl::StatusOr<bool> DeleteKey(const std::string& key) {
    etcd::Range range;
    range.set_first(options_.prefix + key);
    etcd::Nothing answer;
    RETURN_IF_ERROR(members_.Call("/etcdserverpb.KV/DeleteRange", range, answer));
    return true;
  }

  absl::Status NoteSpace(const absl::Status& status) {
    if (!IsOutOfSpace(status)) return status;
    out_of_space_ = true;
    return absl::ResourceExhaustedError(MessageOf(status) +
                                        "; `purlin jobs health` gives the remedy");
  }

  etcd::Range RangeOf(const std::string& prefix, const std::string& after, size_t limit) const {
    etcd::Range range;
    range.set_first(options_.prefix + (after.empty() ? prefix : std::max(prefix, after + '\0')));
    range.set_end(EndOfPrefix(options_.prefix + prefix));
    range.set_limit(static_cast<int64_t>(std::min<size_t>(limit, INT32_MAX)));
    return range;
  }

  Entry EntryOf(etcd::RangeAnswer::Item& item) const {
    return {item.key().substr(options_.prefix.size()), std::move(*item.mutable_value()),
            item.changed_at()};
  }

  absl::StatusOr<etcd::RangeAnswer> Read(const etcd::Range& range) {
    etcd::RangeAnswer answer;
    RETURN_IF_ERROR(members_.CallPatiently("/etcdserverpb.KV/Range", range, answer));
    return answer;
  }

  // In place of `lapsed`, unless another thread has done so.
  absl::Status TakeLease(int64_t lapsed) {
    const std::lock_guard lock(lease_mutex_);
    if (lease_ != lapsed) return absl::OkStatus();
    etcd::LeaseWish wish;
    wish.set_seconds(options_.lease_seconds);
    etcd::Lease lease;
    RETURN_IF_ERROR(
        NoteSpace(members_.CallPatiently("/etcdserverpb.Lease/LeaseGrant", wish, lease)));
    lease_ = lease.id();
    return absl::OkStatus();
  }

  absl::Status Renew() {
    etcd::LeaseName name;
    name.set_id(lease_);
    if (name.id() == 0) return TakeLease(0);
    etcd::Lease lease;
    // The method is a stream, and one message each way is a valid use of it.
    RETURN_IF_ERROR(members_.Call("/etcdserverpb.Lease/LeaseKeepAlive", name, lease));
    return lease.seconds() > 0 ? absl::OkStatus() : TakeLease(name.id());
  }

  const EtcdOptions options_;
  EtcdMembers members_;
  std::mutex lease_mutex_;  // guards the taking of a lease
  std::atomic<int64_t> lease_ = 0;
  std::atomic<bool> out_of_space_ = false;
  std::optional<Periodic> renewal_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Catalogue>> OpenEtcdCatalogue(EtcdOptions options) {
  if (options.addresses.empty() || !options.prefix.ends_with('/')) {
    return InvalidArgument("etcd needs an address, and a prefix that ends in /");
  }
  auto catalogue = std::make_unique<EtcdCatalogue>(std::move(options));
  RETURN_IF_ERROR(catalogue->Start());
  return catalogue;
}

}  // namespace purlin
