// Appends JSON to a string, with RapidJSON's writer.
//
//   JsonWriter(out).StartObject().Key("error").Text(message).EndObject();
//
// This class adds what RapidJSON lacks: numbers spelt as in purlin's other output, a line break
// where the caller asks for one, and text that is safe in an HTML script element and a terminal.
#pragma once

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace purlin {

class JsonWriter {
 public:
  enum class Spacing { kNone, kAfterSeparators };

  // The caller may empty `out` between calls, to send a long document in pieces.
  explicit JsonWriter(std::string& out, Spacing spacing = Spacing::kAfterSeparators)
      : out_(out), spacing_(spacing) {}

  JsonWriter& StartObject() { return Emit(writer_.StartObject()); }
  JsonWriter& EndObject() { return Emit(writer_.EndObject()); }
  JsonWriter& StartArray() { return Emit(writer_.StartArray()); }
  JsonWriter& EndArray() { return Emit(writer_.EndArray()); }
  JsonWriter& Null() { return Emit(writer_.Null()); }
  JsonWriter& Bool(bool value) { return Emit(writer_.Bool(value)); }
  JsonWriter& Integer(int64_t value) { return Emit(writer_.Int64(value)); }
  JsonWriter& Number(double finite_value);
  JsonWriter& Key(std::string_view name) { return Text(name); }
  JsonWriter& Text(std::string_view text);
  // A key or value that is JSON already.
  JsonWriter& Raw(std::string_view json);

  // The next token starts a line, indented by `indent` spaces.
  JsonWriter& NewLine(int indent) {
    indent_ = indent;
    return *this;
  }

 private:
  // Moves the token just written to `out_`. Writing to memory cannot fail.
  JsonWriter& Emit(bool written);

  std::string& out_;
  Spacing spacing_;
  int indent_ = -1;  // negative if the next token stays on its line
  rapidjson::StringBuffer token_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_{token_};
};

}  // namespace purlin
