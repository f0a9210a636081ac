#include "ingest/formats/json_stream.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <simdjson.h>

#include <random>

#include "base/strings.h"

namespace purlin {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

struct Streamed {
  std::vector<std::string> names;  // of the events, and "end" after each run
  std::vector<std::string> texts;
  std::vector<std::string> skips;
  int64_t first_line = 0;  // of the first skip
};

Streamed Stream(const std::string& json, size_t chunk = SIZE_MAX,
                decltype(JsonTarget::length_of_unused) length_of_unused = nullptr) {
  Streamed result;
  const auto visit = [&](const JsonValue& value) {
    std::string_view name;
    result.names.emplace_back(value.dom()["name"].get(name) == simdjson::SUCCESS ? name : "?");
    if (result.names.size() % 3 == 1) result.texts.emplace_back(value.Text());
  };
  const std::vector<JsonTarget> targets = {
      {.path = "events[]", .visit = visit, .length_of_unused = length_of_unused},
      {"info", visit},
      {"runs[].buffer.events[]", visit},
      {.path = "runs[]", .on_end = [&] { result.names.emplace_back("end"); }}};
  Skips skips;
  EXPECT_TRUE(StreamJson(*StringStream(json, chunk), targets, skips).ok());
  for (const pb::Skip& skip : skips) result.skips.push_back(StrCat(skip.kind(), skip.count()));
  if (!skips.empty()) result.first_line = skips[0].first_line();
  return result;
}

std::string Event(std::string_view name) {
  return StrCat(R"({"ph": "X", "name": ")", name, R"(", "args": {"list": [{"a": 1}, {"a": 2}]}})");
}

std::string Document(const std::vector<std::string>& events) {
  return StrCat(R"({"events": [)", Join(events, ",\n"), R"(], "info": {"name": "last"}})");
}

TEST(JsonStream, FindsTargetsAtAnyDepthInOneByteChunks) {
  const Streamed got = Stream(
      R"({"other": {"events": [{"name": "no"}], "s": "]}\""}, "n": -1.5, "runs": [
          {"buffer": {"events": [{"name": "a"}, {"name": "b"}]}}, {"buffer": {"events": []}}],
          "info": {"name": "c"}})",
      1);
  EXPECT_THAT(got.names, ElementsAre("a", "b", "end", "end", "c"));
  EXPECT_THAT(got.skips, IsEmpty());
}

TEST(JsonStream, KeepsOrderAndTextAcrossBatches) {
  std::vector<std::string> events(6000);
  for (size_t i = 0; i < events.size(); ++i) {
    events[i] = Event(StrCat(i, R"(}, {\"ph\": )", std::string(i == 100 ? 300000 : 0, 'x')));
  }
  const Streamed got = Stream(Document(events));
  ASSERT_EQ(got.names.size(), events.size() + 1);
  for (size_t i = 0; i < events.size(); i += 3) ASSERT_EQ(got.texts[i / 3], events[i]);
  EXPECT_THAT(got.skips, IsEmpty());
}

TEST(JsonStream, RecoversUnescapedNames) {
  for (const std::string name : {R"({"mode": "train", "layers": 4}(7): f)", "a \"b\", \"c\"\nd",
                                 R"(C:\new\dir\)", R"(odd " quote)", R"(x"}] y)", R"(\ud800)"}) {
    const Streamed got = Stream(Document({Event(name), Event("between"), Event(name)}));
    EXPECT_THAT(got.names, ElementsAre(name, "between", name, "last"));
    EXPECT_THAT(got.skips, ElementsAre("unescaped_name2"));
  }
}

TEST(JsonStream, MendsBytesAndNumbers) {
  const Streamed got = Stream(Document(
      {Event("caf\xe9"), R"({"name": "n", "a": NaN, "b": -inf, "c": 123456789012345678901234,})"}));
  EXPECT_THAT(got.names, ElementsAre("caf\\xE9", "n", "last"));
}

TEST(JsonStream, ABadElementCostsOnlyItself) {
  for (const std::string bad : {R"({"ph": "X", "name": )", R"({"ph": 1 2})", "junk"}) {
    const Streamed got = Stream(Document({Event("a"), bad, Event("b")}));
    EXPECT_THAT(got.names, ElementsAre("a", "b", "last")) << bad;
    EXPECT_THAT(got.skips, ElementsAre("malformed_record1")) << bad;
  }
}

TEST(JsonStream, BatchesThatWereParsedPastDamageAreReadAgain) {
  std::vector<std::string> events;
  std::vector<std::string> names;
  for (int i = 1; i <= 30000; ++i) {
    const bool bad = i % 7001 == 0;
    events.push_back(bad ? R"({"ph": 1 2})" : Event(StrCat(i)));
    if (!bad) names.push_back(StrCat(i));
  }
  names.emplace_back("last");
  const Streamed got = Stream(Document(events));
  EXPECT_EQ(got.names, names);
  EXPECT_THAT(got.skips, ElementsAre("malformed_record4"));
  EXPECT_EQ(got.first_line, 7001);
}

TEST(JsonStream, PassingOverUnusedElementsChangesNoOtherAndHidesNoDamage) {
  static constexpr std::string_view kUnused = R"({"ph": "s", "name": "unused"})";
  std::mt19937 random(1);
  std::vector<std::string> events;
  for (int i = 1; i <= 30000; ++i) {
    events.push_back(random() % 3 == 0 ? Event(StrCat(i)) : std::string(kUnused));
    if (i % 9001 == 0) events.back() = R"({"ph": "X", "name": "unclosed", "args": {})";
  }
  Streamed all = Stream(Document(events));
  Streamed sifted = Stream(Document(events), SIZE_MAX, [](std::string_view text) {
    return text.starts_with(kUnused) ? kUnused.size() : 0;
  });
  // Near damage, elements are read one by one.
  EXPECT_LT(std::erase(sifted.names, "unused"), std::erase(all.names, "unused") / 2);
  EXPECT_EQ(sifted.names, all.names);
  EXPECT_EQ(sifted.skips, all.skips);
  EXPECT_EQ(sifted.first_line, 9001);
}

TEST(JsonStream, AnOverlongValueCostsOnlyItself) {
  const std::string big = Event(std::string(17 << 20, 'x'));
  const Streamed got =
      Stream(StrCat(R"({"info": )", big, ", ", Document({Event("a"), big, Event("b")}).substr(1)));
  EXPECT_THAT(got.names, ElementsAre("a", "b", "last"));
  EXPECT_THAT(got.skips, ElementsAre("malformed_record2"));
}

TEST(JsonStream, SaysWhenItGivesUpOnTheRest) {
  const Streamed got = Stream(StrCat(R"({"events": [)", Event("a"), R"(], lost: [1, 2]})"));
  EXPECT_THAT(got.skips, ElementsAre("malformed_record1", "damaged_file1"));
}

TEST(JsonStream, BadMetadataCostsNoEvents) {
  const Streamed got = Stream(StrCat(R"({"note": "say "hi" now", "events": [)", Event("a"), "]}"));
  EXPECT_THAT(got.names, ElementsAre("a"));
  EXPECT_THAT(got.skips, ElementsAre("malformed_record1"));
}

TEST(JsonStream, EveryCutIsReportedAndKeepsWholeElements) {
  const std::string whole = Document({Event("a"), Event("b")});
  const size_t first_end = whole.find(",\n");
  for (size_t size = 1; size < whole.size(); ++size) {
    const Streamed got = Stream(whole.substr(0, size));
    EXPECT_THAT(got.skips, ElementsAre("cut_record1")) << size;
    EXPECT_EQ(got.names.empty(), size < first_end) << size;
  }
}

TEST(JsonStream, OneChangedByteCostsAtMostTwoElements) {
  const std::string whole = Document(std::vector<std::string>(12, Event("a")));
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int trial = 0; trial < 1000; ++trial) {
    std::string json = whole;
    json[100 + random() % 600] = "\"{}[],:\\x\n"[random() % 10];
    ASSERT_GE(std::ranges::count(Stream(json).names, "a"), 10) << json;
  }
}

}  // namespace
}  // namespace purlin
