#include "worker/collectives/rank_collectives.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/strings.h"
#include "gpu/kernel_transfers.h"
#include "worker/operators/models/arguments.h"

namespace purlin {
namespace {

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

CollectiveKind KindOf(const Activity& activity, const GpuEvent& event, int64_t world_size) {
  const StringPool& texts = activity.texts;
  CollectiveKind kind;
  if (event.collective >= 0) {
    const CollectiveDetails& details = activity.collectives[event.collective];
    kind = {texts[details.group],        texts[details.group_ranks], texts[details.name],
            texts[details.element_type], details.group_size,         details.elements_in,
            details.elements_out};
  } else if (const HostSpan* annotation = AnnotationOf(activity, event)) {
    kind.name = PlainName(activity.NameOf(*annotation));
    const Arguments arguments({.dims = texts[annotation->dims], .types = texts[annotation->types]});
    if (arguments[0].is_tensor()) {
      kind.element_type = arguments[0].type;
      kind.elements_in = arguments[0].Elements();
    }
  }
  // The runtime's call, such as ncclAllReduce, says more than RCCL's one kernel for everything.
  for (int32_t span = event.cause; span != kNoSpan && kind.name.empty();
       span = activity.spans[span].parent) {
    const std::string& call = activity.NameOf(activity.spans[span]);
    if (call.starts_with("nccl")) kind.name = PlainName(call);
  }
  if (kind.name.empty()) {
    const std::string_view transfer = TransferOfKernel(activity.NameOf(event));
    kind.name = transfer == kUnknownCollective ? PlainName(activity.NameOf(event)) : transfer;
  }
  if (kind.group_size <= 0) kind.group_size = kind.group.empty() ? world_size : kNullInt;
  return kind;
}

void AddSequences(const Activity& activity, std::span<const GpuEvent* const> events,
                  int64_t world_size, RankCollectives& out) {
  std::map<CollectiveKind, uint32_t> kinds;
  std::map<std::string, size_t> sequences;
  std::map<int64_t, size_t> streams;  // numbered in order of first use
  for (const GpuEvent* event : events) {
    const auto [kind, is_new] =
        kinds.try_emplace(KindOf(activity, *event, world_size), out.kinds.size());
    if (is_new) out.kinds.push_back(kind->first);
    std::string key = StrCat("group ", kind->first.group, " ", kind->first.group_ranks);
    if (kind->first.group.empty() && kind->first.group_ranks.empty()) {
      key = StrCat("stream ", streams.try_emplace(event->stream, streams.size() + 1).first->second);
    }
    const auto [sequence, is_first] = sequences.try_emplace(key, out.sequences.size());
    if (is_first) out.sequences.push_back({std::string(Trim(key))});
    out.sequences[sequence->second].calls.push_back(
        {kind->second, event->stream, event->start, event->end,
         static_cast<uint32_t>(event - activity.events.data())});
  }
}

}  // namespace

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
  return plain == "send" || plain == "recv" || plain == "sendrecv" || name == kOneSided;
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
  int64_t world_size = job.expected_ranks > 0 ? job.expected_ranks : rank.world_size;
  if (world_size <= 0) world_size = job.ranks.size() > 1 ? job.ranks.back().rank + 1 : kNullInt;

  std::map<int64_t, std::vector<const GpuEvent*>> by_gpu;
  for (const GpuEvent& event : activity.events) {
    if (communicates(event) && !(event.unlinked && any_linked)) by_gpu[event.gpu].push_back(&event);
  }
  const bool several = by_gpu.size() > 1;
  if (several) world_size = std::clamp<int64_t>(world_size, 1, kMostRanks) * std::ssize(by_gpu);
  std::vector<RankCollectives> members;
  for (const auto& [gpu, events] : by_gpu) {
    members.push_back({job.name, job.weight, rank.number, rank.host, several ? gpu : kNullInt});
    AddSequences(activity, events, world_size, members.back());
  }
  return members;
}

}  // namespace purlin
