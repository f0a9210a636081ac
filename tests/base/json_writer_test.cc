#include "base/json_writer.h"

#include <gtest/gtest.h>

#include <limits>

namespace purlin {
namespace {

std::string AsJson(std::string_view text) {
  std::string out;
  JsonWriter(out).Text(text);
  return out;
}

TEST(JsonWriter, KeepsNumbersExactAndBreaksLinesWhereAsked) {
  std::string out;
  JsonWriter json(out);
  json.StartObject().Key("a").StartArray().NewLine(1).Number(0.1 + 0.2).Number(304).Number(1e-7);
  json.NewLine(1).Integer(std::numeric_limits<int64_t>::max()).EndArray().Raw("\"b\"").Null();
  json.EndObject();
  EXPECT_EQ(out,
            "{\"a\": [\n 0.30000000000000004, 304, 1e-07,\n 9223372036854775807], \"b\": null}");
}

TEST(JsonWriter, TextCannotEndAScriptOrSteerATerminal) {
  EXPECT_EQ(AsJson("f<µ></script><!--"), R"("f<µ>\u003c/script>\u003c!--")");
  EXPECT_EQ(AsJson("\x1b \x7f \xc2\x9b"), R"("\u001B \u007f \u009b")");
  EXPECT_EQ(AsJson(std::string_view("\0</", 3)), R"("\u0000\u003c/")");
  EXPECT_EQ(AsJson("caf\xe9\""), R"("caf\\xE9\"")");
  const std::string padding(40, 'x');
  EXPECT_EQ(AsJson(padding + "\x1b" + padding), "\"" + padding + "\\u001B" + padding + "\"");
  EXPECT_EQ(AsJson({}), R"("")");
}

}  // namespace
}  // namespace purlin
