// The live workers of a cluster as one.
//
// An analysis goes to the worker that ranks highest for its first source, so that each worker's
// results cover their own share of the jobs, and few move when a worker comes or goes. If that one
// fails, it goes to the next. Workers of the first release are passed nothing.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/periodic.h"
#include "commands/workers.h"
#include "proto/server_api.h"
#include "proto/tls.h"
#include "store/catalogue.h"
#include "store/file_store.h"
#include "store/live_workers.h"

namespace purlin {

// Lists this process among the workers for as long as it lives. While etcd has no room for that, it
// leaves a note in `files` (store/unlisted_workers.h).
class WorkerListing {
 public:
  WorkerListing(Catalogue& catalogue, LiveWorker worker, FileStore* files = nullptr,
                std::string admin_token = "");
  ~WorkerListing();

 private:
  void Renew();

  Catalogue& catalogue_;
  const LiveWorker worker_;
  FileStore* const files_;
  const std::string admin_token_;
  bool listed_ = false;
  bool noted_ = false;
  std::optional<Periodic> renewal_;
};

class WorkerPool : public Workers {
 public:
  struct Options {
    std::string admin_token;
    Tls tls;
    Workers* own = nullptr;  // this process's worker, if it has one
    std::string own_address;
    FileStore* files = nullptr;  // with the notes of unlisted workers
  };

  WorkerPool(Catalogue& catalogue, Options options)
      : catalogue_(catalogue), options_(std::move(options)) {}

  std::unique_ptr<TeamWorker> ForTeam(const std::string& team) override;
  absl::StatusOr<pb::Summary> ReadSummary(const pb::JobRecord& job) override;

 private:
  class Team;

  // `call(address)` for each worker in turn, until one is neither away nor full.
  template <typename Result, typename Call>
  Result FirstThatAnswers(const std::string& key, Call call);
  absl::StatusOr<std::vector<std::string>> InOrderFor(const std::string& key, bool list_again);
  absl::StatusOr<std::shared_ptr<ServerApi>> Reach(const std::string& address,
                                                   const std::string& team);

  Catalogue& catalogue_;
  const Options options_;
  std::mutex mutex_;  // guards all below
  std::vector<std::string> addresses_;
  std::chrono::steady_clock::time_point listed_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<ServerApi>>
      peers_;  // by address and team
};

}  // namespace purlin
