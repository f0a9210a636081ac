#include "base/wire.h"

#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

namespace purlin {

int WireStream::Read(void* buffer, int size) {
  const absl::StatusOr<size_t> got =
      ReadFully(stream_, {static_cast<char*>(buffer), static_cast<size_t>(size)});
  status_.Update(got.status());
  return got.ok() ? static_cast<int>(*got) : -1;
}

// Zero only at the end of the stream.
int WireStream::Buffered() {
  const void* data = nullptr;
  int size = 0;
  return in_->GetDirectBufferPointer(&data, &size) ? size : 0;
}

// A coded stream counts its bytes in an int, so a new one takes over long before that overflows.
void WireStream::Advance() {
  offset_ = offset_of_in_ + in_->CurrentPosition();
  if (in_->CurrentPosition() < kBufferBytes) return;
  offset_of_in_ = offset_;
  in_.emplace(&buffer_);
}

bool WireStream::Fail(Fault fault) {
  fault_ = fault;
  return false;
}

bool WireStream::Next(WireField& field, uint64_t end) {
  using Format = google::protobuf::internal::WireFormatLite;
  if (fault_ != Fault::kNone || offset_ >= end) return false;
  if (Buffered() == 0) return end != kWholeStream && Fail(Fault::kCut);
  const uint32_t tag = in_->ReadTag();
  field.number = Format::GetTagFieldNumber(tag);
  field.has_bytes = tag == TagOfBytes(field.number);
  field.value = 0;
  const Format::WireType type = Format::GetTagWireType(tag);
  const bool has_varint = field.has_bytes || type == Format::WIRETYPE_VARINT;
  if (field.number == 0 || type == Format::WIRETYPE_START_GROUP ||
      !(has_varint ? in_->ReadVarint64(&field.value) : Format::SkipField(&*in_, tag))) {
    return Fail(Buffered() == 0 ? Fault::kCut : Fault::kCorrupt);
  }
  Advance();
  const uint64_t length = field.has_bytes ? field.value : 0;
  return (offset_ <= end && length <= end - offset_) || Fail(Fault::kCorrupt);
}

// The string grows only as bytes arrive, so a false length costs no more than the file holds.
bool WireStream::Take(WireField& field) {
  const uint64_t length = field.has_bytes ? field.value : 0;
  // Protobuf's own limit on a message that is parsed whole.
  if (length > std::numeric_limits<int>::max()) return Fail(Fault::kCorrupt);
  if (!in_->ReadString(&field.bytes, static_cast<int>(length))) return Fail(Fault::kCut);
  Advance();
  return true;
}

bool WireStream::Pass(const WireField& field) {
  for (uint64_t left = field.has_bytes ? field.value : 0; left > 0; Advance()) {
    const auto size = static_cast<int>(std::min<uint64_t>(left, Buffered()));
    if (size == 0 || !in_->Skip(size)) return Fail(Fault::kCut);
    left -= size;
  }
  return true;
}

}  // namespace purlin
