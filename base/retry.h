// Trying again after failures that may pass.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <random>
#include <thread>

#include "base/status.h"

namespace purlin {

// The other side is away, full, or lost a race. Anything else stays until somebody mends it.
inline bool MayPass(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsResourceExhausted(status) ||
         absl::IsAborted(status);
}

// Pauses that double, each shortened at random so that a thousand nodes do not return at once.
class Backoff {
 public:
  Backoff(std::chrono::milliseconds first, std::chrono::milliseconds longest)
      : first_(first), longest_(longest) {}

  std::chrono::milliseconds Next() {
    pause_ = std::clamp(2 * pause_, first_, std::max(first_, longest_));
    return std::chrono::milliseconds(
        std::uniform_int_distribution(pause_.count() / 2, pause_.count())(random_));
  }
  void Reset() { pause_ = {}; }

 private:
  std::chrono::milliseconds first_;
  std::chrono::milliseconds longest_;
  std::chrono::milliseconds pause_{0};
  std::minstd_rand random_{std::random_device()()};
};

// Calls `attempt` until its result will not pass, or it has failed for as long as `patience`. That
// time starts again whenever `got_further` says so of the last attempt.
template <typename Attempt>
auto Retrying(std::chrono::milliseconds patience, Attempt attempt,
              const std::function<bool()>& got_further = nullptr) {
  using Clock = std::chrono::steady_clock;
  Backoff backoff(std::chrono::milliseconds(50), std::chrono::seconds(2));
  for (auto deadline = Clock::time_point::max();; std::this_thread::sleep_for(backoff.Next())) {
    auto result = attempt();
    if (got_further && got_further()) {
      deadline = Clock::time_point::max();
      backoff.Reset();
    } else {
      deadline = std::min(deadline, Clock::now() + patience);
    }
    if constexpr (std::is_same_v<decltype(result), absl::Status>) {
      if (!MayPass(result) || Clock::now() >= deadline) return result;
    } else {
      if (!MayPass(result.status()) || Clock::now() >= deadline) return result;
    }
  }
}

}  // namespace purlin
