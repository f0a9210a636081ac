// Bytes read once from start to end, with gzip and text encodings undone on the way.
//
//   ASSIGN_OR_RETURN(auto stream, OpenFileStream(path));
//   stream = DecodeText(Decompress(std::move(stream)));
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/progress.h"
#include "base/status.h"

namespace purlin {

class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // Returns at least one byte, or 0 at the end. It may return fewer than `out` holds.
  virtual absl::StatusOr<size_t> Read(std::span<char> out) = 0;

  // After the end: why it came early (a cut or corrupt gzip stream), or empty. All that could be
  // recovered before the damage has been delivered.
  virtual std::string damage() const { return {}; }
  // Whether DecodeText has met bytes that its encoding does not allow, and written escapes for
  // them.
  virtual bool has_escaped() const { return false; }
};

// `progress`, if given, advances by the bytes read from the file.
absl::StatusOr<std::unique_ptr<ByteStream>> OpenFileStream(const std::string& path,
                                                           Progress* progress = nullptr);

// Delivers at most `chunk` bytes a call, so that tests can cut input at every byte.
std::unique_ptr<ByteStream> StringStream(std::string bytes,
                                         size_t chunk = std::numeric_limits<size_t>::max());

// Inflates gzip, of one member or several. Other bytes pass unchanged.
std::unique_ptr<ByteStream> Decompress(std::unique_ptr<ByteStream> stream);

// Turns text with a byte-order mark, as a spreadsheet saves it, into UTF-8 without the mark. Bytes
// without a mark pass unchanged and unchecked, but UTF-16 without one is an error.
std::unique_ptr<ByteStream> DecodeText(std::unique_ptr<ByteStream> stream);
absl::StatusOr<std::string> DecodeText(std::string_view bytes);

// Reads until `out` is full or the stream ends.
absl::StatusOr<size_t> ReadFully(ByteStream& stream, std::span<char> out);

// The next `max_bytes`, or all that is left.
absl::StatusOr<std::string> ReadUpTo(ByteStream& stream, size_t max_bytes);

}  // namespace purlin
