#include "ingest/formats/unused_events.h"

#include <bit>
#include <cstdint>
#include <cstring>

#include "base/digits.h"
#include "ingest/formats/pytorch_frames.h"

namespace purlin {
namespace {

// Each method takes what it names, and the white space after it, or else returns false. It reads a
// word at a time, so it gives up shortly before the end of the text.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : at_(text.data()), end_(at_ + text.size()) {}

  bool Text(std::string_view text) {
    if (left() < text.size() || std::memcmp(at_, text.data(), text.size()) != 0) return false;
    at_ += text.size();
    return Space();
  }

  bool Whole() { return Integer() && Space(); }
  bool Time() { return Integer() && (!Byte('.') || Digits()) && Space(); }

  // Microseconds, with at most three decimals.
  bool Duration(int64_t& ns) {
    const char* digit = at_;
    if (!Integer()) return false;
    for (ns = 0; digit < at_; ++digit) ns = 10 * ns + (*digit - '0');
    ns *= 1000;
    if (!Byte('.')) return Space();
    digit = at_;
    if (!Digits() || at_ - digit > 3) return false;
    for (int64_t unit = 100; digit < at_; unit /= 10) ns += unit * (*digit++ - '0');
    return Space();
  }

  // In ASCII, and without escapes.
  bool String(std::string_view& contents) {
    if (!Byte('"')) return false;
    const char* const first = at_;
    TakeUntil([](uint64_t word) {
      return ((word ^ EachByte('"')) - EachByte(1)) | ((word ^ EachByte('\\')) - EachByte(1)) |
             (word - EachByte(' ')) | word;
    });
    contents = {first, at_};
    return Byte('"') && Space();
  }

  // It alone leaves the white space.
  bool Byte(char byte) {
    if (at_ == end_ || *at_ != byte) return false;
    ++at_;
    return true;
  }
  size_t left() const { return end_ - at_; }

 private:
  // `mark` sets the top bit of the first byte to stop at. A borrow or a carry may set later ones.
  template <typename Mark>
  void TakeUntil(Mark mark) {
    for (; left() >= sizeof(uint64_t); at_ += sizeof(uint64_t)) {
      if (const uint64_t marks = mark(LoadWord(at_)) & EachByte(0x80)) {
        at_ += std::countr_zero(marks) / 8;
        return;
      }
    }
  }

  bool Space() {
    while (at_ < end_ && (*at_ == ' ' || *at_ == '\n')) ++at_;
    return true;
  }
  // So few that a number of microseconds fits 64 bits as nanoseconds.
  bool Digits() {
    constexpr ptrdiff_t kMostDigits = 15;
    const char* const first = at_;
    TakeUntil([](uint64_t word) { return NonDigits(word ^ EachByte('0')); });
    return at_ > first && at_ - first <= kMostDigits;
  }
  bool Integer() {
    const char* const first = at_;
    return Digits() && (*first != '0' || at_ == first + 1);
  }

  const char* at_;
  const char* end_;
};

bool TakeThread(Cursor& next) {
  return next.Text(R"("pid":)") && next.Whole() && next.Text(",") && next.Text(R"("tid":)") &&
         next.Whole() && next.Text(",") && next.Text(R"("ts":)") && next.Time() && next.Text(",");
}

bool TakeShortFrame(Cursor& next) {
  std::string_view name;
  int64_t ns = 0;
  if (!(next.Text(R"("cat":)") && next.Text(R"("python_function",)") && next.Text(R"("name":)") &&
        next.String(name) && next.Text(",") && TakeThread(next) && next.Text(R"("dur":)") &&
        next.Duration(ns) && !PytorchFrames::IsCandidate(name, ns) && next.Text(",") &&
        next.Text(R"("args":)") && next.Text("{"))) {
    return false;
  }
  do {
    if (!(next.String(name) && next.Text(":") && (next.Text("null") || next.Whole()))) return false;
  } while (next.Text(","));
  return next.Text("}");
}

bool TakeFlow(Cursor& next) {
  return next.Text(R"("id":)") && next.Whole() && next.Text(",") && TakeThread(next) &&
         next.Text(R"("cat":)") && next.Text(R"("ac2g",)") && next.Text(R"("name":)") &&
         next.Text(R"("ac2g")") &&
         (!next.Text(",") || (next.Text(R"("bp":)") && next.Text(R"("e")")));
}

}  // namespace

// Flattened, so that the cursor stays in registers and each text is compared as a constant.
[[gnu::flatten]] size_t LengthOfUnusedEvent(std::string_view text) {
  Cursor next(text);
  if (!next.Text("{") || !next.Text(R"("ph":)")) return 0;
  const bool is_unused = next.Text(R"("X",)")
                             ? TakeShortFrame(next)
                             : (next.Text(R"("s",)") || next.Text(R"("f",)")) && TakeFlow(next);
  return is_unused && next.Byte('}') ? text.size() - next.left() : 0;
}

}  // namespace purlin
