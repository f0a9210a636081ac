#include "base/line_reader.h"

namespace purlin {

bool LineReader::RefillAndNext(std::string_view& line) {
  if (!status_.ok()) return false;
  std::memmove(buffer_.data(), buffer_.data() + position_, size_ - position_);
  size_ -= position_;
  position_ = 0;
  if (size_ > kMostLineBytes) {
    status_ = InvalidArgument("line %d is longer than the limit of %d MiB", number_ + 1,
                              kMostLineBytes >> 20);
    return false;
  }
  if (size_ > buffer_.size() / 2) buffer_.resize(2 * buffer_.size());
  const absl::StatusOr<size_t> got = ReadFully(stream_, std::span(buffer_).subspan(size_));
  if (!got.ok()) {
    status_ = got.status();
    return false;
  }
  size_ += *got;
  const std::string_view text(buffer_.data(), size_);
  if (number_ == 0 && text.find('\n') == std::string_view::npos &&
      text.find('\r') < text.size() - 1) {
    newline_ = '\r';
  }
  if (*got > 0) return Next(line);
  if (size_ == 0) return false;
  line = text;
  position_ = size_;
  unterminated_ = true;
  Deliver(line);
  return true;
}

}  // namespace purlin
