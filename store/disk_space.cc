#include "store/disk_space.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/file_descriptor.h"
#include "base/random_id.h"
#include "base/strings.h"

namespace purlin {
namespace {

// Removing a job writes about 100 bytes for each of its unmerged shards, and opening RocksDB again
// some 30 KB.
constexpr uint64_t kReserveBytes = 2 << 20;
// In parts, so that a program which takes every freed byte does not get all of it at once.
constexpr uint64_t kReservePartBytes = 256 << 10;
// Some network file systems allocate by writing, so a trial must stay small.
constexpr uint64_t kMaxTrialBytes = 64 << 20;
// Longer than an agent's pause between tries. After this, whoever was refused has given up.
constexpr std::chrono::minutes kLifeOfRefusal(10);

constexpr const char* kFullDiskAdvice =
    "; the server's disk is full, and it resumes by itself once `purlin jobs remove` or anything "
    "else has made room";

}  // namespace

bool IsOutOfSpace(const absl::Status& status) {
  if (!absl::IsResourceExhausted(status)) return false;
  const std::string message = MessageOf(status);
  return Contains(message, std::generic_category().message(ENOSPC)) ||
         Contains(message, std::generic_category().message(EDQUOT)) ||
         Contains(message, "database space exceeded");
}

uint64_t DiskSpace::FreeBytes() const {
  struct statvfs disk = {};
  if (statvfs(folder_.c_str(), &disk) != 0 || disk.f_blocks == 0) return UINT64_MAX;
  return uint64_t{disk.f_bavail} * disk.f_frsize;
}

bool DiskSpace::CanAllocate(uint64_t bytes) const {
  if (FreeBytes() < bytes) return false;
  const std::string path = StrCat(folder_, "/trial-", RandomId());
  const auto file = FileDescriptor::Open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  // Any other failure is for the real write to report.
  if (!file.ok()) return !IsOutOfSpace(file.status());
  unlink(path.c_str());
  const int error =
      posix_fallocate(file->number(), 0, static_cast<off_t>(std::min(bytes, kMaxTrialBytes)));
  return error != ENOSPC && error != EDQUOT;
}

absl::Status DiskSpace::Require(uint64_t bytes) {
  if (FreeBytes() >= bytes) return absl::OkStatus();
  NoteRefused(bytes);
  return Refusal();
}

absl::Status DiskSpace::NoteWrite(const absl::Status& status, uint64_t bytes) {
  if (!IsOutOfSpace(status) || Contains(MessageOf(status), kFullDiskAdvice)) return status;
  NoteRefused(bytes + kDiskHeadroom);
  return absl::ResourceExhaustedError(MessageOf(status) + kFullDiskAdvice);
}

absl::Status DiskSpace::Refusal() const {
  return absl::ResourceExhaustedError(MessageOf(SystemError(ENOSPC, folder_)) + kFullDiskAdvice);
}

void DiskSpace::NoteRefused(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes < refused_bytes_) return;
  refused_bytes_ = bytes;
  refused_at_ = std::chrono::steady_clock::now();
}

absl::Status DiskSpace::Check() {
  if (FreeBytes() < kDiskHeadroom) return Refusal();
  const std::lock_guard lock(mutex_);
  if (refused_bytes_ == 0) return absl::OkStatus();
  if (std::chrono::steady_clock::now() - refused_at_ > kLifeOfRefusal)
    refused_bytes_ = kDiskHeadroom;
  if (!CanAllocate(refused_bytes_)) return Refusal();
  refused_bytes_ = 0;
  return absl::OkStatus();
}

bool DiskReserve::Fill(const DiskSpace& disk) {
  const std::lock_guard lock(mutex_);
  if (whole_) return true;
  const auto file = FileDescriptor::Open(path_, O_RDWR | O_CREAT, 0600);
  if (!file.ok()) return !IsOutOfSpace(file.status());
  for (uint64_t size = file->Size().value_or(0); size < kReserveBytes; size += kReservePartBytes) {
    // Taking back the part that was just spent would undo the spending.
    if (disk.FreeBytes() < kReservePartBytes + kDiskFloor) return false;
    const int error = posix_fallocate(file->number(), static_cast<off_t>(size), kReservePartBytes);
    if (error == ENOSPC || error == EDQUOT) return false;
    if (error != 0) break;  // a server without a reserve is better than none
  }
  whole_ = true;
  return true;
}

bool DiskReserve::Spend() {
  const std::lock_guard lock(mutex_);
  whole_ = false;
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path_, error);
  if (error || size == 0) return false;
  std::filesystem::resize_file(path_, size - std::min(size, kReservePartBytes), error);
  return !error;
}

}  // namespace purlin
