#include "base/scratch.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/machine_failure.h"
#include "base/strings.h"
#include "base/temporary_folder.h"

namespace purlin {
namespace {

// A blob goes to memory or to the file one piece at a time. A piece is large enough for an
// efficient write, and small beside the budget of memory.
constexpr size_t kPieceBytes = 1 << 20;

absl::StatusOr<FileDescriptor> OpenUnnamedFile() {
  const std::string folder = TemporaryRoot();
  const std::string name =
      StrCat("scratch file in ", folder, " (set TMPDIR to use another folder)");
  std::string path = folder + "/purlin-XXXXXX";
  const int number = mkostemp(path.data(), O_CLOEXEC);
  if (number < 0) return SystemError(errno, name);
  unlink(path.c_str());
  return FileDescriptor(number, name);
}

}  // namespace

bool ScratchSpace::ClaimMemory(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes > memory_left_) return false;
  memory_left_ -= bytes;
  return true;
}

absl::StatusOr<uint64_t> ScratchSpace::AppendToFile(std::string_view bytes) {
  uint64_t offset = 0;
  {
    const std::lock_guard lock(mutex_);
    if (file_.number() < 0) {
      ASSIGN_OR_RETURN(file_, OpenUnnamedFile());
    }
    offset = std::exchange(file_size_, file_size_ + bytes.size());
  }
  RETURN_IF_ERROR(file_.WriteAt(offset, bytes));
  return offset;
}

absl::Status ScratchBlob::Append(std::string_view bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const size_t taken = std::min(bytes.size(), kPieceBytes - pending_.size());
    if (!pieces_.empty()) pending_.reserve(kPieceBytes);
    pending_.append(bytes.substr(0, taken));
    bytes.remove_prefix(taken);
    if (pending_.size() == kPieceBytes) RETURN_IF_ERROR(Seal());
  }
  return absl::OkStatus();
}

absl::Status ScratchBlob::Seal() {
  if (pending_.empty()) return absl::OkStatus();
  Piece& piece = pieces_.emplace_back();
  if (space_->ClaimMemory(pending_.size())) {
    piece.bytes.swap(pending_);
    piece.bytes.shrink_to_fit();
  } else {
    const absl::StatusOr<uint64_t> offset = space_->AppendToFile(pending_);
    if (!offset.ok()) return AsMachineFailure(offset.status());
    piece.file_offset = *offset;
  }
  std::string().swap(pending_);
  return absl::OkStatus();
}

absl::Status ScratchBlob::ReadWithinBounds(uint64_t offset, std::span<char> out) const {
  while (!out.empty()) {
    const Piece& piece = pieces_[offset / kPieceBytes];
    const size_t within = offset % kPieceBytes;
    const size_t size = std::min(out.size(), kPieceBytes - within);
    if (piece.bytes.empty()) {
      RETURN_IF_ERROR(space_->file_.ReadAt(piece.file_offset + within, out.first(size)).status());
    } else {
      piece.bytes.copy(out.data(), size, within);
    }
    offset += size;
    out = out.subspan(size);
  }
  return absl::OkStatus();
}

}  // namespace purlin
