#include "base/utf8.h"

#include <absl/strings/str_format.h>

#include <array>
#include <cstdint>

namespace purlin {
namespace {

struct Character {
  char32_t code_point;
  size_t bytes;
  bool valid;
};

Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1, true};
  const Character stray = {lead, 1, false};
  const size_t bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < bytes) return stray;
  char32_t code_point = lead & (0x7f >> bytes);
  for (size_t i = 1; i < bytes; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if ((next & 0xc0) != 0x80) return stray;
    code_point = code_point << 6 | (next & 0x3f);
  }
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code_point >= 0xd800 && code_point < 0xe000;
  if (code_point < kSmallest[bytes] || code_point > 0x10ffff || surrogate) return stray;
  return {code_point, bytes, true};
}

size_t ColumnsOf(char32_t c) {
  if (c >= 0x300 && c < 0x370) return 0;
  const bool wide = (c >= 0x1100 && c < 0x1160) || (c >= 0x2e80 && c < 0xa4d0) ||
                    (c >= 0xac00 && c < 0xd7a4) || (c >= 0xf900 && c < 0xfb00) ||
                    (c >= 0xff00 && c < 0xff61) || (c >= 0x1f300 && c < 0x40000);
  return wide ? 2 : 1;
}

}  // namespace

void AppendUtf8(char32_t code_point, std::string& out) {
  if (code_point < 0x80) {
    out += static_cast<char>(code_point);
    return;
  }
  const int bytes = code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
  out += static_cast<char>((0xff00 >> bytes) | code_point >> (6 * (bytes - 1)));
  for (int i = bytes - 2; i >= 0; --i) {
    out += static_cast<char>(0x80 | (code_point >> (6 * i) & 0x3f));
  }
}

bool IsValidUtf8(std::string_view text) {
  while (!text.empty()) {
    const Character c = FirstCharacter(text);
    if (!c.valid) return false;
    text.remove_prefix(c.bytes);
  }
  return true;
}

std::string ToValidUtf8(std::string_view text) {
  if (IsValidUtf8(text)) return std::string(text);
  std::string out;
  while (!text.empty()) {
    const Character c = FirstCharacter(text);
    AppendUtf8(c.code_point, out);
    text.remove_prefix(c.bytes);
  }
  return out;
}

std::string Printable(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto [c, bytes, valid] = FirstCharacter(text);
    const bool reorders = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    if (c < 0x20 || (c >= 0x7f && c < 0xa0)) {
      absl::StrAppendFormat(&out, "\\x%02x", static_cast<uint32_t>(c));
    } else if (reorders) {
      absl::StrAppendFormat(&out, "\\u%04x", static_cast<uint32_t>(c));
    } else {
      AppendUtf8(c, out);
    }
    text.remove_prefix(bytes);
  }
  return out;
}

size_t DisplayWidth(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const Character c = FirstCharacter(text);
    width += ColumnsOf(c.code_point);
    text.remove_prefix(c.bytes);
  }
  return width;
}

std::string_view FirstColumns(std::string_view text, size_t width) {
  size_t end = 0;
  for (size_t used = 0; end < text.size();) {
    const Character c = FirstCharacter(text.substr(end));
    used += ColumnsOf(c.code_point);
    if (used > width) break;
    end += c.bytes;
  }
  return text.substr(0, end);
}

std::string_view LastColumns(std::string_view text, size_t width) {
  for (size_t left = DisplayWidth(text); left > width;) {
    const Character c = FirstCharacter(text);
    left -= ColumnsOf(c.code_point);
    text.remove_prefix(c.bytes);
  }
  return text;
}

}  // namespace purlin
