// The nodes and edges of a rank's graph (rank_graph.h). They are written once and read in blocks,
// so that a graph of any size waits in a temporary file and takes a few megabytes of memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/scratch.h"

namespace purlin {

class Decoder;
class Encoder;

struct ReplayEdge {
  enum class Role : uint32_t {
    kHost,    // along a host thread
    kBlocks,  // the host waits for the GPU; it is dropped if its label's time is removed
    kOther,
  };

  double delay = 0;
  uint32_t from = 0;
  uint32_t label = 0;
  Role role = Role::kOther;
};

inline constexpr int32_t kNoPort = -1;
inline constexpr int32_t kNoEvent = -1;

struct ReplayNode {
  double duration = 0;  // of a GPU event; for a port the job's replay decides it
  uint32_t label = 0;
  uint32_t edges_end = 0;  // within its block; its edges begin where those of the node before end
  int32_t port = kNoPort;
  int32_t event = kNoEvent;  // as GraphInput numbers it. A replay only hands it back
  double time = 0;           // as recorded
};

// Each node comes after those that it depends on. Node 0 is the start of the recording.
class Dependencies {
 public:
  size_t size() const { return nodes_; }

  // Appends its bytes to `blob`, and returns the graph as it lies there. That can be read once the
  // blob is sealed.
  absl::StatusOr<Dependencies> CopyTo(const std::shared_ptr<ScratchBlob>& blob) const;

  void Encode(Encoder& encoder) const;
  void Decode(Decoder& decoder);

 private:
  friend class DependencyWriter;
  friend class DependencyReader;

  static constexpr size_t kNodesInBlock = 4096;
  struct Block {
    std::vector<ReplayNode> nodes;
    std::vector<ReplayEdge> edges;
  };

  std::shared_ptr<const ByteSource> bytes_;
  size_t nodes_ = 0;
  std::vector<uint64_t> offsets_ = {0};  // of each block, and of the end
};

class DependencyWriter {
 public:
  size_t size() const { return times_.size(); }
  double TimeOf(uint32_t node) const { return times_[node]; }

  void Reserve(size_t nodes) { times_.reserve(nodes); }
  void AddEdge(const ReplayEdge& edge) { block_.edges.push_back(edge); }
  // Those of the node that is added next. The span lasts until the next edge is added.
  std::span<ReplayEdge> PendingEdges() {
    return std::span(block_.edges)
        .subspan(block_.nodes.empty() ? 0 : block_.nodes.back().edges_end);
  }
  uint32_t AddNode(ReplayNode node);

  absl::StatusOr<Dependencies> Finish() &&;

 private:
  void WriteBlock();

  // Holds some tens of thousands of nodes, and so the few steps that most traces have.
  static constexpr uint64_t kBytesInMemory = 4 << 20;

  std::shared_ptr<ScratchBlob> blob_ =
      std::make_shared<ScratchBlob>(std::make_shared<ScratchSpace>(kBytesInMemory));
  absl::Status status_;
  Dependencies graph_;
  Dependencies::Block block_;
  std::vector<double> times_;  // of all nodes
};

// For one thread. It is quick where the nodes that are asked for lie near one of the last few.
class DependencyReader {
 public:
  struct Node : ReplayNode {
    std::span<const ReplayEdge> edges;  // valid until the next call
  };

  explicit DependencyReader(const Dependencies& graph) : graph_(graph) {}

  absl::StatusOr<Node> Read(size_t node) {
    if (held_[0].first != node / Dependencies::kNodesInBlock) {
      RETURN_IF_ERROR(BringToFront(node / Dependencies::kNodesInBlock));
    }
    const auto& [nodes, edges] = held_[0].second;
    const size_t i = node % Dependencies::kNodesInBlock;
    const size_t first = i == 0 ? 0 : nodes[i - 1].edges_end;
    return Node{nodes[i], std::span(edges).subspan(first, nodes[i].edges_end - first)};
  }

 private:
  absl::Status BringToFront(size_t block);

  const Dependencies& graph_;
  // With their numbers, the latest first. A path goes back and forth between a step's end, its host
  // and its GPU.
  std::vector<std::pair<size_t, Dependencies::Block>> held_ = {{SIZE_MAX, {}}};
};

}  // namespace purlin
