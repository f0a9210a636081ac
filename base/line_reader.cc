#include "base/line_reader.h"

#include <algorithm>

namespace purlin {

std::string WithLineFeeds(std::string text) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::erase(text, '\r');
  return text;
}

bool LineReader::NextBlock(LineBlock& block, size_t bytes) {
  std::vector<char>& storage = block.storage;
  size_t size = size_ - position_;
  if (storage.size() < size) storage.resize(size);
  std::copy_n(buffer_.begin() + static_cast<ptrdiff_t>(position_), size, storage.begin());
  position_ = size_ = 0;
  block.newline = newline_;
  while (status_.ok()) {
    if (storage.size() < size + bytes / 2) storage.resize(std::max(2 * size, bytes));
    const absl::StatusOr<size_t> got = ReadFully(stream_, std::span(storage).subspan(size));
    status_ = got.status();
    if (!got.ok()) break;
    size += *got;
    const std::string_view text(storage.data(), size);
    const size_t whole = *got == 0 ? size : text.rfind(newline_) + 1;
    if (whole > 0 || *got == 0) {
      size_ = size - whole;
      if (buffer_.size() < size_) buffer_.resize(size_);
      text.copy(buffer_.data(), size_, whole);
      block.text = text.substr(0, whole);
      return whole > 0;
    }
    if (size > kMaxLineBytes) {
      SkipRestOfLine();
      storage[kOverlongLine.copy(storage.data(), kOverlongLine.size())] = newline_;
      block.text = {storage.data(), kOverlongLine.size() + 1};
      return status_.ok();
    }
  }
  return false;
}

void LineReader::SkipRestOfLine() {
  do {
    const absl::StatusOr<size_t> got = ReadFully(stream_, buffer_);
    status_ = got.status();
    size_ = got.value_or(0);
    position_ = std::string_view(buffer_.data(), size_).find(newline_) + 1;
  } while (size_ > 0 && position_ == 0);
}

bool LineReader::RefillAndNext(std::string_view& line) {
  if (!status_.ok()) return false;
  std::memmove(buffer_.data(), buffer_.data() + position_, size_ - position_);
  size_ -= position_;
  position_ = 0;
  if (size_ > kMaxLineBytes) {
    SkipRestOfLine();
    line = kOverlongLine;
    ++number_;
    return status_.ok();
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
