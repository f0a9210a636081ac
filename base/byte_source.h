// Immutable bytes that any thread can read at any offset, wherever they are kept.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/status.h"

namespace purlin {

class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual uint64_t size() const = 0;

  // Fills all of `out`; DataLoss if that would pass the end.
  absl::Status Read(uint64_t offset, std::span<char> out) const;

 private:
  virtual absl::Status ReadWithinBounds(uint64_t offset, std::span<char> out) const = 0;
};

std::shared_ptr<const ByteSource> BytesInMemory(std::string bytes);
absl::StatusOr<std::shared_ptr<const ByteSource>> BytesInFile(const std::string& path);

}  // namespace purlin
