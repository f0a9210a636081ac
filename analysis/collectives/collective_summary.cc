#include "analysis/collectives/collective_summary.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace purlin {
namespace {

using Collective = MatchedCollectives::Collective;
using Part = MatchedCollectives::Part;

absl::StatusOr<std::vector<CollectiveCost>> CostsByKind(const MatchedCollectives& matched) {
  enum { kLatency, kSkew, kWait, kRate, kFigures };
  Samples samples;
  for (size_t i = 0; i < kFigures * matched.kinds.size(); ++i) samples.AddGroup();
  for (const Collective& one : matched.collectives) {
    const auto add = [&](size_t figure, double value) {
      return samples.Add(size_t{kFigures} * one.kind + figure, {&value, 1},
                         matched.members[one.last].weight);
    };
    RETURN_IF_ERROR(add(kLatency, one.shortest));
    if (one.shortest > 0) RETURN_IF_ERROR(add(kRate, 1.0 / one.shortest));
    if (one.members < 2) continue;
    RETURN_IF_ERROR(add(kSkew, one.longest - one.shortest));
    RETURN_IF_ERROR(add(kWait, static_cast<double>(one.total) / one.members - one.shortest));
  }
  RETURN_IF_ERROR(samples.Finish());
  std::vector<CollectiveCost> costs;
  for (uint32_t kind = 0; kind < matched.kinds.size(); ++kind) {
    const auto get = [&](size_t figure) { return samples.Get(size_t{kFigures} * kind + figure); };
    if (get(kLatency).count == 0) continue;
    const double bytes = matched.kinds[kind].FullBytes();
    const double bus_bytes = bytes * matched.kinds[kind].BusFactor();
    costs.push_back({kind, get(kLatency), get(kSkew), get(kWait), get(kRate).Times(bytes),
                     get(kRate).Times(bus_bytes), bytes / get(kLatency).mean,
                     bus_bytes / get(kLatency).mean});
  }
  std::ranges::stable_sort(costs, std::greater(), [](const CollectiveCost& cost) {
    return cost.latency_ns.total + cost.wait_ns.total;
  });
  return costs;
}

absl::StatusOr<std::vector<MemberWait>> WaitsByMember(const MatchedCollectives& matched) {
  std::vector<MemberWait> waits(matched.members.size());
  RETURN_IF_ERROR(matched.parts.ForEach([&](const Part& part) {
    if (part.collective == kUnmatched) return;
    const Collective& all = matched.collectives[part.collective];
    if (all.members < 2) return;
    MemberWait& own = waits[part.member];
    own.member = part.member;
    ++own.collectives;
    own.duration_ns += part.call.end - part.call.start;
    own.wait_ns += part.call.end - part.call.start - all.shortest;
    own.arrived_last += all.last == part.member ? 1 : 0;
    own.arrived_first += all.first == part.member ? 1 : 0;
  }));
  std::erase_if(waits, [](const MemberWait& wait) { return wait.collectives == 0; });
  std::ranges::stable_sort(waits, {}, &MemberWait::wait_ns);
  return waits;
}

absl::StatusOr<std::vector<CommunicationKernels>> KernelsByKind(const MatchedCollectives& matched) {
  Samples samples;
  for (size_t i = 0; i < matched.kinds.size(); ++i) samples.AddGroup();
  absl::Status status;
  RETURN_IF_ERROR(matched.parts.ForEach([&](const Part& part) {
    const double duration = part.call.end - part.call.start;
    status.Update(samples.Add(part.call.kind, {&duration, 1}, matched.members[part.member].weight));
  }));
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(samples.Finish());
  std::vector<CommunicationKernels> kernels;
  for (uint32_t kind = 0; kind < matched.kinds.size(); ++kind) {
    // Batched sends have no kernel of their own.
    if (samples.Get(kind).count > 0) kernels.push_back({kind, samples.Get(kind)});
  }
  std::ranges::stable_sort(kernels, std::greater(),
                           [](const auto& each) { return each.duration_ns.total; });
  return kernels;
}

CollectiveTimes TimesOf(const Collective& one, const CollectiveKind& kind) {
  const double gbps = kind.FullBytes() / static_cast<double>(one.shortest);
  if (one.members < 2) return {one, kNullDouble, kNullDouble, gbps, gbps * kind.BusFactor()};
  return {one, static_cast<double>(one.longest - one.shortest),
          one.total / 1e3 / one.members - one.shortest / 1e3, gbps, gbps * kind.BusFactor()};
}

MemberTimes TimesOf(const Part& part, const MatchedCollectives& matched) {
  if (part.collective == kUnmatched) return {part};
  const Collective& all = matched.collectives[part.collective];
  if (all.members < 2) return {part, all.id};
  return {part, all.id, static_cast<double>(part.call.end - part.call.start - all.shortest)};
}

}  // namespace

absl::StatusOr<CollectiveSummary> SummarizeCollectives(MatchedCollectives matched) {
  CollectiveSummary summary;
  ASSIGN_OR_RETURN(summary.costs, CostsByKind(matched));
  ASSIGN_OR_RETURN(summary.waits, WaitsByMember(matched));
  ASSIGN_OR_RETURN(summary.kernels, KernelsByKind(matched));
  std::ranges::stable_sort(matched.transfers, std::greater(), [](const Transfers& each) {
    return each.weight * (each.send_ns + each.receive_ns);
  });
  summary.matched = std::make_shared<const MatchedCollectives>(std::move(matched));
  summary.each_collective = [all = summary.matched](const auto& take) {
    for (const int32_t index : all->order) {
      const Collective& one = all->collectives[index];
      if (!take(TimesOf(one, all->kinds[one.kind]))) break;
    }
    return absl::OkStatus();
  };
  summary.each_part = [all = summary.matched](const auto& take) {
    bool wanted = true;
    return all->parts.ForEach(
        [&](const Part& part) { wanted = wanted && take(TimesOf(part, *all)); });
  };
  return summary;
}

}  // namespace purlin
