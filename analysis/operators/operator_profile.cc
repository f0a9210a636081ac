#include "analysis/operators/operator_profile.h"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <variant>

#include "analysis/merge/timeline.h"
#include "analysis/operators/rank_operators.h"
#include "analysis/simulate/chosen_device.h"

namespace purlin {
namespace {

// Calls share a row if their scalars differ but their work does not.
std::string KeyOf(const ModelledOperator& op) {
  std::string key = StrCat(op.GpuLabel(), "\n", op.first_call.name, "\n", op.inside, "\n");
  const auto append = [&]<typename T>(const T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      key += value;
    } else if constexpr (std::is_same_v<T, bool>) {
      key += value ? "true" : "";
    } else if constexpr (std::is_arithmetic_v<T>) {
      if (std::isfinite(value)) AppendDouble(static_cast<double>(value), key);
    }
    key += '\n';
  };
  append(op.work.ComputeSpec());
  append(op.work.leaves_the_gpu);
  append(op.work.flops);
  append(op.work.bytes);
  for (const auto& [name, value] : op.work.parameters) std::visit(append, value);
  return key;
}

pb::Timeline Weighted(const pb::Timeline& timeline, double weight) {
  if (weight == 1) return timeline;
  const auto scale = [&](int64_t time) { return std::llround(weight * static_cast<double>(time)); };
  pb::Timeline scaled;
  scaled.set_elapsed_ns(scale(timeline.elapsed_ns()));
  scaled.set_busy_ns(scale(timeline.busy_ns()));
  scaled.set_compute_ns(scale(timeline.compute_ns()));
  scaled.set_exposed_communication_ns(scale(timeline.exposed_communication_ns()));
  scaled.set_exposed_copy_ns(scale(timeline.exposed_copy_ns()));
  scaled.set_communication_ns(scale(timeline.communication_ns()));
  scaled.set_copy_ns(scale(timeline.copy_ns()));
  return scaled;
}

void AddTotals(const RankOperators& rank, LaunchTotals& totals) {
  const auto add = [&](const auto& parts, auto& all) {
    for (const auto& [key, part] : parts) all[key].AddRank(part, rank.time.rank, rank.weight);
  };
  add(rank.totals.operators, totals.operators);
  add(rank.totals.categories, totals.categories);
  add(rank.totals.kernel_names, totals.kernel_names);
  add(rank.totals.kernels, totals.kernels);
  add(rank.totals.short_kernels, totals.short_kernels);
  for (size_t i = 0; i < kCoverages; ++i) {
    totals.coverage[i].AddRank(rank.totals.coverage[i], rank.time.rank, rank.weight);
  }
}

}  // namespace

std::string ModelledOperator::GpuLabel() const { return device ? LabelOfDevice(*device) : ""; }

int64_t OperatorProfile::ComparableRanks() const {
  if (ranks.front().job != ranks.back().job) return 0;
  return std::ssize(ranks) - std::ranges::count(ranks, Rank::Timing::kNone, &RankTime::timing);
}

RankSpread OperatorProfile::SpreadOf(int64_t (*part)(const pb::Timeline&)) const {
  RankSpread spread;
  for (const RankTime& rank : ranks) {
    if (rank.timing != Rank::Timing::kNone) spread.Add(rank.rank, part(rank.timeline));
  }
  return spread;
}

void LaunchTotal::AddLaunch(int64_t nanoseconds) {
  const auto time = static_cast<double>(nanoseconds);
  AddPart({.count = 1, .total = time, .unweighted = time, .min = time, .max = time});
}

void LaunchTotal::AddPart(const LaunchTotal& part) {
  count += part.count;
  total += part.total;
  unweighted += part.unweighted;
  min = std::fmin(min, part.min);
  max = std::fmax(max, part.max);
}

void LaunchTotal::AddRank(const LaunchTotal& part, int rank, double weight) {
  LaunchTotal weighted = part;
  weighted.total *= weight;
  AddPart(weighted);
  spread.Add(rank, part.total);
}

absl::Status OperatorProfiler::Add(RankOperators rank) {
  for (auto& [op, times] : rank.modelled) {
    const auto [entry, is_new] = modelled_.try_emplace(KeyOf(op));
    Row& row = entry->second;
    if (is_new) {
      row = NewRow(profile_.modelled.size());
      profile_.modelled.push_back(std::move(op));
    }
    RETURN_IF_ERROR(samples_.Add(row.groups[0], times, rank.weight));
    std::erase(times, 0.0);
    for (double& time : times) time = 1 / time;
    RETURN_IF_ERROR(samples_.Add(row.groups[1], times));
  }
  for (auto& [op, direct, subtree, unmodelled] : rank.owners) {
    const auto [entry, is_new] = owners_.try_emplace({op.signature, op.category});
    if (is_new) {
      entry->second = NewRow(profile_.owners.size());
      profile_.owners.push_back(std::move(op));
    }
    RETURN_IF_ERROR(samples_.Add(entry->second.groups[0], direct, rank.weight));
    RETURN_IF_ERROR(samples_.Add(entry->second.groups[1], subtree, rank.weight));
    RETURN_IF_ERROR(samples_.Add(entry->second.groups[2], unmodelled, rank.weight));
  }
  AddTotals(rank, profile_.totals);
  AddTimeline(Weighted(rank.time.timeline, rank.weight), profile_.timeline);
  profile_.ranks.push_back(std::move(rank.time));
  return absl::OkStatus();
}

absl::StatusOr<OperatorProfile> OperatorProfiler::Finish() && {
  RETURN_IF_ERROR(samples_.Finish());
  for (const auto& [key, row] : modelled_) {
    profile_.modelled[row.index].time = samples_.Get(row.groups[0]);
    profile_.modelled[row.index].calls_per_ns = samples_.Get(row.groups[1]);
  }
  for (const auto& [key, row] : owners_) {
    profile_.owners[row.index].direct = samples_.Get(row.groups[0]);
    profile_.owners[row.index].subtree = samples_.Get(row.groups[1]);
    profile_.owners[row.index].unmodelled = samples_.Get(row.groups[2]);
  }
  const std::greater costliest_first;
  std::ranges::stable_sort(profile_.modelled, costliest_first,
                           [](const auto& op) { return op.time.total; });
  std::ranges::stable_sort(profile_.owners, costliest_first,
                           [](const auto& op) { return op.direct.total; });
  for (const OwningOperator& op : profile_.owners) {
    OperatorsOfName& named = profile_.owners_by_name[op.signature.name];
    named.subtree += op.subtree.total;
    named.categories.emplace(op.category);
  }
  return std::move(profile_);
}

absl::StatusOr<OperatorProfile> ProfileOperators(const Workload& workload,
                                                 const ProfileOptions& options,
                                                 Diagnostics* diagnostics) {
  OperatorProfiler profiler;
  RETURN_IF_ERROR(ScanRankSteps(
      workload, diagnostics,
      [&](const JobShards& job, const Rank& rank) -> absl::StatusOr<MergeStep> {
        ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
        auto part =
            std::make_shared<RankOperators>(RankOperators::Of(job, rank, activity, options));
        return [&profiler, &job, diagnostics, part, skips = activity.skips] {
          if (diagnostics != nullptr) {
            for (const pb::Skip& skip : skips) diagnostics->Add(job, skip);
          }
          return profiler.Add(std::move(*part));
        };
      }));
  return std::move(profiler).Finish();
}

}  // namespace purlin
