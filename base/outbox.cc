#include "base/outbox.h"

#include <chrono>
#include <utility>

namespace purlin {
namespace {

// Enough to keep a fast client busy while the next piece is made.
constexpr size_t kOutboxMemoryBytes = 512 << 10;
// A file's space is given back when all of it has been taken.
constexpr size_t kOutboxFileBytes = 16 << 20;

}  // namespace

bool Outbox::TryAdd(std::string& piece) {
  std::unique_lock lock(mutex_);
  if (memory_bytes_ < kOutboxMemoryBytes) {
    pieces_.push_back({.bytes = std::move(piece)});
    memory_bytes_ += pieces_.back().bytes.size();
    return true;
  }
  // No outbox takes more than is left for the others.
  if (disk_bytes_left_ == nullptr || disk_bytes_ + std::ssize(piece) > *disk_bytes_left_)
    return false;
  lock.unlock();
  std::unique_ptr<ScratchBlob> blob = WriteToDisk(piece);
  if (blob == nullptr) return false;
  lock.lock();
  pieces_.push_back({.on_disk = std::move(blob)});
  disk_bytes_ += std::ssize(piece);
  *disk_bytes_left_ -= std::ssize(piece);
  return true;
}

// A full disk only makes the answer wait for its client.
std::unique_ptr<ScratchBlob> Outbox::WriteToDisk(const std::string& piece) {
  std::shared_ptr<ScratchSpace> file = file_.lock();
  if (file == nullptr || file_bytes_ >= kOutboxFileBytes) {
    file_ = file = std::make_shared<ScratchSpace>(/*memory_budget=*/0);
    file_bytes_ = 0;
  }
  file_bytes_ += piece.size();
  auto blob = std::make_unique<ScratchBlob>(std::move(file));
  return blob->Append(piece).ok() && blob->Seal().ok() ? std::move(blob) : nullptr;
}

void Outbox::AwaitRoom() {
  std::unique_lock lock(mutex_);
  taken_.wait_for(lock, std::chrono::milliseconds(100),
                  [&] { return memory_bytes_ < kOutboxMemoryBytes; });
}

std::optional<absl::StatusOr<std::string>> Outbox::Take() {
  std::unique_lock lock(mutex_);
  if (pieces_.empty()) return std::nullopt;
  Piece piece = std::move(pieces_.front());
  pieces_.pop_front();
  memory_bytes_ -= piece.bytes.size();
  taken_.notify_one();
  if (piece.on_disk == nullptr) return std::move(piece.bytes);
  const auto size = static_cast<int64_t>(piece.on_disk->size());
  disk_bytes_ -= size;
  *disk_bytes_left_ += size;
  lock.unlock();
  std::string bytes(size, '\0');
  if (absl::Status read = piece.on_disk->Read(0, bytes); !read.ok()) return read;
  return bytes;
}

void Outbox::Clear() {
  const std::lock_guard lock(mutex_);
  pieces_.clear();
  memory_bytes_ = 0;
  if (disk_bytes_left_ != nullptr) *disk_bytes_left_ += std::exchange(disk_bytes_, 0);
}

}  // namespace purlin
