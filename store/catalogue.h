// All that cannot be recomputed, as ordered keys and values with conditional transactions. It asks
// no more than etcd gives. jobs.h and bundles.h give the keys their meaning.
//
//   ASSIGN_OR_RETURN(const Entry entry, catalogue.Get(key));
//   Transaction change;
//   change.Expect(entry).Put(key, entry.value + "!");
//   ASSIGN_OR_RETURN(const bool committed, catalogue.Commit(change));  // false: read it again
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace purlin {

struct Entry {
  std::string key;
  std::string value;
  int64_t version = 0;  // rises with every write of the key, and never returns; 0 if it is absent

  bool exists() const { return version != 0; }
};

// etcd's limits, which every catalogue enforces so that what works on one works on all.
inline constexpr size_t kMaxOperations = 128;
inline constexpr size_t kMaxTransactionBytes = 1400 << 10;

// A key that starts with this lasts only while the process that put it runs and stays in touch.
inline constexpr const char* kLivePrefix = "live/";

struct Transaction {
  // Commit only if the key still is as it was read, present or absent.
  Transaction& Expect(const Entry& entry);
  Transaction& Put(std::string key, std::string value);
  Transaction& Delete(std::string key);
  // No key that is put may start with the prefix.
  Transaction& DeletePrefix(std::string prefix);
  // Lets it through on a full disk, at the cost of the reserve. For what must work then, above all
  // what frees space.
  Transaction& MayUseReserve();

  absl::Status CheckLimits() const;

  std::map<std::string, int64_t> expected;
  std::map<std::string, std::optional<std::string>> writes;  // no value deletes
  std::vector<std::string> deleted_prefixes;
  bool may_use_reserve = false;
};

// Any thread may call it. A read sees every commit that has returned, and nothing that a crash of
// the machine could still undo.
class Catalogue {
 public:
  virtual ~Catalogue() = default;

  virtual absl::StatusOr<Entry> Get(const std::string& key) = 0;
  // The first `limit` keys that start with `prefix` and lie above `after`, in byte order.
  virtual absl::StatusOr<std::vector<Entry>> List(const std::string& prefix,
                                                  const std::string& after, size_t limit) = 0;
  // All or nothing; false if an expectation fails. After an error it may have been either.
  virtual absl::StatusOr<bool> Commit(const Transaction& transaction) = 0;

  // Every key but the live ones, all as of one moment.
  virtual absl::Status Snapshot(const std::function<absl::Status(const Entry&)>& visit) = 0;

  // Gets ready for commits again after space has run out. Fails, with a status for which
  // IsOutOfSpace holds, for as long as they are refused.
  virtual absl::Status CheckRoom() { return absl::OkStatus(); }

  // Every key with the prefix, a page at a time. The pages are not one snapshot.
  absl::Status ForEach(const std::string& prefix,
                       const std::function<absl::Status(const Entry&)>& visit);
  // Commits what `prepare` reads and builds, calling it again for as long as others get in between.
  absl::Status Update(const std::function<absl::Status(Transaction&)>& prepare);
};

// The first key after all those with the prefix; empty if there is none.
std::string EndOfPrefix(std::string prefix);

// The message in an entry's value.
template <typename Message>
absl::StatusOr<Message> ParseEntry(const Entry& entry) {
  Message message;
  if (message.ParseFromString(entry.value)) return message;
  return DataLoss("the catalogue's entry %s is damaged", entry.key);
}

}  // namespace purlin
