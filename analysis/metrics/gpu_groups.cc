#include "analysis/metrics/gpu_groups.h"

#include <algorithm>
#include <tuple>

#include "analysis/merge/untimed_ranks.h"
#include "shard/counter_instances.h"
#include "shard/workload_schema.h"

namespace purlin {
namespace {

// Each push of counters brings its own configuration, and one without any may hold any block.
std::optional<std::set<std::string>> RecordedBlocksOf(const Rank& rank) {
  std::map<int64_t, std::string> filters;
  for (const CounterPass& pass : rank.passes) filters[rank.shards[pass.shard].epoch];
  for (const OpenShard& open : rank.shards) {
    const auto filter = FindProperty(open.shard->info().properties(), schema::kFilterBlocks);
    if (filter) StrAppend(&filters[open.epoch], ",", *filter);
  }
  std::set<std::string> blocks;
  for (const auto& [epoch, filter] : filters) {
    if (filter.empty()) return std::nullopt;
    for (const std::string_view block : Split(filter, ',')) {
      if (!Trim(block).empty()) blocks.emplace(Trim(block.substr(0, block.find('.'))));
    }
  }
  return blocks;
}

// The first rank's figures stand for all, so the user must hear of a rank that has others.
void CompareFigures(GpuGroup& group, const GpuProfile& other) {
  for (const char* name :
       {"max_sclk", "max_mclk", "num_xcd", "total_l2_chan", "num_memory_channels"}) {
    const auto ours = group.gpu.figures.find(name);
    const auto theirs = other.figures.find(name);
    if (ours == group.gpu.figures.end() || theirs == other.figures.end() ||
        ours->second == theirs->second)
      continue;
    std::vector<std::string>& warnings = group.gpu.warnings;
    const std::string warning = absl::StrFormat(
        "some ranks have a %s of %g; the first rank's %g is used for all. --rank analyses one with "
        "its own",
        name, theirs->second, ours->second);
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
}

void AbsorbFacts(GpuGroup& group, GpuFacts& other) {
  if (!other.gpu.arch.empty()) {
    CompareFigures(group, other.gpu);
    if (!group.gpu.peaks_note.empty() && other.gpu.peaks_note.empty()) {
      group.gpu.peaks = other.gpu.peaks;
      group.gpu.peaks_note.clear();
    }
  }
  for (auto& [kernel, sizes] : other.shapes) group.shapes[kernel].merge(sizes);
  if (group.profiled_blocks && other.profiled_blocks) {
    group.profiled_blocks->merge(*other.profiled_blocks);
  } else {
    group.profiled_blocks.reset();
  }
  group.has_instances |= other.has_instances;
  group.timed |= other.timed;
  group.timing_lost |= other.timing_lost;
}

void Absorb(GpuGroup& group, GpuGroup other) {
  AbsorbFacts(group, other);
  group.ranks.insert(group.ranks.end(), other.ranks.begin(), other.ranks.end());
  group.counters.Merge(std::move(other.counters));
}

void Gather(std::optional<GpuGroup>& group, GpuGroup other) {
  if (group) {
    Absorb(*group, std::move(other));
  } else {
    group = std::move(other);
  }
}

}  // namespace

absl::StatusOr<GpuFacts> GpuFacts::Of(const Rank& rank, const LaunchFilter& filter,
                                      std::string_view arch, const SystemFields& corrections) {
  GpuFacts facts;
  ASSIGN_OR_RETURN(facts.gpu, ProfileGpu(rank, arch, corrections));
  std::vector<bool> used(rank.shapes.size());
  for (const Launch& launch : rank.launches) {
    if (!used[rank.SiteOf(launch).shape] && filter.Keeps(rank, launch)) {
      used[rank.SiteOf(launch).shape] = true;
      facts.shapes[rank.KernelOf(launch)].insert(SizesOf(rank.ShapeOf(launch)));
    }
  }
  facts.profiled_blocks = RecordedBlocksOf(rank);
  facts.has_instances = std::ranges::any_of(rank.passes, [&](const CounterPass& pass) {
    return rank.shards[pass.shard].shard->FindTable(schema::kInstanceValues) != nullptr;
  });
  facts.timed = rank.timing != Rank::Timing::kNone;
  facts.timing_lost = LostItsTiming(rank);
  return facts;
}

void GpuGroups::Add(const PlacedRank& rank, GpuFacts facts,
                    const std::vector<std::string>& counters) {
  if (rank.job != job_) EndJob();
  job_ = rank.job;
  GpuGroup* group = nullptr;
  if (facts.gpu.arch.empty()) {
    group = unknown_of_job_ ? &*unknown_of_job_ : &unknown_of_job_.emplace();
  } else {
    const size_t index =
        std::ranges::find(groups_, facts.gpu.ModelKey(),
                          [](const GpuGroup& known) { return known.gpu.ModelKey(); }) -
        groups_.begin();
    groups_of_job_.insert(index);
    group = index < groups_.size() ? &groups_[index] : &groups_.emplace_back();
  }
  if (group->ranks.empty()) {
    static_cast<GpuFacts&>(*group) = std::move(facts);
  } else {
    AbsorbFacts(*group, facts);
  }
  group->ranks.push_back(rank);
  group->counters.Add(counters);
}

void GpuGroups::EndJob() {
  if (std::optional<GpuGroup> unknown = std::exchange(unknown_of_job_, std::nullopt)) {
    if (groups_of_job_.size() == 1) {
      Absorb(groups_[*groups_of_job_.begin()], *std::move(unknown));
    } else {
      Gather(unknown_, *std::move(unknown));
    }
  }
  groups_of_job_.clear();
}

std::vector<GpuGroup> GpuGroups::Finish(const Workload& workload) && {
  EndJob();
  if (unknown_) groups_.push_back(*std::move(unknown_));
  for (GpuGroup& group : groups_) {
    group.progress = workload.progress;
    std::ranges::sort(group.ranks, {}, [](const PlacedRank& rank) {
      return std::tuple(rank.job, rank.shards->rank);
    });
  }
  return std::move(groups_);
}

}  // namespace purlin
