// Turns text of a named encoding into UTF-8, piece by piece, with ICU. A byte that does not decode
// is written as an escape such as \xE9, so texts that differ in such bytes still differ afterwards.
#pragma once

#include <unicode/ucnv.h>

#include <array>
#include <string>
#include <string_view>

namespace purlin {

class TextDecoder {
 public:
  explicit TextDecoder(const char* encoding);
  TextDecoder(const TextDecoder&) = delete;
  TextDecoder& operator=(const TextDecoder&) = delete;

  // A character may straddle two pieces.
  std::string Decode(std::string_view piece, bool is_last);
  bool has_escaped() const { return has_escaped_; }

 private:
  icu::LocalUConverterPointer from_;
  icu::LocalUConverterPointer to_;
  bool has_escaped_ = false;
  // ICU converts by way of UTF-16, and keeps here what it has not yet written out.
  std::array<UChar, 1024> pivot_{};
  UChar* pivot_read_ = pivot_.data();
  UChar* pivot_written_ = pivot_.data();
};

}  // namespace purlin
