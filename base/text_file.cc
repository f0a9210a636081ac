#include "base/text_file.h"

#include "base/byte_stream.h"
#include "base/file_descriptor.h"
#include "base/line_reader.h"

namespace purlin {

absl::StatusOr<std::string> ReadTextFile(const std::string& path, size_t max_bytes) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadWholeFile(path, max_bytes));
  const absl::StatusOr<std::string> text = DecodeText(bytes);
  RETURN_IF_ERROR(WithContext(text.status(), path));
  return WithLineFeeds(*text);
}

}  // namespace purlin
