#include "analysis/kernels/pc_samples.h"

#include <algorithm>
#include <array>
#include <vector>

#include "shard/pc_sample_schema.h"

namespace purlin {
namespace {

// "WAITCNT: 7, ALU_DEPENDENCY: 2", the commonest first.
std::string ListReasons(const std::map<std::string, int64_t>& reasons) {
  std::vector<std::pair<std::string, int64_t>> sorted(reasons.begin(), reasons.end());
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const auto& reason) { return reason.second; });
  std::string text;
  for (const auto& [reason, count] : sorted)
    StrAppend(&text, text.empty() ? "" : ", ", reason, ": ", count);
  return text;
}

Cell TextOrNull(const std::string& text) { return text.empty() ? Cell() : Cell(text); }

}  // namespace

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
    const bool own_launches = std::ranges::count(rank.launches, i, &Launch::shard) > 0;
    std::set<int64_t> dispatches;
    for (const Launch& launch : rank.launches) {
      if ((!own_launches || launch.shard == i) && filter.Keeps(launch))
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

absl::Status PcSamples::AddTable(const std::set<std::string>* kernels, const Flags& flags,
                                 Report& report) const {
  ASSIGN_OR_RETURN(const int64_t shown, flags.Int("pc-sampling-rows", 10));
  std::vector<const std::pair<const Place, Counts>*> kept;
  Counts all;
  for (const auto& entry : counts_) {
    if (kernels != nullptr && !kernels->contains(entry.first.kernel)) continue;
    kept.push_back(&entry);
    all.Add(entry.second);
  }
  if (flags.Text("pc-sampling-sorting-type") != "offset") {
    std::ranges::stable_sort(kept, std::greater(),
                             [](const auto* entry) { return entry->second.samples; });
  }
  const bool host_trap = all.issued + all.stalled == 0;
  Table& table = report.AddTable("21.1", "PC Sampling",
                                 {{"source_line", Style::kName, all.source_line.empty()},
                                  {"instruction"},
                                  {"code_object_id", Style::kIdentifier, true},
                                  {"offset"},
                                  {"count"},
                                  {"Percent"},
                                  {"count_issued", Style::kPlain, true},
                                  {"count_stalled", Style::kPlain, host_trap},
                                  {"stall_reason", Style::kProse, host_trap},
                                  {"Kernel_Name", Style::kName}});
  for (const auto* entry : kept) {
    const auto& [place, counts] = *entry;
    const bool stochastic = counts.issued + counts.stalled > 0;
    table.rows.push_back(
        {TextOrNull(counts.source_line), TextOrNull(place.instruction), counts.code_object,
         place.offset == kNullInt ? Cell() : Cell(absl::StrFormat("0x%x", place.offset)),
         counts.samples,
         100.0 * static_cast<double>(counts.samples) / static_cast<double>(all.samples),
         stochastic ? Cell(counts.issued) : Cell(), stochastic ? Cell(counts.stalled) : Cell(),
         TextOrNull(ListReasons(counts.stall_reasons)), TextOrNull(place.kernel)});
  }
  table.shown_rows = shown == 0 ? kAllRows : shown;
  if (all.samples == 0) {
    table.note = "There are no samples of these launches.";
  } else if (host_trap) {
    table.note = StrCat(Counted(all.samples, "host-trap sample"), ".");
  } else {
    table.note = StrCat(
        Counted(all.samples, "stochastic sample"), ", of which ", all.stalled, " stalled",
        all.stall_reasons.empty() ? "" : StrCat(" (", ListReasons(all.stall_reasons), ")"), ".");
  }
  return absl::OkStatus();
}

}  // namespace purlin
