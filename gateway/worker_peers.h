// The other live workers of the same build, as a worker sees them when it shares a scan.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "base/periodic.h"
#include "gateway/access.h"
#include "proto/rpc/peer_scan.h"
#include "store/live_workers.h"

namespace purlin {

// The team for which another worker calls. Only the token that the servers share is accepted, since
// a scan's inputs are not checked as a user's query is.
absl::StatusOr<std::string> TeamOfPeer(const Access& access, const Credentials& credentials);

// Any thread may call it.
class WorkerPeers {
 public:
  WorkerPeers(std::string admin_token, Tls tls)
      : admin_token_(std::move(admin_token)), tls_(std::move(tls)) {}

  // From now on it follows the list of workers in the background, so that no scan waits for etcd.
  void Follow(Catalogue& catalogue, LiveWorker own);
  size_t size() const;

  // In random order, so that scans which need only a few do not all ask the same.
  std::vector<std::unique_ptr<ScanCall>> CallEach(const std::string& team);

 private:
  const std::string admin_token_;
  const Tls tls_;
  mutable std::mutex mutex_;               // guards the two below
  std::map<std::string, PeerLink> links_;  // by address
  std::minstd_rand random_{std::random_device()()};
  std::optional<Periodic> listing_;
};

}  // namespace purlin
