#include "ingest/file_head.h"

#include "base/strings.h"
#include "ingest/formats/format.h"

namespace purlin {
namespace {

// Whether the text may be a table whose lines are so long that it has yet to show two of them.
bool EndsBeforeFirstRow(std::string_view head) {
  // A line this long is taken for a header or a row, and not for a title; a judgement.
  constexpr size_t kLongLineBytes = 1024;
  // Enough for the 20 lines that may stand above a header, with two bytes for each break.
  constexpr int kMaxBreaks = 64;
  const std::string_view text = Trim(head);
  if (text.starts_with('{') || text.starts_with('[') || text.find('\0') < text.size()) return false;
  int breaks = 0;
  int long_lines = 0;
  for (size_t start = 0, at = 0; at < head.size(); ++at) {
    if (head[at] != '\n' && head[at] != '\r') continue;
    if (at - start > kLongLineBytes) ++long_lines;
    if (long_lines == 2 || ++breaks > kMaxBreaks) return false;
    start = at + 1;
  }
  return true;
}

}  // namespace

absl::StatusOr<std::string> ReadHead(const std::string& location) {
  ASSIGN_OR_RETURN(auto file, OpenFileStream(location));
  const std::unique_ptr<ByteStream> stream = DecodeText(Decompress(std::move(file)));
  ASSIGN_OR_RETURN(std::string head, ReadUpTo(*stream, InputFile::kHeadBytes));
  for (size_t size = InputFile::kHeadBytes;
       head.size() == size && size < kMaxHeadBytes && EndsBeforeFirstRow(head); size *= 2) {
    ASSIGN_OR_RETURN(const std::string more, ReadUpTo(*stream, size));
    head += more;
  }
  return head;
}

std::string_view UnsupportedCompressionOf(std::string_view head) {
  if (head.starts_with("\3757zXZ")) return "xz";
  if (head.starts_with("\x28\xb5\x2f\xfd")) return "zstd";
  return head.starts_with("BZh") ? "bzip2" : "";
}

}  // namespace purlin
