#include "gateway/worker_pool.h"

#include <algorithm>
#include <set>

#include "base/digest.h"
#include "commands/remote_worker.h"
#include "proto/rpc/client.h"
#include "store/disk_space.h"
#include "store/keys.h"
#include "store/unlisted_workers.h"

namespace purlin {
namespace {

// How stale the list of workers may be. By judgement, it is short beside a lease and costs etcd
// little.
constexpr std::chrono::seconds kListingPause(1);

const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

}  // namespace

WorkerListing::WorkerListing(Catalogue& catalogue, LiveWorker worker, FileStore* files,
                             std::string admin_token)
    : catalogue_(catalogue),
      worker_(std::move(worker)),
      files_(files),
      admin_token_(std::move(admin_token)) {
  renewal_.emplace(kListingPause, [this] { Renew(); });
}

WorkerListing::~WorkerListing() {
  renewal_.reset();
  // Otherwise it goes with the lease.
  catalogue_.Commit(EndOfListing(worker_.address)).IgnoreError();
  if (noted_) ForgetUnlistedWorker(*files_, worker_.address).IgnoreError();
}

// The first round takes the key over from an earlier process at this address, whose lease may still
// run. Later ones put it back if this process was cut off for a while.
void WorkerListing::Renew() {
  const std::string key = keys::kWorkers + worker_.address;
  if (const absl::StatusOr<Entry> entry = catalogue_.Get(key);
      listed_ && (!entry.ok() || entry->exists())) {
    return;
  }
  const absl::Status status = catalogue_.Commit(ListingOf(worker_)).status();
  listed_ = status.ok();
  if (files_ != nullptr && IsOutOfSpace(status)) {
    noted_ |= NoteUnlistedWorker(*files_, worker_.address, admin_token_).ok();
  } else if (listed_ && noted_) {
    noted_ = !ForgetUnlistedWorker(*files_, worker_.address).ok();
  }
}

template <typename Result, typename Call>
Result WorkerPool::FirstThatAnswers(const std::string& key, Call call) {
  Result result = absl::UnavailableError("no worker is running");
  std::set<std::string> tried;
  // The listing in hand may be older than the only workers that can answer.
  for (const bool list_again : {false, true}) {
    ASSIGN_OR_RETURN(const std::vector<std::string> addresses, InOrderFor(key, list_again));
    for (const std::string& address : addresses) {
      if (!tried.insert(address).second) continue;
      result = call(address);
      const absl::Status status = StatusOf(result);
      if (!absl::IsUnavailable(status) && !absl::IsResourceExhausted(status)) return result;
      result = WithContext(status, "no worker is free");
    }
  }
  if (!tried.empty()) return result;
  ASSIGN_OR_RETURN(const std::vector<std::string> old, ListWorkersOfFirstRelease(catalogue_));
  if (old.empty()) return result;
  return absl::UnavailableError(
      "the only workers are of the first release; upgrade one of them, or ask it directly");
}

class WorkerPool::Team : public TeamWorker {
 public:
  Team(WorkerPool& pool, std::string team) : pool_(pool), team_(std::move(team)) {}

  absl::StatusOr<Report> Analyze(const Query& query) override {
    return Ask(query.sources.empty() ? "" : query.sources[0].ToString(),
               [&](WorkerApi& worker) { return worker.Analyze(query); });
  }

  absl::StatusOr<pb::SourceSummary> Summarize(const Source& source, const Flags& flags) override {
    return Ask(source.ToString(),
               [&](WorkerApi& worker) { return worker.Summarize(source, flags); });
  }

  absl::StatusOr<pb::OpenJobResponse> OpenJob(const pb::OpenJobRequest& request) override {
    return Ask(request.name(), [&](PushApi& worker) { return worker.OpenJob(request); });
  }

  absl::Status PutShard(const pb::ShardHeader& header, const NextBytes& next) override {
    bool begun = false;
    const std::string key = StrCat(header.target().job_id(), header.source().rank());
    return Ask(key, [&](PushApi& worker) {
      // The bytes pass only once, so the sender must try again.
      if (begun) return absl::UnavailableError("the worker that was taking the shard has failed");
      return worker.PutShard(header, [&] {
        begun = true;
        return next();
      });
    });
  }

  absl::Status SealJob(const pb::JobEpoch& target) override {
    return Ask(target.job_id(), [&](PushApi& worker) { return worker.SealJob(target); });
  }

  absl::StatusOr<pb::WaitJobResponse> WaitJob(const pb::JobEpoch& target) override {
    return Ask(target.job_id(), [&](PushApi& worker) { return worker.WaitJob(target); });
  }

  absl::Status FinishRanks(const pb::FinishRanksRequest& request) override {
    return Ask(request.job_id(), [&](PushApi& worker) { return worker.FinishRanks(request); });
  }

 private:
  template <typename Call, typename Result = std::invoke_result_t<Call, TeamWorker&>>
  Result Ask(const std::string& key, Call call) {
    return pool_.FirstThatAnswers<Result>(
        StrCat(team_, "/", key), [&](const std::string& address) -> Result {
          if (address == pool_.options_.own_address)
            return call(*pool_.options_.own->ForTeam(team_));
          ASSIGN_OR_RETURN(const std::shared_ptr<ServerApi> peer, pool_.Reach(address, team_));
          if constexpr (std::is_invocable_v<Call, PushApi&>) {
            return call(*peer);
          } else {
            RemoteWorker worker(*peer);
            return call(worker);
          }
        });
  }

  WorkerPool& pool_;
  const std::string team_;
};

std::unique_ptr<TeamWorker> WorkerPool::ForTeam(const std::string& team) {
  return std::make_unique<Team>(*this, team);
}

absl::StatusOr<pb::Summary> WorkerPool::ReadSummary(const pb::JobRecord& job) {
  if (options_.own != nullptr) return options_.own->ReadSummary(job);
  using Result = absl::StatusOr<pb::Summary>;
  return FirstThatAnswers<Result>(job.id(), [&](const std::string& address) -> Result {
    ASSIGN_OR_RETURN(const std::shared_ptr<ServerApi> peer, Reach(address, job.team()));
    return peer->ReadSummary(job);
  });
}

absl::StatusOr<std::vector<std::string>> WorkerPool::InOrderFor(const std::string& key,
                                                                bool list_again) {
  std::unique_lock lock(mutex_);
  std::vector<std::string> addresses = addresses_;
  if (const auto now = std::chrono::steady_clock::now();
      list_again || now - listed_ > kListingPause) {
    lock.unlock();
    ASSIGN_OR_RETURN(const std::vector<LiveWorker> workers, ListLiveWorkers(catalogue_));
    addresses.clear();
    for (const LiveWorker& worker : workers) {
      if (!worker.is_of_first_release()) addresses.push_back(worker.address);
    }
    // Only as a last resort, since it takes requests to the store.
    if (list_again && options_.files != nullptr) {
      for (std::string& address : ListUnlistedWorkers(*options_.files, options_.admin_token)
                                      .value_or(std::vector<std::string>())) {
        if (std::ranges::count(addresses, address) == 0) addresses.push_back(std::move(address));
      }
    }
    lock.lock();
    addresses_ = addresses;
    listed_ = now;
    std::erase_if(peers_, [&](const auto& peer) {
      return std::ranges::count(addresses, peer.first.first) == 0;
    });
  }
  lock.unlock();
  if (options_.own != nullptr && std::ranges::count(addresses, options_.own_address) == 0) {
    addresses.push_back(options_.own_address);
  }
  std::ranges::sort(addresses, {},
                    [&](const std::string& address) { return Checksum(address + key); });
  return addresses;
}

absl::StatusOr<std::shared_ptr<ServerApi>> WorkerPool::Reach(const std::string& address,
                                                             const std::string& team) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<ServerApi>& peer = peers_[{address, team}];
  if (peer == nullptr) {
    ASSIGN_OR_RETURN(
        peer, ConnectToServer(address, {"Bearer " + options_.admin_token, team}, options_.tls));
  }
  return peer;
}

}  // namespace purlin
