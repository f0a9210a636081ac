#include "base/utf8.h"

#include <absl/strings/str_format.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>
#include <unicode/ustring.h>
#include <unicode/utf8.h>

#include <cstdint>

#include "base/text_decoder.h"

namespace purlin {
namespace {

// The character at `at`, which moves on past it.
UChar32 NextCharacter(std::string_view text, size_t& at) {
  UChar32 c = 0;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): within ICU's macro.
  U8_NEXT_OR_FFFD(text.data(), at, text.size(), c);
  return c;
}

size_t ColumnsOf(UChar32 c) {
  if (c < 0x80) return 1;
  if ((U_GET_GC_MASK(c) & (U_GC_MN_MASK | U_GC_ME_MASK)) != 0) return 0;  // a combining mark
  const int32_t width = u_getIntPropertyValue(c, UCHAR_EAST_ASIAN_WIDTH);
  return width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
}

}  // namespace

void AppendUtf8(char32_t code_point, std::string& out) {
  icu::UnicodeString(static_cast<UChar32>(code_point)).toUTF8String(out);
}

bool IsValidUtf8(std::string_view text) {
  UErrorCode error = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, text.data(), static_cast<int32_t>(text.size()), &error);
  return error != U_INVALID_CHAR_FOUND;
}

std::string ToValidUtf8(std::string_view text) {
  return IsValidUtf8(text) ? std::string(text) : TextDecoder("UTF-8").Decode(text, true);
}

std::string Printable(std::string_view text) {
  const std::string valid = ToValidUtf8(text);
  std::string out;
  size_t copied = 0;
  for (size_t at = 0; at < valid.size();) {
    const size_t start = at;
    const UChar32 c = NextCharacter(valid, at);
    const bool reorders = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    if (!reorders && !u_isISOControl(c)) continue;
    out.append(valid, copied, start - copied);
    out += reorders ? absl::StrFormat("\\u%04x", c) : absl::StrFormat("\\x%02x", c);
    copied = at;
  }
  return out.append(valid, copied);
}

size_t DisplayWidth(std::string_view text) {
  size_t width = 0;
  for (size_t at = 0; at < text.size();) width += ColumnsOf(NextCharacter(text, at));
  return width;
}

std::string_view FirstColumns(std::string_view text, size_t width) {
  for (size_t at = 0, used = 0; at < text.size();) {
    const size_t start = at;
    used += ColumnsOf(NextCharacter(text, at));
    if (used > width) return text.substr(0, start);
  }
  return text;
}

std::string_view LastColumns(std::string_view text, size_t width) {
  size_t at = 0;
  for (size_t left = DisplayWidth(text); left > width;) left -= ColumnsOf(NextCharacter(text, at));
  return text.substr(at);
}

}  // namespace purlin
