// Walks the outer fields of a protobuf message that is too large to parse whole, such as a trace of
// many gigabytes. The small messages inside it are parsed by their generated classes.
//
//   WireStream in(stream);
//   for (WireField field; in.Next(field) && in.Take(field);) {
//     if (field.number == Trace::kPacketFieldNumber && field.Parse(packet)) Use(packet);
//   }
#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "base/byte_stream.h"

namespace purlin {

// The tag of a field that holds text, bytes or a message.
constexpr uint32_t TagOfBytes(int number) { return number << 3 | 2; }

struct WireField {
  int number = 0;
  bool has_bytes = false;
  uint64_t value = 0;  // for a field with bytes, their length
  std::string bytes;   // filled by WireStream::Take

  template <typename Message>
  bool Parse(Message& message) const {
    return has_bytes && message.ParseFromString(bytes);
  }
};

class WireStream : private google::protobuf::io::CopyingInputStream {
 public:
  static constexpr uint64_t kWholeStream = std::numeric_limits<uint64_t>::max();

  explicit WireStream(ByteStream& stream) : stream_(stream) { in_.emplace(&buffer_); }

  // False at offset `end`, and from the first fault on. After a field with bytes, call Take or
  // Pass, or go on to read the fields within it, up to EndOf(field).
  bool Next(WireField& field, uint64_t end = kWholeStream);
  bool Take(WireField& field);
  bool Pass(const WireField& field);
  uint64_t EndOf(const WireField& field) const { return offset_ + field.value; }

  enum class Fault { kNone, kCut, kCorrupt };
  Fault fault() const { return fault_; }
  uint64_t offset() const { return offset_; }             // the bytes that were read without fault
  const absl::Status& status() const { return status_; }  // of the stream

 private:
  // Few system calls, and still within a core's L2 cache.
  static constexpr int kBufferBytes = 128 << 10;

  int Read(void* buffer, int size) override;
  int Buffered();
  void Advance();
  bool Fail(Fault fault);

  ByteStream& stream_;
  absl::Status status_;
  Fault fault_ = Fault::kNone;
  uint64_t offset_ = 0;
  uint64_t offset_of_in_ = 0;  // where `in_` started
  google::protobuf::io::CopyingInputStreamAdaptor buffer_{this, kBufferBytes};
  std::optional<google::protobuf::io::CodedInputStream> in_;
};

}  // namespace purlin
