// Runs a server's requests, each on a thread that it has only while it computes.
//
// A request that waits for its turn has none (queue_ticket.h), and neither has one whose client is
// still reading the answer (outbox.h). gRPC and HTTP each derive their own kind of request.
#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/outbox.h"
#include "base/queue_ticket.h"

namespace purlin {

class ServedRequest {
 public:
  // `admission` may be null. If `sends_the_same` pieces in every attempt, they go out at once.
  // Otherwise they are held back for as long as the request may have to wait and start again.
  explicit ServedRequest(Admission* admission, bool sends_the_same = false);
  virtual ~ServedRequest() = default;

  QueryControl& query() { return query_; }
  const QueueTicket& ticket() const { return ticket_; }

  // For the transport, from any thread. Once the request has ended, no more pieces come than can be
  // taken now. If it fails while its pieces are held back, there are none.
  std::optional<absl::Status> outcome() const;
  std::optional<absl::StatusOr<std::string>> TakePiece();

 protected:
  // For Attempt.
  absl::Status Send(std::string piece);

 private:
  friend class RequestRunner;

  // On a thread of its own, with the query current.
  virtual absl::Status Attempt() = 0;
  // From any thread: there is a piece or an outcome. A cancelled request has its outcome at once,
  // though its attempt may still run.
  virtual void Changed() = 0;
  // When it begins to wait, and a few times a second.
  virtual void Tick() {}

  void Release();
  void End(const absl::Status& status);

  QueryControl query_;
  QueueTicket ticket_;
  Outbox outbox_;
  const bool sends_the_same_;
  // The attempt's.
  size_t pieces_sent_ = 0;
  size_t pieces_of_attempt_ = 0;
  size_t bytes_of_attempt_ = 0;

  std::atomic<bool> released_;
  mutable std::mutex mutex_;  // guards `outcome_`
  std::optional<absl::Status> outcome_;
};

// Any thread may call it. Destroying it waits for the attempts that are under way.
class RequestRunner {
 public:
  RequestRunner();
  ~RequestRunner();

  // ResourceExhausted if no thread can be had; the request is then left alone.
  absl::Status Start(const std::shared_ptr<ServedRequest>& request);
  // Whether so many attempts run that further requests should be refused.
  bool busy() const;
  // From now on a request that waits fails with Unavailable, so that it can go to another server.
  void Drain();

 private:
  struct Entry {
    std::shared_ptr<ServedRequest> request;
    bool waits = false;
    bool has_ended = false;
    std::thread thread;
  };

  absl::Status StartThread(Entry& entry);
  void RunAttempt(Entry& entry);
  void Watch();
  // Whether the entry is still needed.
  bool Visit(Entry& entry, bool tick);

  mutable std::mutex mutex_;  // guards all below, and the entries
  std::condition_variable changed_;
  std::list<Entry> entries_;  // only the watcher removes any
  size_t running_ = 0;
  bool has_news_ = false;
  bool draining_ = false;
  bool stopping_ = false;
  std::thread watcher_;
};

}  // namespace purlin
