// Peers for a spread scan that are threads of the test, and otherwise run a worker's code.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "analysis/merge/scan_peers.h"

namespace purlin {

class PeersInProcess {
 public:
  enum class Fault { kNone, kDies, kStalls, kGarbles };

  // The peers read `workload`, which may be changed until the first scan. Each fault is one peer's,
  // and strikes at its second part.
  PeersInProcess(Workload seen, std::vector<Fault> faults)
      : workload(std::move(seen)), faults_(std::move(faults)) {}

  // The workload as a worker with these peers has it. In each scan that worker opens no shard until
  // the peers have sent `awaited_parts`, so they take part whatever the machine's load.
  Workload Offered() {
    Workload offered = workload;
    for (size_t index = 0; index < offered.jobs.size(); ++index) {
      JobShards& job = offered.jobs[index];
      job.origin = std::make_shared<JobOrigin>(
          JobOrigin{std::to_string(index), "revision", "build", [this] { return CallEach(); }});
      for (RankShards& rank : job.ranks) {
        for (ShardRef& shard : rank.shards) {
          shard.open = [this, open = shard.open] {
            AwaitPeers();
            return open();
          };
        }
      }
    }
    return offered;
  }

  Workload workload;
  // A scan must have this many pieces more than the worker has threads, which may be 32.
  int awaited_parts = 1;
  std::atomic<size_t> ranks_served = 0;
  std::vector<std::string> scans;  // that the first peer was asked for

 private:
  class Call : public ScanCall {
   public:
    Call(PeersInProcess& peers, Fault fault, bool first)
        : peers_(peers), fault_(fault), first_(first) {}
    ~Call() override {
      Cancel();
      thread_.join();
    }

    bool Write(const pb::ScanRequest& request) override {
      if (first_ && request.has_start()) peers_.scans.push_back(request.start().scan());
      return Put(request, requests_);
    }
    bool Read(pb::ScanReply& reply) override { return Get(replies_, reply); }
    void Cancel() override {
      const std::lock_guard lock(mutex_);
      ended_ = true;
      changed_.notify_all();
    }

   private:
    struct FarEnd : ScanCaller {
      explicit FarEnd(Call& near) : call(near) {}
      bool Read(pb::ScanRequest& request) override { return call.Get(call.requests_, request); }
      bool Write(const pb::ScanReply& reply) override {
        pb::ScanReply sent = reply;
        const Fault fault = replies >= 2 ? call.fault_ : Fault::kNone;
        if (fault == Fault::kGarbles) sent.mutable_part()->push_back('x');
        const bool lives = fault != Fault::kDies && fault != Fault::kStalls;
        const bool taken = lives && call.Put(sent, call.replies_);
        if (replies++ > 0) ++call.peers_.parts_;
        for (pb::ScanRequest ignored; fault == Fault::kStalls && Read(ignored);) {
        }
        return taken;
      }

      Call& call;
      int replies = 0;
    };

    template <typename Message>
    bool Put(const Message& message, std::deque<Message>& queue) {
      const std::lock_guard lock(mutex_);
      queue.push_back(message);
      changed_.notify_all();
      return !ended_;
    }
    template <typename Message>
    bool Get(std::deque<Message>& queue, Message& message) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return ended_ || !queue.empty(); });
      if (queue.empty()) return false;
      message = std::move(queue.front());
      queue.pop_front();
      return true;
    }

    void Serve() {
      const ScanSource source = {
          .load =
              [&](const pb::ScannedJob& job) { return peers_.workload.jobs[std::stoi(job.id())]; },
          .check_reads = [] { return absl::OkStatus(); },
          .count_ranks = [&](size_t ranks) { peers_.ranks_served += ranks; }};
      FarEnd caller(*this);
      if (pb::ScanRequest first; caller.Read(first))
        ServeScan(first.start(), source, caller).IgnoreError();
      Cancel();
    }

    PeersInProcess& peers_;
    const Fault fault_;
    const bool first_;
    std::mutex mutex_;  // guards the three below
    std::condition_variable changed_;
    std::deque<pb::ScanRequest> requests_;
    std::deque<pb::ScanReply> replies_;
    bool ended_ = false;
    std::thread thread_{[this] { Serve(); }};
  };

  std::vector<std::unique_ptr<ScanCall>> CallEach() {
    parts_ = 0;
    std::vector<std::unique_ptr<ScanCall>> calls;
    calls.reserve(faults_.size());
    for (const Fault fault : faults_)
      calls.push_back(std::make_unique<Call>(*this, fault, calls.empty()));
    return calls;
  }

  void AwaitPeers() const {
    while (parts_ < awaited_parts) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  const std::vector<Fault> faults_;
  std::atomic<int> parts_ = INT32_MAX;  // in this scan
};

}  // namespace purlin
