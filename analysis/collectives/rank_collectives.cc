#include "analysis/collectives/rank_collectives.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "analysis/collectives/peers.h"
#include "analysis/operators/models/arguments.h"
#include "base/strings.h"
#include "gpu/kernel_transfers.h"
#include "shard/replica.h"

namespace purlin {
namespace {

// A kernel that may hold several of each. XLA's "send_recv" is another thing: a permutation that
// all members of a group call.
constexpr std::string_view kSendsAndReceives = "sendrecv";

// "_allgather_base", "nccl:all_gather" and "ncclDevKernel_AllGather_RING" all give "allgather".
// Empty if the text names no collective.
std::string_view PlainName(std::string_view text) {
  std::string letters = Lower(text.substr(0, text.find('(')));
  std::erase_if(letters, [](char c) { return !absl::ascii_isalpha(c); });
  constexpr auto kNames = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"allreduce", "allreduce"},
       {"allgather", "allgather"},
       {"reducescatter", "reduce_scatter"},
       {"alltoall", "all_to_all"},
       {"broadcast", "broadcast"},
       {"barrier", "barrier"},
       {"sendrecv", "sendrecv"},
       {"reduce", "reduce"},
       {"gather", "gather"},
       {"scatter", "scatter"},
       {"send", "send"},
       {"recv", "recv"}});
  for (const auto& [part, name] : kNames) {
    if (Contains(letters, part)) return name;
  }
  return {};
}

double BytesOf(int64_t elements, const std::string& type) {
  return elements < 0 ? kNullDouble : static_cast<double>(elements) * ElementBytes(type);
}

// Older traces give the name and size only in an annotation around the launch.
const HostSpan* AnnotationOf(const Activity& activity, const GpuEvent& event) {
  if (event.range == kNoSpan) return nullptr;
  const HostSpan& range = activity.spans[event.range];
  return activity.NameOf(range).starts_with("nccl:") ? &range : nullptr;
}

CollectiveKind KindOfDetails(const StringPool& texts, const CollectiveDetails& details) {
  return {texts[details.group],        texts[details.group_ranks], texts[details.name],
          texts[details.element_type], details.group_size,         details.elements_in,
          details.elements_out};
}

// The ranks that a process's files count in: its job, or its replica of a serving job.
struct World {
  int64_t size = kNullInt;
  Replica replica;
};

// Files one GPU's communication kernels, in order of start.
class SequenceBuilder {
 public:
  SequenceBuilder(const Activity& activity, const World& world, RankCollectives& out)
      : activity_(activity), world_(world), out_(out), batches_(activity) {}

  void Add(uint32_t index) {
    const GpuEvent event = activity_.events[index];
    CollectiveKind kind = KindOf(event);
    if (kind.name == "send" || kind.name == "recv") {
      const HostSpan* annotation = AnnotationOf(activity_, event);
      AddPeerCall(index, kind,
                  event.collective < 0 ? kNullInt : activity_.collectives[event.collective].peer,
                  annotation == nullptr ? std::string_view() : activity_.NameOf(*annotation));
    } else if (kind.name.empty() || kind.name == kSendsAndReceives) {
      for (const CollectiveDetails* details : batches_.Take(event)) {
        const CollectiveKind half = KindOfDetails(activity_.texts, *details);
        AddPeerCall(index, half, details->peer, {});
        kind = {.group = half.group,
                .group_ranks = half.group_ranks,
                .name = std::string(kSendsAndReceives),
                .group_size = half.group_size};
      }
    }
    const uint32_t number = NumberOf(kind);
    const std::string key = KeyOf(number, event.stream);
    const auto [sequence, is_first] = sequences_.try_emplace(key, out_.sequences.size());
    if (is_first) out_.sequences.push_back({key});
    out_.sequences[sequence->second].calls.push_back(
        {number, event.stream, event.start, event.end, index});
  }

 private:
  CollectiveKind KindOf(const GpuEvent& event) {
    const StringPool& texts = activity_.texts;
    CollectiveKind kind;
    if (event.collective >= 0) {
      kind = KindOfDetails(texts, activity_.collectives[event.collective]);
    } else if (const HostSpan* annotation = AnnotationOf(activity_, event)) {
      kind.name = PlainName(activity_.NameOf(*annotation));
      const Arguments arguments(
          {.dims = texts[annotation->dims], .types = texts[annotation->types]});
      if (arguments[0].is_tensor()) {
        kind.element_type = arguments[0].type;
        kind.elements_in = arguments[0].Elements();
      }
    }
    // The call, such as ncclAllReduce, says more than RCCL's one kernel for everything, or than the
    // SendRecv kernel that NCCL also uses for an all-to-all.
    for (int32_t span = event.cause; span != kNoSpan && kind.name.empty();
         span = activity_.spans[span].parent) {
      const std::string& call = activity_.NameOf(activity_.spans[span]);
      if (call.starts_with("nccl") || call.starts_with("c10d::")) kind.name = PlainName(call);
    }
    if (kind.name.empty() || kind.name == "coalesced") kind.name = NameFromKernel(event);
    if (kind.group_size <= 0) kind.group_size = kind.group.empty() ? world_.size : kNullInt;
    return kind;
  }

  std::string_view NameFromKernel(const GpuEvent& event) {
    const auto [entry, is_new] = kernel_names_.try_emplace(event.name);
    if (is_new) {
      const std::string& kernel = activity_.NameOf(event);
      entry->second = TransferOfKernel(kernel);
      if (entry->second == kUnknownCollective) entry->second = PlainName(kernel);
    }
    return entry->second;
  }

  uint32_t NumberOf(const CollectiveKind& kind) {
    const auto [entry, is_new] = kinds_.try_emplace(kind, out_.kinds.size());
    if (is_new) {
      out_.kinds.push_back(kind);
      is_point_to_point_.push_back(kind.IsPointToPoint());
    }
    return entry->second;
  }

  // What a rank must add to the ranks that its files state for a call of this kind.
  int FirstRankOf(const CollectiveKind& kind) const {
    const bool stated = !kind.group.empty() || !kind.group_ranks.empty();
    return world_.replica.Holds(stated ? kind.group_size : kNullInt) ? world_.replica.first_rank
                                                                     : 0;
  }

  std::string KeyOf(uint32_t number, int64_t stream) {
    const CollectiveKind& kind = out_.kinds[number];
    std::string key;
    if (!kind.group.empty() || !kind.group_ranks.empty()) {
      key = Trim(StrCat("group ", kind.group, " ", kind.group_ranks));
    } else if (is_point_to_point_[number]) {
      // A pipeline's stages have different numbers of these streams, so they are not counted.
      key = "sends and receives";
    } else {
      // Counted apart, so that it does not matter which kind a recording happens to begin with.
      const bool for_experts = kind.name.starts_with("all_to_all (");
      std::map<int64_t, size_t>& streams = for_experts ? expert_streams_ : streams_;
      key = StrCat("stream ", streams.try_emplace(stream, streams.size() + 1).first->second,
                   for_experts ? " of expert dispatch and combine" : "");
    }
    if (const int first = FirstRankOf(kind); first > 0)
      StrAppend(&key, " of the replica at rank ", first);
    return key;
  }

  void AddPeerCall(uint32_t index, const CollectiveKind& kind, int64_t peer,
                   std::string_view annotation) {
    const GpuEvent event = activity_.events[index];
    const int first = FirstRankOf(kind);
    if (peer == kNullInt && out_.gpu == kNullInt) {
      peer = InferPeer(kind, annotation, out_.rank - first, world_.size);
    }
    out_.peer_calls.push_back({.kind = NumberOf(kind),
                               .sends = kind.name == "send",
                               .peer = peer >= 0 && peer < kMaxRanks ? peer + first : kNullInt,
                               .start = event.start,
                               .end = event.end,
                               .event = index});
  }

  const Activity& activity_;
  const World& world_;
  RankCollectives& out_;
  BatchFinder batches_;
  std::map<TextId, std::string_view> kernel_names_;
  std::map<CollectiveKind, uint32_t> kinds_;
  std::vector<bool> is_point_to_point_;  // for each kind
  std::map<std::string, size_t> sequences_;
  // Numbered in order of first use.
  std::map<int64_t, size_t> streams_;
  std::map<int64_t, size_t> expert_streams_;
};

World WorldOf(const JobShards& job, const Rank& rank) {
  World world = {.size = job.expected_ranks > 0 ? job.expected_ranks : rank.world_size};
  if (world.size <= 0) world.size = job.ranks.size() > 1 ? job.ranks.back().rank + 1 : kNullInt;
  if (rank.launches.empty()) return world;
  world.replica = ReplicaOf(rank.number, rank.shards[rank.sites.front().shard].shard->info());
  if (world.replica.size > 1 && world.size % world.replica.size == 0)
    world.size = world.replica.size;
  return world;
}

}  // namespace

std::string_view CollectiveKind::Operation() const { return PlainName(name); }
double CollectiveKind::BytesIn() const { return BytesOf(elements_in, element_type); }
double CollectiveKind::BytesOut() const { return BytesOf(elements_out, element_type); }

double CollectiveKind::FullBytes() const {
  if (PlainName(name) != "allgather") return BytesIn();
  if (!std::isnan(BytesOut())) return BytesOut();
  return group_size > 0 ? BytesIn() * static_cast<double>(group_size) : kNullDouble;
}

double CollectiveKind::BusFactor() const {
  const std::string_view plain = PlainName(name);
  if (plain == "broadcast" || plain == "reduce") return 1;
  if (group_size <= 0) return kNullDouble;
  const double others = 1 - 1 / static_cast<double>(group_size);
  if (plain == "allreduce") return 2 * others;
  const bool spreads = plain == "allgather" || plain == "reduce_scatter" || plain == "all_to_all";
  return spreads ? others : kNullDouble;
}

int64_t CollectiveKind::CommonElements() const {
  const std::string_view plain = PlainName(name);
  return plain == "allreduce" || plain == "broadcast" || plain == "reduce" ? elements_in : kNullInt;
}

bool CollectiveKind::IsPointToPoint() const {
  const std::string_view plain = PlainName(name);
  return plain == "send" || plain == "recv" || name == kSendsAndReceives || name == kOneSided;
}

std::vector<RankCollectives> RankCollectives::Of(const JobShards& job, const Rank& rank,
                                                 const Activity& activity) {
  const auto communicates = [](const GpuEvent& event) {
    return event.work == KernelWork::kCommunication;
  };
  // A kernel launched before the recording may have ended before another rank's recording began.
  const bool any_linked = std::ranges::any_of(activity.events, [&](const GpuEvent& event) {
    return communicates(event) && !event.unlinked;
  });
  World world = WorldOf(job, rank);

  std::map<int64_t, std::vector<uint32_t>> by_gpu;
  for (uint32_t i = 0; i < activity.events.size(); ++i) {
    const GpuEvent event = activity.events[i];
    if (communicates(event) && !(event.unlinked && any_linked)) by_gpu[event.gpu].push_back(i);
  }
  const bool several = by_gpu.size() > 1;
  if (several) world.size = std::clamp<int64_t>(world.size, 1, kMaxRanks) * std::ssize(by_gpu);
  std::vector<RankCollectives> members;
  for (const auto& [gpu, events] : by_gpu) {
    members.push_back({job.name, job.weight, rank.number, rank.host, several ? gpu : kNullInt});
    SequenceBuilder builder(activity, world, members.back());
    for (const uint32_t event : events) builder.Add(event);
  }
  return members;
}

}  // namespace purlin
