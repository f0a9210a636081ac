// How far long work has come. Any thread advances it; a progress bar polls it.
#pragma once

#include <atomic>
#include <cstdint>

namespace purlin {

class Progress {
 public:
  // `stage` must be a string literal.
  void Begin(const char* stage, int64_t total) {
    done_ = 0;
    total_ = total;
    stage_ = stage;
  }
  void Advance(int64_t amount) { done_.fetch_add(amount, std::memory_order_relaxed); }

  const char* stage() const { return stage_; }
  double fraction() const {
    const int64_t total = total_;
    return total > 0 ? static_cast<double>(done_) / static_cast<double>(total) : 0;
  }

 private:
  std::atomic<const char*> stage_ = "";
  std::atomic<int64_t> done_ = 0;
  std::atomic<int64_t> total_ = 0;
};

}  // namespace purlin
