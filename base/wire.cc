#include "base/wire.h"

#include <algorithm>

namespace purlin {
namespace {

constexpr size_t kMaxVarintBytes = 10;
constexpr size_t kMaxHeadBytes = 2 * kMaxVarintBytes;
constexpr size_t kReadBytes = 128 << 10;
// Protobuf's own limit on a message that is parsed whole.
constexpr uint64_t kMaxTakenBytes = std::numeric_limits<int32_t>::max();

bool TakeVarint(std::string_view& rest, uint64_t& value) {
  value = 0;
  const size_t most = std::min(rest.size(), kMaxVarintBytes);
  for (size_t i = 0; i < most; ++i) {
    const auto byte = static_cast<uint8_t>(rest[i]);
    value |= uint64_t{byte & 0x7fU} << (7 * i);
    if (byte < 0x80) {
      rest.remove_prefix(i + 1);
      return true;
    }
  }
  return false;
}

bool TakeFixed(std::string_view& rest, size_t size, uint64_t& value) {
  if (rest.size() < size) return false;
  value = 0;
  for (size_t i = 0; i < size; ++i) value |= uint64_t{static_cast<uint8_t>(rest[i])} << (8 * i);
  rest.remove_prefix(size);
  return true;
}

}  // namespace

void WireField::AppendIntegers(std::vector<int64_t>& out) const {
  if (type != WireType::kBytes) {
    out.push_back(integer());
    return;
  }
  std::string_view rest = bytes;
  for (uint64_t next = 0; TakeVarint(rest, next);) out.push_back(static_cast<int64_t>(next));
}

bool TakeWireHead(std::string_view& rest, WireField& field) {
  uint64_t tag = 0;
  if (!TakeVarint(rest, tag) || tag < 8 || tag > std::numeric_limits<uint32_t>::max()) return false;
  field.number = tag >> 3;
  field.type = static_cast<WireType>(tag & 7);
  field.bytes = {};
  switch (field.type) {
    case WireType::kVarint:
    case WireType::kBytes:
      return TakeVarint(rest, field.value);
    case WireType::kFixed64:
      return TakeFixed(rest, 8, field.value);
    case WireType::kFixed32:
      return TakeFixed(rest, 4, field.value);
  }
  return false;
}

WireFields& WireFields::operator++() {
  if (rest_.empty()) {
    field_ = {};
  } else if (!TakeWireHead(rest_, field_) ||
             (field_.type == WireType::kBytes && field_.value > rest_.size())) {
    field_ = {};
    if (damaged_ != nullptr) *damaged_ = true;
  } else if (field_.type == WireType::kBytes) {
    field_.bytes = rest_.substr(0, field_.value);
    rest_.remove_prefix(field_.value);
  }
  return *this;
}

WireField FindWireField(std::string_view message, uint32_t number) {
  WireField found;
  for (const WireField& field : WireFields(message)) {
    if (field.number == number) found = field;
  }
  return found;
}

// The buffer grows only as bytes arrive, so a false length costs no more than the file holds.
std::string_view WireStream::Buffered(size_t wanted) {
  while (buffer_.size() - position_ < wanted && !ended_) {
    buffer_.erase(0, position_);
    position_ = 0;
    const size_t before = buffer_.size();
    buffer_.resize(before + kReadBytes);
    const absl::StatusOr<size_t> got = ReadFully(stream_, {buffer_.data() + before, kReadBytes});
    status_.Update(got.status());
    buffer_.resize(before + got.value_or(0));
    ended_ = got.value_or(0) < kReadBytes;
  }
  return std::string_view(buffer_).substr(position_);
}

void WireStream::Consume(size_t size) {
  position_ += size;
  offset_ += size;
}

bool WireStream::Fail(Fault fault) {
  fault_ = fault;
  return false;
}

bool WireStream::Next(WireField& field, uint64_t end) {
  if (fault_ != Fault::kNone || offset_ >= end) return false;
  const std::string_view available = Buffered(kMaxHeadBytes);
  if (available.empty()) return end != kWholeStream && Fail(Fault::kCut);
  std::string_view rest = available;
  if (!TakeWireHead(rest, field)) {
    return Fail(available.size() < kMaxHeadBytes ? Fault::kCut : Fault::kCorrupt);
  }
  Consume(available.size() - rest.size());
  const uint64_t length = field.type == WireType::kBytes ? field.value : 0;
  return (offset_ <= end && length <= end - offset_) || Fail(Fault::kCorrupt);
}

bool WireStream::Take(WireField& field) {
  if (field.type != WireType::kBytes) return true;
  if (field.value > kMaxTakenBytes) return Fail(Fault::kCorrupt);
  field.bytes = Buffered(field.value).substr(0, field.value);
  if (field.bytes.size() < field.value) return Fail(Fault::kCut);
  Consume(field.value);
  return true;
}

bool WireStream::Skip(const WireField& field) {
  for (uint64_t left = field.type == WireType::kBytes ? field.value : 0; left > 0;) {
    const size_t size = std::min<uint64_t>(left, Buffered(1).size());
    if (size == 0) return Fail(Fault::kCut);
    Consume(size);
    left -= size;
  }
  return true;
}

void WireWriter::Append(uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
  bytes_ += static_cast<char>(value);
}

void WireWriter::AppendTag(uint32_t number, WireType type) {
  Append(uint64_t{number} << 3 | static_cast<uint8_t>(type));
}

WireWriter& WireWriter::Varint(uint32_t number, uint64_t value) {
  AppendTag(number, WireType::kVarint);
  Append(value);
  return *this;
}

WireWriter& WireWriter::Fixed64(uint32_t number, uint64_t value) {
  AppendTag(number, WireType::kFixed64);
  for (int shift = 0; shift < 64; shift += 8) bytes_ += static_cast<char>(value >> shift);
  return *this;
}

WireWriter& WireWriter::Bytes(uint32_t number, std::string_view bytes) {
  AppendTag(number, WireType::kBytes);
  Append(bytes.size());
  bytes_ += bytes;
  return *this;
}

}  // namespace purlin
