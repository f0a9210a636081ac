// A thread that calls a function at once, and then after every pause, until it is destroyed.
// An exception ends only its round.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "base/exceptions.h"

namespace purlin {

class Periodic {
 public:
  Periodic(std::chrono::milliseconds pause, std::function<void()> round)
      : thread_([this, pause, round = std::move(round)] {
          std::unique_lock lock(mutex_);
          do {
            lock.unlock();
            CatchExceptions([&] {
              round();
              return absl::OkStatus();
            }).IgnoreError();
            lock.lock();
          } while (!stop_.wait_for(lock, pause, [this] { return stopping_; }));
        }) {}

  // Lets a round that is under way finish.
  ~Periodic() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    lock.unlock();
    stop_.notify_all();
    thread_.join();
  }

 private:
  std::mutex mutex_;  // guards `stopping_`
  std::condition_variable stop_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace purlin
