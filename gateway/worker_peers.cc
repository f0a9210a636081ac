#include "gateway/worker_peers.h"

#include <algorithm>
#include <utility>

namespace purlin {
namespace {

// How long a new worker may go unused. A worker that has gone costs a scan nothing.
constexpr std::chrono::seconds kPeerListingPause(1);

}  // namespace

absl::StatusOr<std::string> TeamOfPeer(const Access& access, const Credentials& credentials) {
  ASSIGN_OR_RETURN(Caller caller, access.Identify(credentials));
  RETURN_IF_ERROR(caller.Require(Right::kAdminister));
  if (!caller.token_id.empty())
    return absl::PermissionDeniedError("only the workers of this cluster may make this call");
  return std::move(caller.team);
}

void WorkerPeers::Follow(Catalogue& catalogue, LiveWorker own) {
  listing_.emplace(kPeerListingPause, [this, &catalogue, own = std::move(own)] {
    const absl::StatusOr<std::vector<LiveWorker>> live = ListLiveWorkers(catalogue);
    if (!live.ok()) return;
    std::map<std::string, PeerLink> links;
    const std::lock_guard lock(mutex_);
    for (const auto& [address, build] : *live) {
      if (address == own.address || build != own.build) continue;
      if (!links.insert(links_.extract(address)).inserted)
        links.try_emplace(address, address, tls_);
    }
    links_.swap(links);
  });
}

size_t WorkerPeers::size() const {
  const std::lock_guard lock(mutex_);
  return links_.size();
}

std::vector<std::unique_ptr<ScanCall>> WorkerPeers::CallEach(const std::string& team) {
  const std::lock_guard lock(mutex_);
  std::vector<std::unique_ptr<ScanCall>> calls;
  calls.reserve(links_.size());
  for (auto& [address, link] : links_) calls.push_back(link.Call({"Bearer " + admin_token_, team}));
  std::ranges::shuffle(calls, random_);
  return calls;
}

}  // namespace purlin
