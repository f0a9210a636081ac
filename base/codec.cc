#include "base/codec.h"

#include <mutex>

namespace purlin {
namespace {

// Counts take seven bits of each byte. The eighth says that more follow.
constexpr uint64_t kMoreBytes = 0x80;

std::string_view LastingCopyOf(std::string_view text) {
  static std::mutex mutex;  // guards `texts`
  static StringPool& texts = *new StringPool();
  const std::lock_guard lock(mutex);
  return texts[texts.Intern(text)];
}

}  // namespace

void Encoder::PutCount(uint64_t count) {
  for (; count >= kMoreBytes; count >>= 7) bytes_ += static_cast<char>(count | kMoreBytes);
  bytes_ += static_cast<char>(count);
}

void Encoder::PutConstantText(std::string_view text) {
  const size_t known = texts_.size();
  const uint32_t number = texts_.Intern(text);
  PutCount(number);
  if (number == known) Put(texts_[number]);
}

bool Encoder::PutReference(const void* object) {
  if (object == nullptr) {
    PutCount(0);
    return false;
  }
  const auto [entry, is_new] = objects_.try_emplace(object, objects_.size() + 1);
  PutCount(entry->second);
  return is_new;
}

void Decoder::Fail() {
  failed_ = true;
  rest_ = {};
}

absl::Status Decoder::Finish() const {
  if (failed_ || !rest_.empty()) return DataLoss("an encoded value is cut short or malformed");
  return absl::OkStatus();
}

void Decoder::GetBytes(void* data, size_t size) {
  if (size == 0) return;
  if (size > rest_.size()) {
    std::memset(data, 0, size);
    return Fail();
  }
  std::memcpy(data, rest_.data(), size);
  rest_.remove_prefix(size);
}

uint64_t Decoder::GetCount(uint64_t most) {
  uint64_t count = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    count |= (byte & ~kMoreBytes) << shift;
    if (count > most) break;
    if (byte < kMoreBytes) return count;
  }
  Fail();
  return 0;
}

std::string_view Decoder::GetConstantText() {
  const uint64_t number = GetCount(texts_.size());
  if (number == texts_.size()) texts_.push_back(LastingCopyOf(Take<std::string>()));
  return texts_[number];
}

}  // namespace purlin
