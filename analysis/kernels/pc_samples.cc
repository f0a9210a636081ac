#include "analysis/kernels/pc_samples.h"

#include <algorithm>
#include <array>
#include <vector>

#include "shard/pc_sample_schema.h"

namespace purlin {

void PcSamples::Counts::Add(const Counts& other) {
  if (code_object == kNullInt) code_object = other.code_object;
  if (source_line.empty()) source_line = other.source_line;
  samples += other.samples;
  issued += other.issued;
  stalled += other.stalled;
  for (const auto& [reason, count] : other.stall_reasons) stall_reasons[reason] += count;
}

absl::Status PcSamples::AddShard(const Shard& shard, const std::set<int64_t>* dispatches) {
  enum Field : uint8_t {
    kKernel,
    kOffset,
    kInstruction,
    kCodeObject,
    kSourceLine,
    kIssued,
    kStallReason,
    kDispatch
  };
  constexpr std::array kNames = {schema::kKernel,      schema::kOffset,     schema::kInstruction,
                                 schema::kCodeObject,  schema::kSourceLine, schema::kIssued,
                                 schema::kStallReason, schema::kDispatch};
  const ShardTable& table = *shard.FindTable(schema::kPcSamples);
  // Samples repeat, so texts are looked up only for the distinct ones.
  std::map<std::array<int64_t, kDispatch>, int64_t> distinct;
  std::array<std::vector<int64_t>, kNames.size()> columns;
  for (size_t group = 0; group < table.groups(); ++group) {
    for (size_t i = 0; i < kNames.size(); ++i) {
      columns[i].assign(table.group_rows(group), kNullInt);
      if (const auto column = table.FindColumn(kNames[i])) {
        RETURN_IF_ERROR(table.ReadGroup(group, *column, std::span(columns[i])));
      }
    }
    for (size_t row = 0; row < table.group_rows(group); ++row) {
      if (dispatches != nullptr && !dispatches->contains(columns[kDispatch][row])) continue;
      std::array<int64_t, kDispatch> sample{};
      for (size_t i = 0; i < sample.size(); ++i) sample[i] = columns[i][row];
      ++distinct[sample];
    }
  }
  for (const auto& [sample, count] : distinct) {
    Counts counts = {sample[kCodeObject], shard.Text(sample[kSourceLine]), count,
                     sample[kIssued] == 1 ? count : 0, sample[kIssued] == 0 ? count : 0};
    if (const std::string& reason = shard.Text(sample[kStallReason]); !reason.empty()) {
      counts.stall_reasons[reason] = count;
    }
    counts_[{shard.Text(sample[kKernel]), sample[kOffset], shard.Text(sample[kInstruction])}].Add(
        counts);
  }
  return absl::OkStatus();
}

absl::StatusOr<PcSamples> PcSamples::Of(const Rank& rank, const LaunchFilter& filter) {
  PcSamples samples;
  for (size_t i = 0; i < rank.shards.size(); ++i) {
    const Shard& shard = *rank.shards[i].shard;
    const ShardTable* table = shard.FindTable(schema::kPcSamples);
    if (table == nullptr || table->rows() == 0) continue;
    samples.sampled_ = true;
    if (filter.KeepsAll()) {
      RETURN_IF_ERROR(samples.AddShard(shard, nullptr));
      continue;
    }
    // The sampled run may be a rerun of the one in table 0.2, and then shares its IDs.
    const bool own_launches = std::ranges::count(rank.sites, i, &LaunchSite::shard) > 0;
    std::set<int64_t> dispatches;
    for (const Launch& launch : rank.launches) {
      if ((!own_launches || rank.SiteOf(launch).shard == i) && filter.Keeps(rank, launch))
        dispatches.insert(launch.id);
    }
    RETURN_IF_ERROR(samples.AddShard(shard, &dispatches));
  }
  return samples;
}

void PcSamples::Merge(const PcSamples& other) {
  sampled_ |= other.sampled_;
  for (const auto& [place, counts] : other.counts_) counts_[place].Add(counts);
}

PcSamples::Profile PcSamples::Select(const std::set<std::string>* kernels, Order order) const {
  Profile profile;
  for (const auto& [place, counts] : counts_) {
    if (kernels != nullptr && !kernels->contains(place.kernel)) continue;
    profile.instructions.emplace_back(place, counts);
    profile.total.Add(counts);
  }
  if (order == Order::kByCount) {
    std::ranges::stable_sort(profile.instructions, std::greater(),
                             [](const auto& entry) { return entry.second.samples; });
  }
  return profile;
}

}  // namespace purlin
