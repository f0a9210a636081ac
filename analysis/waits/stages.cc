#include "analysis/waits/stages.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace purlin {
namespace {

// An end has half the exchanges of a middle stage, or 7/8 with four interleaved chunks. Ranks that
// are alike differ by less than a tenth even if the recording cuts them off at different calls.
constexpr double kMaxShareAtAnEnd = 0.9;
// Less than an end's half, with room for such a cut, is not a chain: many ranks report to one.
constexpr double kMinShareAtAnEnd = 1.0 / 3;

bool IsPipeline(const std::map<int, Exchanges>& ranks, int64_t max_count) {
  int64_t min_count = max_count;
  size_t max_peers = 0;
  size_t senders = 0;
  size_t receivers = 0;
  for (const auto& [rank, exchanges] : ranks) {
    min_count = std::min(min_count, exchanges.count);
    max_peers = std::max(max_peers, exchanges.peers.size());
    senders += exchanges.first == Exchanges::Direction::kSend ? 1 : 0;
    receivers += exchanges.first == Exchanges::Direction::kReceive ? 1 : 0;
  }
  const double share = static_cast<double>(min_count) / static_cast<double>(max_count);
  if (max_peers > kMaxPeersInChain || share < kMinShareAtAnEnd) return false;
  if (share < kMaxShareAtAnEnd) return true;
  // In a ring, every other rank may begin by sending. Two stages look the same, but have one peer.
  return senders > 0 && receivers > 0 && (senders < receivers || max_peers < 2);
}

std::map<int, int> PlacesInChains(const std::map<int, Exchanges>& ranks) {
  std::map<int, int> stages;
  for (const auto& [rank, exchanges] : ranks) {
    const auto above = exchanges.peers.lower_bound(rank);
    if (above == exchanges.peers.begin()) {
      stages[rank] = 0;
      continue;
    }
    const auto previous = static_cast<int>(*std::prev(above));
    const auto known = stages.find(previous);
    // Where the peer's trace is missing, stages are taken to be evenly spaced.
    stages[rank] = known != stages.end() ? known->second + 1 : rank / (rank - previous);
  }
  return stages;
}

}  // namespace

std::map<int, int> PipelineStages(const std::map<int, Exchanges>& ranks) {
  int64_t max_count = 0;
  for (const auto& [rank, exchanges] : ranks) max_count = std::max(max_count, exchanges.count);
  if (max_count == 0 || !IsPipeline(ranks, max_count)) return {};
  if (std::ranges::none_of(ranks, [](const auto& rank) { return rank.second.peers.empty(); })) {
    return PlacesInChains(ranks);
  }
  std::map<std::pair<bool, Exchanges::Direction>, int> roles;
  std::map<int, int> stages;
  for (const auto& [rank, exchanges] : ranks) {
    const bool is_end =
        static_cast<double>(exchanges.count) < kMaxShareAtAnEnd * static_cast<double>(max_count);
    const auto next = static_cast<int>(roles.size());
    stages[rank] = roles.try_emplace({is_end, exchanges.first}, next).first->second;
  }
  return stages;
}

}  // namespace purlin
