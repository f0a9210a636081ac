#include "store/live_workers.h"

#include <map>
#include <utility>

#include "store/keys.h"

namespace purlin {

absl::StatusOr<std::vector<LiveWorker>> ListLiveWorkers(Catalogue& catalogue) {
  // One listing, so that both keys of a worker are of one moment. Its build comes first.
  ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                   catalogue.List(keys::kWorkersAndBuilds, "", SIZE_MAX));
  std::map<std::string, const Entry*> builds;
  std::vector<LiveWorker> workers;
  for (const Entry& entry : entries) {
    if (!entry.key.starts_with(keys::kWorkers)) {
      builds[entry.key] = &entry;
      continue;
    }
    const Entry* build = builds[keys::kBuilds + entry.value];
    // One of another version was left by the process that had this address before.
    const bool stated = build != nullptr && build->version == entry.version;
    workers.push_back({entry.value, stated ? build->value : ""});
  }
  return workers;
}

absl::StatusOr<std::vector<std::string>> ListWorkersOfFirstRelease(Catalogue& catalogue) {
  ASSIGN_OR_RETURN(std::vector<LiveWorker> workers, ListLiveWorkers(catalogue));
  std::vector<std::string> addresses;
  for (LiveWorker& worker : workers) {
    if (worker.is_of_first_release()) addresses.push_back(std::move(worker.address));
  }
  return addresses;
}

Transaction ListingOf(const LiveWorker& worker) {
  return Transaction()
      .Put(keys::kWorkers + worker.address, worker.address)
      .Put(keys::kBuilds + worker.address, worker.build);
}

Transaction EndOfListing(const std::string& address) {
  return Transaction().Delete(keys::kWorkers + address).Delete(keys::kBuilds + address);
}

}  // namespace purlin
