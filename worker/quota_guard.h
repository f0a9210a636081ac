// Keeps a worker's uploads within their teams' quotas (store/quotas.h).
//
// A shared counter would make every upload of a team wait for every other. So each worker counts a
// team's bytes from the catalogue now and then, and adds what it takes itself in between. One
// worker never lets a team pass its quota. Several can, by what the others take between two counts.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "store/catalogue.h"

namespace purlin {

// Any thread may call it. A refusal is FailedPrecondition: `push` then stops at once, and an agent
// keeps that capture and goes on with those of other teams.
class QuotaGuard {
 public:
  explicit QuotaGuard(Catalogue& catalogue) : catalogue_(catalogue) {}

  // Whether the team could store so many more bytes now.
  absl::Status Check(const std::string& team, int64_t bytes);
  // The same, and on success the room is held until Settle says whether the shard was kept.
  absl::Status Reserve(const std::string& team, int64_t bytes);
  void Settle(const std::string& team, int64_t bytes, bool kept);

 private:
  using Clock = std::chrono::steady_clock;

  struct Account {
    std::mutex mutex;  // guards all below, and is held during a count
    int64_t stored = 0;
    int64_t arriving = 0;
    std::optional<Clock::time_point> counted;
    Clock::duration count_time{};
  };

  Account& AccountOf(const std::string& team);
  absl::Status Admit(const std::string& team, int64_t bytes, bool reserve);
  absl::Status Count(const std::string& team, Account& account);

  Catalogue& catalogue_;
  std::mutex mutex_;  // guards `accounts_`
  std::map<std::string, Account> accounts_;
};

}  // namespace purlin
