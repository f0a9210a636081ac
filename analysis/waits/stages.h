// Tells a pipeline's stages apart by their sends and receives. Stages differ by design, and wait
// for each other while the pipeline fills and drains, so a rank is late only among its own stage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>

namespace purlin {

inline constexpr size_t kMaxPeersInChain = 2;

// One rank's sends and receives.
struct Exchanges {
  enum class Direction { kUnknown, kSend, kReceive };

  int64_t count = 0;
  Direction first = Direction::kUnknown;
  // Empty if the trace does not name them. It need hold no more than kMaxPeersInChain + 1.
  std::set<int64_t> peers;
};

// Takes every rank that communicates, and gives each its stage. Empty if the job is no pipeline.
//
// A pipeline is a chain: every rank has at most two peers, and the two ends differ from the rest.
// They exchange less, or they alone begin by sending. A ring, a grid and a star are not pipelines.
// A stage is a rank's place in its chain. Without peers, only the ends and the middle are told
// apart.
std::map<int, int> PipelineStages(const std::map<int, Exchanges>& ranks);

}  // namespace purlin
