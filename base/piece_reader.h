// The bytes of a ByteSource from start to end, in pieces that suit a message.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

#include "base/byte_source.h"

namespace purlin {

// Gives bytes piece by piece, and then nothing.
using NextBytes = std::function<absl::StatusOr<std::string_view>()>;

class PieceReader {
 public:
  explicit PieceReader(const ByteSource& bytes) : bytes_(bytes) {}

  // Valid until the next call, and empty at the end.
  absl::StatusOr<std::string_view> Next() {
    piece_.resize(std::min<uint64_t>(256 << 10, bytes_.size() - offset_));
    RETURN_IF_ERROR(bytes_.Read(offset_, piece_));
    offset_ += piece_.size();
    return piece_;
  }

 private:
  const ByteSource& bytes_;
  uint64_t offset_ = 0;
  std::string piece_;
};

}  // namespace purlin
