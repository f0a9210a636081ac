// Temporary bytes that stay in memory up to a budget and then go to one unnamed file in TMPDIR.
//
//   auto space = std::make_shared<ScratchSpace>();
//   auto blob = std::make_shared<ScratchBlob>(space);
//   blob->Append("..."); blob->Seal();  // now a ByteSource
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/byte_source.h"
#include "base/file_descriptor.h"

namespace purlin {

// Shared by the blobs of one command, from any thread. Space is given back only when all are gone.
class ScratchSpace {
 public:
  explicit ScratchSpace(uint64_t memory_budget = 16 << 20) : memory_left_(memory_budget) {}

 private:
  friend class ScratchBlob;
  bool ClaimMemory(uint64_t bytes);
  absl::StatusOr<uint64_t> AppendToFile(std::string_view bytes);

  std::mutex mutex_;  // guards all below; `file_` never changes once it is open
  uint64_t memory_left_;
  uint64_t file_size_ = 0;
  FileDescriptor file_;
};

// Written by one thread, sealed, then read by any.
class ScratchBlob : public ByteSource {
 public:
  explicit ScratchBlob(std::shared_ptr<ScratchSpace> space) : space_(std::move(space)) {}

  absl::Status Append(std::string_view bytes);
  absl::Status Seal();
  uint64_t size() const override { return size_; }

 private:
  struct Piece {
    std::string bytes;  // empty if the piece is in the file
    uint64_t file_offset = 0;
  };

  absl::Status ReadWithinBounds(uint64_t offset, std::span<char> out) const override;

  std::shared_ptr<ScratchSpace> space_;
  std::vector<Piece> pieces_;
  std::string pending_;
  uint64_t size_ = 0;
};

}  // namespace purlin
