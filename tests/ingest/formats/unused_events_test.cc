#include "ingest/formats/unused_events.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <simdjson.h>

#include <random>
#include <string>

#include "base/strings.h"

namespace purlin {
namespace {

std::string FrameEvent(std::string_view name, std::string_view duration) {
  return StrCat(
      "{\n    \"ph\": \"X\", \"cat\": \"python_function\", \"name\": \"", name,
      "\", \"pid\": 7, \"tid\": 7,\n    \"ts\": 3743411223157.385, \"dur\": ", duration,
      ",\n    \"args\": {\n      \"Python parent id\": null, \"Python id\": 30\n    }\n  }");
}

constexpr std::string_view kFlowEvent =
    R"({"ph":"f","id":54,"pid":2,"tid":0,"ts":1.5,"cat":"ac2g","name":"ac2g","bp":"e"})";

size_t LengthAmongOthers(std::string_view event) {
  return LengthOfUnusedEvent(StrCat(event, R"(, {"ph": "X"})"));
}

TEST(UnusedEvents, AreFlowsAndTheFramesThatAreNoCandidates) {
  for (const std::string& event :
       {std::string(kFlowEvent), FrameEvent("a.py(1): f", "0.999"), FrameEvent("a.py(1): f", "0"),
        FrameEvent("<built-in function len>", "199.9")}) {
    EXPECT_EQ(LengthAmongOthers(event), event.size()) << event;
  }
  for (const std::string& event :
       {FrameEvent("a.py(1): f", "1.000"), FrameEvent("a.py(1): f", "0.9996"),
        FrameEvent("a.py(1): f", "0.5e1"), FrameEvent("<built-in function sleep>", "200"),
        FrameEvent("nn.Module: Linear_0", "0.1"), FrameEvent(R"(nn.\u004dodule: A)", "0.1")}) {
    EXPECT_EQ(LengthAmongOthers(event), 0) << event;
  }
}

TEST(UnusedEvents, NoDamagedEventIsAmongThem) {
  std::mt19937 random(1);
  constexpr std::string_view kBytes = "\"\\{}[],:. \n\t-+0019eEn\x01\x7f\x80\xff";
  simdjson::dom::parser parser;
  int unused = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string event = round % 2 == 0 ? FrameEvent("a.py(1): f", "0.25") : std::string(kFlowEvent);
    const size_t at = random() % event.size();
    const size_t removed = random() % 3;
    const size_t added = random() % 2;
    event.replace(at, removed, added, kBytes[random() % kBytes.size()]);
    const size_t length = LengthAmongOthers(event);
    if (length == 0) continue;
    ++unused;
    event.resize(length);
    ASSERT_EQ(parser.parse(event).error(), simdjson::SUCCESS) << event;
  }
  EXPECT_GT(unused, 1000);
}

}  // namespace
}  // namespace purlin
