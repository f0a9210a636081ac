#include "base/byte_stream.h"
#include "base/csv.h"
#include "base/line_reader.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

// "abc" in one stored block.
std::string GzippedAbc() {
  return "\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\x03\0\xfc\xff"
         "abc\xc2\x41\x24\x35\x03\0\0\0"s;
}

std::vector<std::string> LinesOf(const std::string& text, size_t chunk) {
  const auto stream = DecodeText(StringStream(text, chunk));
  LineReader reader(*stream);
  std::vector<std::string> lines;
  for (std::string_view line; reader.Next(line);) lines.emplace_back(line);
  EXPECT_OK(reader.status());
  return lines;
}

TEST(ByteStream, InflatesEveryMemberCutAtAnyByte) {
  for (const size_t chunk : {1, 7, 1000}) {
    const auto stream = Decompress(StringStream(GzippedAbc() + GzippedAbc(), chunk));
    EXPECT_EQ(*ReadUpTo(*stream, 100), "abcabc");
    EXPECT_EQ(stream->damage(), "");
  }
}

TEST(ByteStream, KeepsWhatPrecedesACut) {
  const auto stream = Decompress(StringStream(GzippedAbc() + GzippedAbc().substr(0, 16)));
  EXPECT_THAT(*ReadUpTo(*stream, 100), testing::StartsWith("abc"));
  EXPECT_NE(stream->damage(), "");
}

TEST(LineReader, TakesEveryLineEndingAndEncoding) {
  for (const std::string& text : {"µ\nb"s, "µ\r\nb\r\n"s, "µ\rb\r"s, "\xef\xbb\xbfµ\nb\n"s,
                                  "\xff\xfe\xb5\0\r\0\n\0b\0"s, "\xfe\xff\0\xb5\0\n\0b"s}) {
    for (const size_t chunk : {1, 3, 1000}) {
      EXPECT_THAT(LinesOf(text, chunk), ElementsAre("µ", "b")) << text << " in " << chunk;
    }
  }
}

TEST(LineReader, GrowsForALongLineAndStepsOverAnEndlessOne) {
  EXPECT_EQ(LinesOf(std::string(1 << 20, 'x') + "\ny", 1 << 16).front().size(), 1 << 20);
  const std::string endless(2 * kMaxLineBytes + 1, 'x');
  EXPECT_THAT(LinesOf("a\n" + endless + "\nb\n" + endless, 1 << 16),
              ElementsAre("a", kOverlongLine, "b", kOverlongLine));
}

TEST(Csv, ReadsWhatASpreadsheetSaves) {
  ASSERT_OK_AND_ASSIGN(
      const CsvDocument sheet,
      ParseCsvDocument("My shapes;;\r\nName;M ;Time us\r\n;;\r\n\"a;\"\"b\"\"\";1.024;2,5\r\n",
                       {"name", "m", "time_us"}));
  ASSERT_EQ(sheet.rows.size(), 1);
  const std::vector<std::string>& fields = sheet.rows[0].fields;
  EXPECT_EQ(sheet.rows[0].line, 4);
  EXPECT_EQ(fields[0], "a;\"b\"");
  EXPECT_EQ(sheet.header.ParseInteger(fields[1]), 1024);
  EXPECT_EQ(sheet.header.ParseNumber(fields[2]), 2.5);
}

TEST(Csv, AThousandIsToldFromAFractionByAllTheOtherNumbers) {
  const std::pair<std::string, std::optional<double>> cases[] = {
      {"a,b\n\"12,345\",7", 12345},
      {"a,b\n\"12,345\",7\n\"0,5\",7", 12.345},
      {"a,b\n\"12,345\",\"0,1\"", std::nullopt},  // a fraction, or a list of GPUs
      {"a,b\n12.345,\"0,1\"", 12.345},            // a list of GPUs
      {"a,b\n12.345,\"1.234,5\"", 12345},
      {"a,b\n\"12,345\",\"0,5\"\n1,0.5", std::nullopt},
      {"a;b\n12,345;6.2\n0,5;6.2", 12.345},  // a version
      {"a;b\n12.345;0,5\n1;0.5", std::nullopt},
  };
  for (const auto& [text, number] : cases) {
    ASSERT_OK_AND_ASSIGN(const CsvDocument sheet, ParseCsvDocument(text, {"a"}));
    EXPECT_EQ(sheet.header.ParseNumber(sheet.rows[0].fields[0]), number) << text;
  }
}

TEST(Csv, NamesTheMissingColumn) {
  EXPECT_THAT(ParseCsvDocument("m,n\n1,2\n", {"m", "n", "depth"}), FailsWith("depth"));
}

}  // namespace
}  // namespace purlin
