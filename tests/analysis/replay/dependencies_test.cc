#include "analysis/replay/dependencies.h"

#include <random>

#include "base/codec.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

// More than stay in memory. Node i has i % 3 edges.
constexpr uint32_t kManyNodes = 100'000;

Dependencies LongGraph() {
  DependencyWriter writer;
  for (uint32_t i = 0; i < kManyNodes; ++i) {
    for (uint32_t edge = 0; edge < i % 3; ++edge) writer.AddEdge({.from = i - 1, .label = edge});
    writer.AddNode({.time = 10.0 * i});
  }
  return std::move(writer).Finish().value();
}

void ExpectLongGraph(const Dependencies& graph) {
  ASSERT_EQ(graph.size(), kManyNodes);
  DependencyReader reader(graph);
  std::mt19937 random(1);
  for (uint32_t turn = 0; turn < 300; ++turn) {
    const uint32_t i = turn < 50 ? turn / 2 * 4096 + 4095 * (turn % 2) : random();
    const uint32_t at = std::min(i % (2 * kManyNodes), kManyNodes - 1);
    const DependencyReader::Node node = reader.Read(at).value();
    ASSERT_EQ(node.time, 10.0 * at);
    ASSERT_EQ(node.edges.size(), at % 3);
    for (const ReplayEdge& edge : node.edges) ASSERT_EQ(edge.from, at - 1);
  }
}

TEST(Dependencies, AreReadInAnyOrderAfterACopyAndOnAnotherWorker) {
  const Dependencies graph = LongGraph();
  ExpectLongGraph(graph);
  const auto blob = std::make_shared<ScratchBlob>(std::make_shared<ScratchSpace>());
  ASSERT_TRUE(blob->Append("another rank").ok());
  const Dependencies copy = graph.CopyTo(blob).value();
  ASSERT_TRUE(blob->Seal().ok());
  ExpectLongGraph(copy);
  ExpectLongGraph(DecodeValue<Dependencies>(EncodeValue(copy)).value());
}

}  // namespace
}  // namespace purlin
