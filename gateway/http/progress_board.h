// Lets a client ask, in a second request, how far its first has come.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/queue_ticket.h"

namespace purlin {

// Any thread may call it.
class ProgressBoard : public std::enable_shared_from_this<ProgressBoard> {
 public:
  // Lists the request under `key` until it ends.
  void List(const std::string& key, QueueTicket& ticket) {
    std::shared_ptr<void>& listing = ticket.Kept("progress");
    if (listing != nullptr) return;
    const auto self = shared_from_this();
    std::unique_lock lock(mutex_);
    const auto place = tickets_.emplace(key, &ticket);
    lock.unlock();
    listing = std::shared_ptr<void>(&ticket, [self, place](void* /*ticket*/) {
      const std::lock_guard erasing(self->mutex_);
      self->tickets_.erase(place);
    });
  }

  std::optional<RequestProgress> Find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = tickets_.find(key);
    return found == tickets_.end() ? std::nullopt : std::optional(found->second->progress());
  }

 private:
  std::mutex mutex_;  // guards `tickets_`
  std::multimap<std::string, const QueueTicket*> tickets_;
};

}  // namespace purlin
