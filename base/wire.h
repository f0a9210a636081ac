// Protobuf's wire format without a schema, for other tools' files that are too large to parse
// whole.
//
//   for (const WireField& field : WireFields(message, &damaged)) {
//     if (field.number == 2) name = field.bytes;
//   }
#pragma once

#include <cstdint>
#include <iterator>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_stream.h"

namespace purlin {

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct WireField {
  uint32_t number = 0;
  WireType type = WireType::kVarint;
  uint64_t value = 0;      // for kBytes, their length
  std::string_view bytes;  // points into the message; empty for other types

  int64_t integer() const { return static_cast<int64_t>(value); }
  // Of a repeated integer field, packed or not.
  void AppendIntegers(std::vector<int64_t>& out) const;
};

// Takes a field's tag and its value or length off the front of `rest`. False if it is not one.
bool TakeWireHead(std::string_view& rest, WireField& field);

// The fields of a message in memory. Iteration stops at bytes that are no field, and sets
// `damaged`.
class WireFields {
 public:
  explicit WireFields(std::string_view message, bool* damaged = nullptr)
      : rest_(message), damaged_(damaged) {
    ++*this;
  }

  WireFields begin() const { return *this; }
  static std::default_sentinel_t end() { return {}; }
  const WireField& operator*() const { return field_; }
  WireFields& operator++();
  bool operator==(std::default_sentinel_t /*end*/) const { return field_.number == 0; }

 private:
  std::string_view rest_;
  bool* damaged_;
  WireField field_;
};

// The last field with this number; all zero if there is none, as protobuf reads it.
WireField FindWireField(std::string_view message, uint32_t number);

// The fields of a message in a stream. After a field of kBytes, call Take or Skip, or go on to read
// the fields within it.
class WireStream {
 public:
  static constexpr uint64_t kWholeStream = std::numeric_limits<uint64_t>::max();

  explicit WireStream(ByteStream& stream) : stream_(stream) {}

  // False at offset `end`, and from the first fault on.
  bool Next(WireField& field, uint64_t end = kWholeStream);
  // Fills field.bytes, which are valid until the next call.
  bool Take(WireField& field);
  bool Skip(const WireField& field);
  // The offset at which the bytes of the field just read end.
  uint64_t EndOf(const WireField& field) const { return offset_ + field.value; }

  enum class Fault { kNone, kCut, kCorrupt };
  Fault fault() const { return fault_; }
  uint64_t offset() const { return offset_; }
  const absl::Status& status() const { return status_; }  // of the stream

 private:
  std::string_view Buffered(size_t wanted);
  void Consume(size_t size);
  bool Fail(Fault fault);

  ByteStream& stream_;
  std::string buffer_;
  size_t position_ = 0;
  uint64_t offset_ = 0;
  bool ended_ = false;
  Fault fault_ = Fault::kNone;
  absl::Status status_;
};

// Builds a message.
class WireWriter {
 public:
  WireWriter& Varint(uint32_t number, uint64_t value);
  WireWriter& Fixed64(uint32_t number, uint64_t value);
  WireWriter& Bytes(uint32_t number, std::string_view bytes);
  WireWriter& Message(uint32_t number, const WireWriter& inner) {
    return Bytes(number, inner.bytes());
  }

  const std::string& bytes() const { return bytes_; }
  void Clear() { bytes_.clear(); }

 private:
  void Append(uint64_t value);
  void AppendTag(uint32_t number, WireType type);

  std::string bytes_;
};

}  // namespace purlin
