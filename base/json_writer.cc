#include "base/json_writer.h"

#include <absl/strings/str_format.h>

#include "base/numbers.h"
#include "base/utf8.h"

namespace purlin {
namespace {

// Whether the text starts with what JSON allows but a browser or terminal obeys: "</" or "<!",
// which can end a script element, or a control character from U+007F to U+009F.
bool StartsUnsafely(const char* text) {
  return text[0] == '\x7f' || (text[0] == '<' && (text[1] == '/' || text[1] == '!')) ||
         (text[0] == '\xc2' && static_cast<uint8_t>(text[1]) < 0xa0);
}

// Whether the text is ASCII that certainly needs no escape. The loop has no branch, so that the
// compiler can test many bytes at once.
bool IsPlainAscii(std::string_view text) {
  uint8_t special = 0;
  for (const uint8_t c : text) {
    special |= (c < ' ') | (c > '~') | (c == '"') | (c == '\\') | (c == '/') | (c == '!');
  }
  return special == 0;
}

}  // namespace

JsonWriter& JsonWriter::Emit(bool /*written*/) {
  std::string_view token(token_.GetString(), token_.GetSize());
  if (token.starts_with(',') || token.starts_with(':')) {
    out_ += token.front();
    token.remove_prefix(1);
    if (spacing_ == Spacing::kAfterSeparators && indent_ < 0) out_ += ' ';
  }
  if (indent_ >= 0) out_.append("\n").append(indent_, ' ');
  indent_ = -1;
  if (!token.empty()) out_ += token;
  token_.Clear();
  return *this;
}

JsonWriter& JsonWriter::Raw(std::string_view json) {
  Emit(writer_.RawValue("", 0, rapidjson::kStringType));
  if (!json.empty()) out_ += json;
  return *this;
}

// RapidJSON would write 304 as 304.0, and does not always find the shortest digits.
JsonWriter& JsonWriter::Number(double finite_value) {
  Raw({});
  AppendDouble(finite_value, out_);
  return *this;
}

JsonWriter& JsonWriter::Text(std::string_view text) {
  // Nearly all text is plain. Sending it through RapidJSON byte by byte made a table of launches
  // 35% slower to write. RAPIDJSON_SSE2 is no cure: in release 1.1.0 it leaves ESC unescaped.
  if (IsPlainAscii(text)) {
    Raw("\"");
    out_.append(text) += '"';
    return *this;
  }
  const std::string valid = ToValidUtf8(text);
  const size_t start = out_.size();
  Emit(writer_.String(valid.data(), valid.size()));
  const std::string written = out_.substr(start);
  out_.resize(start);
  for (const char* next = written.c_str(); *next != '\0'; ++next) {
    if (!StartsUnsafely(next)) {
      out_ += *next;
      continue;
    }
    if (*next == '\xc2') ++next;  // the second byte equals the code point
    absl::StrAppendFormat(&out_, "\\u%04x", static_cast<uint8_t>(*next));
  }
  return *this;
}

}  // namespace purlin
