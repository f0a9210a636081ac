// The lines of a stream, without copying them. Lines may end in LF, CRLF or, throughout a file, CR.
//
//   LineReader lines(*stream);
//   for (std::string_view line; lines.Next(line);) ...
//   RETURN_IF_ERROR(lines.status());
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "base/byte_stream.h"

namespace purlin {

// Bounds the memory that a file without line breaks can take. A row of 65,536 counters, the most
// that a file may have, needs under 2 MiB.
inline constexpr size_t kMaxLineBytes = 16 << 20;
// What a longer line is delivered as. No table has such a row.
inline constexpr std::string_view kOverlongLine("\0overlong", 9);

// A small text with the same line endings turned into LF, for parsers that know no other.
std::string WithLineFeeds(std::string text);

// Whole lines with their breaks; only the last line of a file may lack one.
struct LineBlock {
  std::string_view text;
  char newline = '\n';
  std::vector<char> storage;
};

struct BlockLine {
  // Takes the first line off `text`, which is a part of `block`'s and not empty.
  static BlockLine TakeFrom(std::string_view& text, const LineBlock& block) {
    const size_t end = text.find(block.newline);
    BlockLine line = {.text = text.substr(0, end), .unterminated = end == std::string_view::npos};
    line.with_break = line.unterminated ? text : text.substr(0, end + 1);
    text.remove_prefix(line.with_break.size());
    while (line.text.ends_with('\r')) line.text.remove_suffix(1);
    return line;
  }

  std::string_view text;
  std::string_view with_break;
  bool unterminated = false;
};

class LineReader {
 public:
  explicit LineReader(ByteStream& stream) : stream_(stream) {}

  // `line` is valid until the next call. False at the end, or after an error.
  bool Next(std::string_view& line) {
    const char* start = buffer_.data() + position_;
    const void* end = std::memchr(start, newline_, size_ - position_);
    if (end == nullptr) return RefillAndNext(line);
    line = {start, static_cast<const char*>(end)};
    position_ += line.size() + 1;
    Deliver(line);
    return true;
  }

  // Of the latest line: its number, from 1, and whether the file ended before its line break.
  int64_t number() const { return number_; }
  bool unterminated() const { return unterminated_; }

  const absl::Status& status() const { return status_; }

  // For parsing on several threads: reads straight into the block, and counts no lines.
  bool NextBlock(LineBlock& block, size_t bytes);

 private:
  bool RefillAndNext(std::string_view& line);
  void SkipRestOfLine();
  void Deliver(std::string_view& line) {
    ++number_;
    while (line.ends_with('\r')) line.remove_suffix(1);
  }

  ByteStream& stream_;
  std::vector<char> buffer_ = std::vector<char>(128 << 10);  // stays in the L2 cache
  size_t position_ = 0;
  size_t size_ = 0;
  char newline_ = '\n';
  int64_t number_ = 0;
  bool unterminated_ = false;
  absl::Status status_;
};

}  // namespace purlin
