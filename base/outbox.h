// The pieces of an answer that its client has not taken yet.
//
// A scan that waited for a slow client would hold its rank in memory for as long as the download
// takes. So it runs ahead, and what the client has not read waits in unnamed files in TMPDIR.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/scratch.h"

namespace purlin {

// For one thread that adds and one that takes.
class Outbox {
 public:
  // `disk_bytes_left` is shared by all outboxes. If it is null, nothing goes to disk.
  explicit Outbox(std::atomic<int64_t>* disk_bytes_left) : disk_bytes_left_(disk_bytes_left) {}
  ~Outbox() { Clear(); }

  // False if there is room neither in memory nor on disk. `piece` is moved from only on success.
  bool TryAdd(std::string& piece);
  // Until a piece is taken, or for a moment.
  void AwaitRoom();
  // Empty if there is none now.
  std::optional<absl::StatusOr<std::string>> Take();
  void Clear();

 private:
  struct Piece {
    std::string bytes;
    std::unique_ptr<ScratchBlob> on_disk;  // in place of `bytes`
  };

  std::unique_ptr<ScratchBlob> WriteToDisk(const std::string& piece);

  std::atomic<int64_t>* const disk_bytes_left_;
  // The adding thread's.
  std::weak_ptr<ScratchSpace> file_;
  size_t file_bytes_ = 0;

  std::mutex mutex_;  // guards all below
  std::condition_variable taken_;
  std::deque<Piece> pieces_;
  size_t memory_bytes_ = 0;
  int64_t disk_bytes_ = 0;
};

}  // namespace purlin
