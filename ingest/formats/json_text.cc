#include "ingest/formats/json_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace purlin {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
// Bounds the bytes that are parsed in all the attempts to mend one element. It allows thousands of
// attempts on an event of 1 KB; the value is a judgement.
constexpr size_t kMaxMendedBytes = 4 << 20;

bool IsSpace(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }
bool FollowsValue(char c) { return c == ',' || c == '}' || c == ']'; }

// Half of a surrogate pair is not valid alone, so only a whole pair counts.
size_t ValidEscapeLength(std::string_view text) {
  if (text.size() < 2) return 0;
  if (Contains("\"\\/bfnrt", text.substr(1, 1))) return 2;
  const auto unit_at = [&](size_t at) {
    uint32_t unit = 0;
    const bool valid = text.size() >= at + 6 && text.substr(at, 2) == "\\u" &&
                       std::ranges::all_of(text.substr(at + 2, 4), absl::ascii_isxdigit) &&
                       absl::SimpleHexAtoi(ToAbsl(text.substr(at + 2, 4)), &unit);
    return valid ? static_cast<int>(unit) : -1;
  };
  const int first = unit_at(0);
  if (first < 0) return 0;
  if (first < 0xD800 || first > 0xDFFF) return 6;
  return first < 0xDC00 && unit_at(6) >= 0xDC00 && unit_at(6) <= 0xDFFF ? 12 : 0;
}

void AppendEscaped(std::string_view raw, std::string& out) {
  for (const char c : raw) {
    if (c == '"' || c == '\\') {
      out += {'\\', c};
    } else if (static_cast<unsigned char>(c) < 0x20) {
      absl::StrAppendFormat(&out, "\\u%04x", c);
    } else {
      out += c;
    }
  }
}

// Copies the string that opens at `at`, and returns the position after it.
size_t AppendString(std::string_view text, size_t at, std::string& out) {
  size_t end = at + 1;
  bool valid = true;
  while (end < text.size() && text[end] != '"') {
    const size_t length = text[end] == '\\' ? ValidEscapeLength(text.substr(end)) : 1;
    valid = valid && length > 0 && static_cast<unsigned char>(text[end]) >= 0x20;
    end += std::max<size_t>(length, 1);
  }
  const std::string_view inside = text.substr(at + 1, end - at - 1);
  out += '"';
  // One bad escape shows that none of the string's backslashes was meant as one.
  if (valid) {
    out += inside;
  } else {
    AppendEscaped(inside, out);
  }
  if (end < text.size()) out += '"';
  return end + 1;
}

// Not a number, an infinity or an integer beyond 64 bits.
bool IsUnreadableNumber(std::string_view word) {
  if (word.starts_with('-')) word.remove_prefix(1);
  for (const std::string_view name : {"nan", "inf", "infinity"}) {
    if (EqualsIgnoringCase(word, name)) return true;
  }
  uint64_t value = 0;
  return !word.empty() && std::ranges::all_of(word, absl::ascii_isdigit) &&
         !absl::SimpleAtoi(ToAbsl(word), &value);
}

// The backslash of an escape such as \xE9 is text, so it is doubled. The others are JSON's own.
std::string EscapeUndecodable(std::string_view json) {
  std::vector<std::string> pieces;
  for (const std::string_view piece : Split(json, '\\')) {
    pieces.push_back(absl::StrReplaceAll(ToValidUtf8(piece), {{"\\", "\\\\"}}));
  }
  return Join(pieces, "\\");
}

std::string MendTokens(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size();) {
    if (text[at] == '"') {
      at = AppendString(text, at, out);
      continue;
    }
    const size_t end = std::clamp(text.find_first_of("\",:[]{} \t\r\n", at), at + 1, text.size());
    const std::string_view token = text.substr(at, end - at);
    const size_t next = token == "," ? SkipJsonSpace(text, end) : text.size();
    const bool trailing_comma = next < text.size() && (text[next] == '}' || text[next] == ']');
    if (!trailing_comma) out += IsUnreadableNumber(token) ? "null" : token;
    at = end;
  }
  return IsValidUtf8(out) ? out : EscapeUndecodable(out);
}

// The next quote that could open a member's value, or close a value.
size_t NextOpeningQuote(std::string_view text, size_t from) {
  for (size_t at = text.find(':', from); at != kNotFound; at = text.find(':', at + 1)) {
    const size_t next = SkipJsonSpace(text, at + 1);
    if (next < text.size() && text[next] == '"') return next;
  }
  return kNotFound;
}

size_t NextClosingQuote(std::string_view text, size_t from) {
  for (size_t at = text.find('"', from); at != kNotFound; at = text.find('"', at + 1)) {
    const size_t next = SkipJsonSpace(text, at + 1);
    if (next < text.size() && FollowsValue(text[next])) return at;
  }
  return kNotFound;
}

}  // namespace

size_t SkipJsonSpace(std::string_view text, size_t at) {
  while (at < text.size() && IsSpace(text[at])) ++at;
  return std::min(at, text.size());
}

size_t JsonScanner::FeedString(std::string_view text, size_t at) {
  for (; at < text.size(); ++at) {
    const char c = text[at];
    if (escaped_) {
      escaped_ = false;
    } else if (c == '\\') {
      escaped_ = true;
    } else if (c == '\n') {
      state_ = State::kBroken;
      return at;
    } else if (c == '"') {
      in_string_ = false;
      if (depth_ == 0) state_ = State::kDone;
      return at + 1;
    }
  }
  return at;
}

bool JsonScanner::FeedStructure(char c) {
  if (depth_ == 0 && (FollowsValue(c) || (IsSpace(c) && previous_ != 0))) {
    state_ = previous_ == 0 ? State::kBroken : State::kDone;
    return false;
  }
  if (IsSpace(c)) return true;
  const bool in_object = (objects_ & 1) != 0;
  const bool opens = c == '{' || c == '[';
  if ((previous_ == '"' && c != ':' && !FollowsValue(c)) ||
      (opens && in_object && previous_ != ':') || (c == ']' && in_object)) {
    state_ = State::kBroken;
    return false;
  }
  previous_ = c;
  in_string_ = c == '"';
  if (opens) {
    ++depth_;
    objects_ = objects_ << 1 | (c == '{' ? 1 : 0);
  } else if (c == '}' || c == ']') {
    objects_ >>= 1;
    if (--depth_ == 0) state_ = State::kDone;
  }
  return true;
}

size_t JsonScanner::Feed(std::string_view text) {
  size_t at = 0;
  while (at < text.size() && state_ == State::kNeedsMore) {
    if (in_string_) {
      at = FeedString(text, at);
    } else if (FeedStructure(text[at])) {
      ++at;
    }
  }
  return at;
}

bool MendJson(std::string_view text, const std::function<bool(const std::string&)>& accept) {
  if (accept(MendTokens(text))) return true;
  // The string that needs to run on least is the likeliest, so all take turns.
  size_t spent = 0;
  for (size_t passed = 0, tried = 1; tried > 0; ++passed) {
    tried = 0;
    for (size_t open = NextOpeningQuote(text, 0); open != kNotFound;
         open = NextOpeningQuote(text, open)) {
      size_t close = NextClosingQuote(text, open + 1);
      for (size_t i = 0; i < passed && close != kNotFound; ++i) {
        close = NextClosingQuote(text, close + 1);
      }
      if (close == kNotFound) break;
      spent += text.size();
      if (spent > kMaxMendedBytes) return false;
      std::string mended(text.substr(0, open + 1));
      AppendEscaped(text.substr(open + 1, close - open - 1), mended);
      mended += text.substr(close);
      if (accept(MendTokens(mended))) return true;
      ++tried;
    }
  }
  return false;
}

}  // namespace purlin
