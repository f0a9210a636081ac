#include "analysis/collectives/transfers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/collectives/alignment.h"

namespace purlin {

void TransferPairer::Add(const RankCollectives& rank) {
  std::vector<double> bytes_of_kind;
  bytes_of_kind.reserve(rank.kinds.size());
  for (const CollectiveKind& kind : rank.kinds) bytes_of_kind.push_back(kind.BytesIn());
  std::vector<Channel*> touched;
  for (const PeerCall& call : rank.peer_calls) {
    const int64_t from = call.sends ? rank.rank : call.peer;
    const int64_t to = call.sends ? call.peer : rank.rank;
    const std::string& group = rank.kinds[call.kind].group;
    const auto [entry, is_new] = channels_.try_emplace({rank.job, from, to, group});
    Channel& channel = entry->second;
    Transfers& totals = channel.totals;
    if (is_new) totals = {rank.job, rank.weight, group, from, to};
    const Half half = {call.end - call.start, call.end, bytes_of_kind[call.kind], call.event};
    ++(call.sends ? totals.sends : totals.receives);
    (call.sends ? totals.send_ns : totals.receive_ns) += static_cast<double>(half.duration);
    (call.sends ? totals.sent_bytes : totals.received_bytes) += half.bytes;
    if (call.peer == kNullInt) continue;
    std::vector<Half>& side = call.sends ? channel.sends : channel.receives;
    if (side.empty()) touched.push_back(&channel);
    side.push_back(half);
  }
  for (Channel* channel : touched) {
    if (!channel->sends.empty() && !channel->receives.empty()) Pair(*channel);
  }
}

void TransferPairer::Pair(Channel& channel) const {
  const std::vector<Half> sends = std::exchange(channel.sends, {});
  const std::vector<Half> receives = std::exchange(channel.receives, {});
  const auto alike = [&](int64_t send, int64_t receive) {
    return !std::islessgreater(sends[send].bytes, receives[receive].bytes);
  };
  const int64_t offset = AlignCalls({.ours = std::ssize(sends),
                                     .theirs = std::ssize(receives),
                                     .our_end = [&](int64_t i) { return sends[i].end; },
                                     .their_end = [&](int64_t i) { return receives[i].end; },
                                     .alike = alike});
  Transfers& totals = channel.totals;
  const int64_t end = std::min(std::ssize(sends), std::ssize(receives) - offset);
  for (int64_t i = std::max<int64_t>(0, -offset); i < end; ++i) {
    if (!alike(i, i + offset)) continue;
    const Half& send = sends[i];
    const Half& receive = receives[i + offset];
    const int64_t latency = std::min(send.duration, receive.duration);
    ++totals.pairs;
    if (keeps_pairs_) totals.paired_events.emplace_back(send.event, receive.event);
    totals.paired_bytes += send.bytes;
    totals.latency_ns += static_cast<double>(latency);
    totals.sender_wait_ns += static_cast<double>(send.duration - latency);
    totals.receiver_wait_ns += static_cast<double>(receive.duration - latency);
  }
}

std::vector<Transfers> TransferPairer::Finish() && {
  std::vector<Transfers> all;
  all.reserve(channels_.size());
  for (auto& [key, channel] : channels_) all.push_back(std::move(channel.totals));
  return all;
}

}  // namespace purlin
