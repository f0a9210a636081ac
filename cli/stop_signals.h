// SIGINT and SIGTERM as a request to finish, for commands that run until they are stopped.
#pragma once

#include <chrono>
#include <csignal>

namespace purlin {

// Make it before any thread, so that all of them leave the signals to it.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }
  StopSignals(const StopSignals&) = delete;
  ~StopSignals() { Release(); }

  // True once one has come. After that, a second ends the process at once.
  bool WaitFor(std::chrono::milliseconds time) {
    const timespec limit = {time.count() / 1000, time.count() % 1000 * 1'000'000};
    stopped_ = stopped_ || sigtimedwait(&signals_, nullptr, &limit) > 0;
    if (stopped_) Release();
    return stopped_;
  }

  void Wait() {
    while (!WaitFor(std::chrono::hours(1))) {
    }
  }

  // Until the next wait, a signal ends the process.
  void Release() { pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr); }
  void Hold() { pthread_sigmask(SIG_BLOCK, &signals_, nullptr); }

 private:
  sigset_t signals_{};
  bool stopped_ = false;
};

}  // namespace purlin
