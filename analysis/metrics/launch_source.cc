#include "analysis/metrics/launch_source.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

#include "shard/rank_ranges.h"

namespace purlin {
namespace {

// In the order of kLaunchColumns, after the duration.
constexpr std::array kShapeFields = {&Shape::grid,    &Shape::workgroup, &Shape::lds,
                                     &Shape::scratch, &Shape::vgprs,     &Shape::accum_vgprs,
                                     &Shape::sgprs};
static_assert(kShapeFields.size() + 1 == kLaunchColumns.size());
constexpr int kFirstCounter = kLaunchColumns.size();

// Four row groups. With more, the cost of a piece beside that of its launches gets no smaller, and
// fewer pieces are there to share. Changing it changes the last digits of sums.
constexpr int64_t kMaxLaunchesInPiece = 4 * kRowsPerGroup;

bool HaveSameCounters(const Rank& a, const Rank& b) {
  if (a.counters.size() != b.counters.size()) return false;
  for (size_t i = 0; i < a.counters.size(); ++i) {
    if (a.counters[i] != b.counters[i]) return false;
  }
  return true;
}

}  // namespace

std::vector<ScanPiece> PiecesOfRanks(std::span<const PlacedRank> ranks) {
  std::vector<ScanPiece> pieces;
  int64_t launches = 0;
  for (const PlacedRank& rank : ranks) {
    ScanPiece* last = pieces.empty() ? nullptr : &pieces.back();
    launches += rank.launches;
    if (last != nullptr && last->job == rank.job && &last->ranks.back() + 1 == rank.shards &&
        RangeOfRank(last->ranks.back().rank) == RangeOfRank(rank.shards->rank) &&
        launches <= kMaxLaunchesInPiece) {
      last->ranks = {last->ranks.data(), last->ranks.size() + 1};
      continue;
    }
    const size_t job = last == nullptr ? 0 : last->job_index + (last->job == rank.job ? 0 : 1);
    pieces.push_back({rank.job, job, {rank.shards, 1}});
    launches = rank.launches;
  }
  return pieces;
}

std::vector<int32_t> LaunchNumbering::Of(const JobShards& job, const Rank& rank) const {
  std::vector<int32_t> of_launch(rank.launches.size(), kLeftOut);
  if (singled) {
    const auto of_rank = singled->find({job.name, rank.number});
    if (of_rank == singled->end()) return of_launch;
    for (const auto& [launch, number] : of_rank->second) {
      if (launch < of_launch.size()) of_launch[launch] = number;
    }
    return of_launch;
  }
  std::vector<int32_t> numbers(rank.shapes.size(), kLeftOut);
  for (size_t i = 0; i < rank.shapes.size(); ++i) {
    const auto kernel = shapes.find(rank.kernels[rank.shapes[i].kernel]);
    if (kernel == shapes.end()) continue;
    const auto shape = kernel->second.find(SizesOf(rank.shapes[i]));
    if (shape != kernel->second.end()) numbers[i] = shape->second;
  }
  for (size_t i = 0; i < of_launch.size(); ++i) {
    if (filter.Keeps(rank, rank.launches[i]))
      of_launch[i] = numbers[rank.SiteOf(rank.launches[i]).shape];
  }
  return of_launch;
}

PackedLaunches::PackedLaunches(const JobShards& job, JoinedRanks ranks,
                               const LaunchNumbering& numbering, ShapeNumbers numbers)
    : ranks_(ranks), weight_(job.weight), untimed_(numbering.untimed) {
  for (size_t index = 0; index < ranks.size(); ++index) {
    std::vector<int32_t> shapes = numbering.Of(job, ranks[index]);
    if (numbers == kShapesOfEachRank) {
      absl::flat_hash_map<int32_t, int32_t> own;
      for (int32_t& shape : shapes) {
        if (shape == kLeftOut) continue;
        const auto [entry, is_new] =
            own.try_emplace(shape, static_cast<int32_t>(rank_of_shape_.size()));
        if (is_new) rank_of_shape_.push_back(static_cast<int32_t>(index));
        shape = entry->second;
      }
    }
    AddRank(index, shapes);
  }
  MatchCounters();
}

void PackedLaunches::AddRank(size_t index, const std::vector<int32_t>& shapes) {
  const Rank& rank = ranks_[index];
  std::vector<std::vector<uint32_t>> batches = LaunchBatches(rank, [&](const Launch& launch) {
    return shapes[&launch - rank.launches.data()] != kLeftOut;
  });
  const bool whole = batches.size() == 1;
  for (std::vector<uint32_t>& launches : batches) {
    if (!whole || row_groups_.empty() || !row_groups_.back().whole_ranks ||
        row_groups_.back().shapes.size() + launches.size() > kRowsPerGroup) {
      row_groups_.push_back({.whole_ranks = whole});
    }
    RowGroup& group = row_groups_.back();
    for (const uint32_t launch : launches) group.shapes.push_back(shapes[launch]);
    CounterBlock counters(rank, launches);
    group.batches.push_back({index, std::move(launches), std::move(counters)});
  }
}

void PackedLaunches::MatchCounters() {
  const StringPool& first = ranks_.front().counters;
  std::vector<bool> as_first(ranks_.size(), true);
  for (size_t index = 1; index < ranks_.size(); ++index) {
    as_first[index] = HaveSameCounters(ranks_[index], ranks_.front());
    const StringPool& own = ranks_[index].counters;
    for (size_t i = 0; !as_first[index] && i < own.size(); ++i) {
      if (!first.Find(own[i])) further_counters_.Intern(own[i]);
    }
  }
  own_counters_.resize(ranks_.size());
  for (size_t index = 0; index < ranks_.size(); ++index) {
    if (as_first[index] && further_counters_.size() == 0) continue;
    const StringPool& own = ranks_[index].counters;
    for (size_t i = 0; i < first.size() + further_counters_.size(); ++i) {
      const std::string& name = i < first.size() ? first[i] : further_counters_[i - first.size()];
      std::optional<uint32_t> counter = own.Find(name);
      if (!counter) counter = own.Find(OtherSpelling(name));
      own_counters_[index].push_back(counter ? static_cast<int32_t>(*counter) : -1);
    }
  }
}

int PackedLaunches::Find(const std::string& name) const {
  const auto* const column = std::ranges::find(kLaunchColumns, name);
  if (column != kLaunchColumns.end()) return static_cast<int>(column - kLaunchColumns.begin());
  const StringPool& first = ranks_.front().counters;
  if (const auto counter = first.Find(name)) return kFirstCounter + static_cast<int>(*counter);
  const std::optional<uint32_t> further = further_counters_.Find(name);
  return further ? kFirstCounter + static_cast<int>(first.size() + *further) : -1;
}

absl::Status PackedLaunches::Read(int column, size_t row_group, std::span<double> values) const {
  for (const Batch& batch : row_groups_[row_group].batches) {
    RETURN_IF_ERROR(ReadBatch(column, batch, values.first(batch.launches.size())));
    values = values.subspan(batch.launches.size());
  }
  return absl::OkStatus();
}

absl::Status PackedLaunches::ReadBatch(int column, const Batch& batch,
                                       std::span<double> values) const {
  if (column >= kFirstCounter) {
    const std::vector<int32_t>& own = own_counters_[batch.rank];
    const int32_t counter = own.empty() ? column - kFirstCounter : own[column - kFirstCounter];
    if (counter >= 0) return batch.counters.Read(counter, values);
    std::ranges::fill(values, kNullDouble);
    return absl::OkStatus();
  }
  const Rank& rank = ranks_[batch.rank];
  std::ranges::transform(batch.launches, values.begin(), [&](uint32_t index) {
    const Launch& launch = rank.launches[index];
    if (column == 0)
      return rank.timing == Rank::Timing::kNone ? untimed_ : static_cast<double>(launch.duration);
    const int64_t value = rank.ShapeOf(launch).*kShapeFields[column - 1];
    return value == kNullInt ? kNullDouble : static_cast<double>(value);
  });
  return absl::OkStatus();
}

}  // namespace purlin
