// Pairs sends with receives: within a group, the i-th send from one rank to another meets that
// rank's i-th receive from it. As in a collective, the side that comes last waits for nobody, so
// the shorter of the two kernels is the latency, and what the other takes beyond that is its wait.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/collectives/rank_collectives.h"

namespace purlin {

// All that one rank sent to another in one group. Times and bytes are sums.
struct Transfers {
  // As the sender recorded it, or else the receiver.
  double MeanBytes() const { return sends > 0 ? sent_bytes / sends : received_bytes / receives; }
  double BandwidthGbps() const { return latency_ns > 0 ? paired_bytes / latency_ns : kNullDouble; }

  std::string job;
  double weight = 1;
  std::string group;
  // One of these is null where the trace does not name the peer.
  int64_t from = kNullInt;
  int64_t to = kNullInt;

  int64_t sends = 0;
  int64_t receives = 0;
  double send_ns = 0;
  double receive_ns = 0;
  double sent_bytes = 0;  // NaN if a size was not recorded, like the other bytes
  double received_bytes = 0;

  // Of those that found their other half.
  int64_t pairs = 0;
  double paired_bytes = 0;
  double latency_ns = 0;
  double sender_wait_ns = 0;
  double receiver_wait_ns = 0;
  // The sender's and the receiver's event of each pair, if the pairer keeps them.
  std::vector<std::pair<uint32_t, uint32_t>> paired_events;
};

class TransferPairer {
 public:
  explicit TransferPairer(bool keeps_pairs = false) : keeps_pairs_(keeps_pairs) {}

  void Add(const RankCollectives& rank);
  // By job, sender, receiver and group.
  std::vector<Transfers> Finish() &&;

 private:
  struct Half {
    int64_t duration;
    int64_t end;
    double bytes;
    uint32_t event;
  };
  // Only the side that was added first is held, and only until the other comes.
  struct Channel {
    Transfers totals;
    std::vector<Half> sends;
    std::vector<Half> receives;
  };

  void Pair(Channel& channel) const;

  bool keeps_pairs_;
  std::map<std::tuple<std::string, int64_t, int64_t, std::string>, Channel> channels_;
};

}  // namespace purlin
