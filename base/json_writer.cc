#include "base/json_writer.h"

#include <absl/strings/str_format.h>

#include <cstring>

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

JsonWriter& JsonWriter::Number(double finite_value) {
  Raw({});
  AppendDouble(finite_value, out_);
  return *this;
}

JsonWriter& JsonWriter::Text(std::string_view text) {
  if (!IsValidUtf8(text)) return Text(ToValidUtf8(text));
  const size_t start = out_.size();
  Emit(writer_.String(text.empty() ? "" : text.data(), text.size()));
  const char* first = out_.c_str() + start;
  while ((first = std::strpbrk(first, "<\x7f\xc2")) != nullptr && !StartsUnsafely(first)) ++first;
  if (first == nullptr) return *this;
  const std::string rest = first;
  out_.resize(out_.size() - rest.size());
  for (const char* next = rest.c_str(); *next != '\0'; ++next) {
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
