#include "base/wire.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace purlin {
namespace {

using Fault = WireStream::Fault;

Fault FaultIn(const std::string& bytes) {
  const auto stream = StringStream(bytes, 1);
  WireStream in(*stream);
  for (WireField field; in.Next(field);) in.Take(field);
  return in.fault();
}

TEST(WireStream, TellsACutFromCorruption) {
  const std::string whole = "\x08\x96\x01\x12\x03xyz\x1d....";
  for (size_t size = 0; size <= whole.size(); ++size) {
    const bool between_fields = size == 0 || size == 3 || size == 8 || size == whole.size();
    EXPECT_EQ(FaultIn(whole.substr(0, size)), between_fields ? Fault::kNone : Fault::kCut) << size;
  }
  EXPECT_EQ(FaultIn("\x0f" + whole), Fault::kCorrupt);  // there is no wire type 7
}

// A first field of 5 GiB, whose bytes are never looked at, and then the number 7.
class HugeMessage : public ByteStream {
 public:
  absl::StatusOr<size_t> Read(std::span<char> out) override {
    if (!started_) {
      started_ = true;
      return std::string_view("\x0a\x80\x80\x80\x80\x14").copy(out.data(), out.size());
    }
    if (left_ == 0) return tail_->Read(out);
    const size_t size = std::min<uint64_t>(left_, out.size());
    left_ -= size;
    return size;
  }

 private:
  bool started_ = false;
  uint64_t left_ = uint64_t{5} << 30;
  std::unique_ptr<ByteStream> tail_ = StringStream("\x10\x07");
};

TEST(WireStream, ReadsPastProtobufsLimitOfTwoGibibytes) {
  HugeMessage message;
  WireStream in(message);
  WireField field;
  ASSERT_TRUE(in.Next(field) && in.Pass(field) && in.Next(field));
  EXPECT_EQ(field.value, 7);
  EXPECT_EQ(in.offset(), (uint64_t{5} << 30) + 8);
  EXPECT_FALSE(in.Next(field));
  EXPECT_EQ(in.fault(), Fault::kNone);
}

}  // namespace
}  // namespace purlin
