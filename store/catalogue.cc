#include "store/catalogue.h"

#include <algorithm>
#include <utility>

namespace purlin {

Transaction& Transaction::Expect(const Entry& entry) {
  // Of two readings of one key the earlier counts, since the later cannot vouch for it.
  expected.emplace(entry.key, entry.version);
  return *this;
}

Transaction& Transaction::Put(std::string key, std::string value) {
  writes[std::move(key)] = std::move(value);
  return *this;
}

Transaction& Transaction::Delete(std::string key) {
  writes[std::move(key)] = std::nullopt;
  return *this;
}

Transaction& Transaction::DeletePrefix(std::string prefix) {
  deleted_prefixes.push_back(std::move(prefix));
  return *this;
}

Transaction& Transaction::MayUseReserve() {
  may_use_reserve = true;
  return *this;
}

absl::Status Transaction::CheckLimits() const {
  size_t bytes = 0;
  for (const auto& [key, value] : writes) {
    bytes += key.size() + (value ? value->size() : 0);
    for (const std::string& prefix : deleted_prefixes) {
      if (value && key.starts_with(prefix)) {
        return InvalidArgument("one transaction both puts and deletes %s", key);
      }
    }
  }
  if (expected.size() > kMaxOperations ||
      writes.size() + deleted_prefixes.size() > kMaxOperations || bytes > kMaxTransactionBytes) {
    return InvalidArgument("the change is too large for the catalogue: %d keys and %d bytes",
                           writes.size(), bytes);
  }
  return absl::OkStatus();
}

absl::Status Catalogue::ForEach(const std::string& prefix,
                                const std::function<absl::Status(const Entry&)>& visit) {
  // Entries read at once. By judgement, the first keeps both the memory and the number of calls
  // small. etcd counts all the remaining keys for each page, so pages of small entries grow.
  constexpr size_t kFirstPage = 1000;
  constexpr size_t kLargestPage = 16'000;
  constexpr size_t kSmallPageBytes = 2 << 20;
  size_t limit = kFirstPage;
  for (std::string after;;) {
    ASSIGN_OR_RETURN(const std::vector<Entry> page, List(prefix, after, limit));
    size_t bytes = 0;
    for (const Entry& entry : page) {
      RETURN_IF_ERROR(visit(entry));
      bytes += entry.key.size() + entry.value.size();
    }
    if (page.size() < limit) return absl::OkStatus();
    after = page.back().key;
    if (bytes < kSmallPageBytes) limit = std::min(2 * limit, kLargestPage);
  }
}

absl::Status Catalogue::Update(const std::function<absl::Status(Transaction&)>& prepare) {
  // Each lost race is another writer's progress, so only a storm of them reaches the limit.
  for (int attempt = 0; attempt < 1000; ++attempt) {
    Transaction transaction;
    RETURN_IF_ERROR(prepare(transaction));
    // An etcd that is out of space refuses even an empty transaction.
    if (transaction.expected.empty() && transaction.writes.empty() &&
        transaction.deleted_prefixes.empty()) {
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const bool committed, Commit(transaction));
    if (committed) return absl::OkStatus();
  }
  return absl::UnavailableError("too many changes to the same record at once; try again");
}

std::string EndOfPrefix(std::string prefix) {
  prefix.resize(prefix.find_last_not_of('\xff') + 1);
  if (!prefix.empty()) ++prefix.back();
  return prefix;
}

}  // namespace purlin
