#include "analysis/merge/run.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <span>
#include <utility>

#include "analysis/merge/overruns.h"
#include "base/cancellation.h"
#include "shard/compact_column.h"
#include "shard/shard_schema.h"
#include "shard/skip_kinds.h"
#include "shard/trace_schema.h"

namespace purlin {
namespace {

// Keeps a garbled timestamp out of the totals. By judgement, no kernel runs for 30 days.
constexpr int64_t kMaxLaunchNs = int64_t{30} * 24 * 3600 * 1'000'000'000;
// Some formats keep only microseconds.
constexpr int64_t kCoarsestClockNs = 1000;

enum Field {
  kKernel,
  kId,
  kStart,
  kEnd,
  kGpu,
  kGrid,
  kGroup,
  kLdsBytes,
  kScratch,
  kV,
  kAccumV,
  kS
};
constexpr std::array kFieldNames = {schema::kKernel,    schema::kDispatch,   schema::kStart,
                                    schema::kEnd,       schema::kGpu,        schema::kGrid,
                                    schema::kWorkgroup, schema::kLds,        schema::kScratch,
                                    schema::kVgprs,     schema::kAccumVgprs, schema::kSgprs};
using Fields = std::array<std::vector<int64_t>, kFieldNames.size()>;

absl::Status ReadFields(const ShardTable& table, size_t group, Fields& fields) {
  for (size_t i = 0; i < fields.size(); ++i) {
    fields[i].assign(table.group_rows(group), kNullInt);
    if (const std::optional<size_t> column = table.FindColumn(kFieldNames[i])) {
      RETURN_IF_ERROR(table.ReadGroup(group, *column, std::span(fields[i])));
    }
  }
  return absl::OkStatus();
}

int64_t DurationOf(int64_t start, int64_t end) {
  return start > 0 && end >= start && end - start <= kMaxLaunchNs ? end - start : kBadDuration;
}

int64_t WorkItems(int64_t workgroups, int64_t size) {
  int64_t items = 0;
  return workgroups < 0 || size < 0 || __builtin_mul_overflow(workgroups, size, &items) ? kNullInt
                                                                                        : items;
}

bool HasRoundedTimestamps(const Shard& shard) {
  return std::ranges::any_of(shard.info().skips(), [](const pb::Skip& skip) {
    return skip.kind() == skips::kRoundedTimestamps.name;
  });
}

void PutInOrderOfId(Run& run) {
  const auto order = run.has_ids ? &Launch::id : &Launch::start;
  if (!std::ranges::is_sorted(run.launches, {}, order)) {
    std::ranges::stable_sort(run.launches, {}, order);
  }
  if (run.has_ids) return;
  int64_t id = 0;
  for (Launch& launch : run.launches) launch.id = ++id;
}

// Whether each stream's kernels start and end in the order of their ids, as in nearly every trace.
bool RunsInOrder(const Run& run, const CompactColumn& queues, const CompactColumn& streams) {
  absl::flat_hash_map<std::array<int64_t, 3>, std::pair<int64_t, int64_t>> latest;
  for (const Launch& launch : run.launches) {
    UnwindIfCancelled();
    if (launch.duration == kBadDuration || streams[launch.row] == kNullInt) continue;
    auto& [start, end] = latest[{launch.gpu, queues[launch.row], streams[launch.row]}];
    if (launch.start < start || launch.start + launch.duration < end) return false;
    start = launch.start;
    end = launch.start + launch.duration;
  }
  return true;
}

absl::Status AddCopiesOnStreams(const ShardTable& table, std::vector<StreamWork>& work) {
  ASSIGN_OR_RETURN(const auto names, table.ReadIntegers(schema::kName));
  ASSIGN_OR_RETURN(const auto starts, table.ReadIntegers(schema::kStart));
  ASSIGN_OR_RETURN(const auto ends, table.ReadIntegers(schema::kEnd));
  ASSIGN_OR_RETURN(const auto gpus, table.ReadIntegers(schema::kGpu));
  ASSIGN_OR_RETURN(const auto streams, table.ReadIntegers(schema::kStream));
  ASSIGN_OR_RETURN(const auto bytes, table.ReadIntegers(schema::kBytes));
  for (uint32_t row = 0; row < table.rows(); ++row) {
    UnwindIfCancelled();
    if (streams[row] == kNullInt || DurationOf(starts[row], ends[row]) == kBadDuration) continue;
    work.push_back({.gpu = gpus[row],
                    .stream = streams[row],
                    .start = starts[row],
                    .end = ends[row],
                    .bytes = bytes[row],
                    .name = static_cast<uint32_t>(names[row]),
                    .index = row,
                    .is_kernel = false});
  }
  return absl::OkStatus();
}

}  // namespace

size_t ShapePool::Hash::operator()(const Shape& s) const {
  return absl::HashOf(s.kernel, s.grid, s.workgroup, s.lds, s.scratch, s.vgprs);
}

uint32_t ShapePool::Intern(const Shape& shape) {
  const auto [entry, added] = ids_.try_emplace(shape, shapes_.size());
  if (added) shapes_.push_back(shape);
  return entry->second;
}

absl::StatusOr<Run> Run::Load(const Shard& shard, uint32_t shard_index, ShapePool& shapes) {
  const ShardTable& table = *shard.FindTable(schema::kLaunches);
  const bool rounded = HasRoundedTimestamps(shard);
  struct Kernel {
    uint32_t id = 0;
    std::optional<uint32_t> latest_shape;  // which its next launch most likely has too
  };
  absl::flat_hash_map<int64_t, Kernel> kernel_of_text;
  Run run{.shard = shard_index, .has_ids = true};
  run.launches.reserve(table.rows());
  Fields f;
  for (size_t group = 0; group < table.groups(); ++group) {
    RETURN_IF_ERROR(ReadFields(table, group, f));
    for (size_t i = 0; i < table.group_rows(group); ++i) {
      UnwindIfCancelled();
      const auto [entry, is_new] = kernel_of_text.try_emplace(f[kKernel][i]);
      Kernel& kernel = entry->second;
      if (is_new) kernel.id = shapes.kernels.Intern(shard.Text(f[kKernel][i]));
      const int64_t grid =
          shard.info().grid_in_workgroups() ? WorkItems(f[kGrid][i], f[kGroup][i]) : f[kGrid][i];
      const Shape stated = {kernel.id,      grid,     f[kGroup][i],  f[kLdsBytes][i],
                            f[kScratch][i], f[kV][i], f[kAccumV][i], f[kS][i]};
      if (!kernel.latest_shape || shapes[*kernel.latest_shape] != stated) {
        kernel.latest_shape = shapes.Intern(stated);
      }
      const uint32_t shape = *kernel.latest_shape;
      const int64_t duration = rounded ? kBadDuration : DurationOf(f[kStart][i], f[kEnd][i]);
      run.launches.push_back({f[kId][i], f[kStart][i], duration, f[kGpu][i], shape, shard_index,
                              static_cast<uint32_t>(table.group_start(group) + i)});
      run.has_ids &= f[kId][i] != kNullInt;
      run.has_times |= !rounded && f[kStart][i] != kNullInt;
      if (duration == kBadDuration) continue;
      ++run.timed_launches;
      run.first_start = std::min(run.first_start, f[kStart][i]);
      run.last_start = std::max(run.last_start, f[kStart][i]);
    }
  }
  PutInOrderOfId(run);
  return run;
}

void Run::Append(const Run& other) {
  appended_shards.push_back(other.shard);
  launches.insert(launches.end(), other.launches.begin(), other.launches.end());
  has_ids = false;
  has_times |= other.has_times;
  timed_launches += other.timed_launches;
  first_start = std::min(first_start, other.first_start);
  last_start = std::max(last_start, other.last_start);
}

bool Repeats(const Run& run, const Run& other) {
  if (run.first_start <= other.last_start && other.first_start <= run.last_start) return false;
  std::set<uint32_t> shapes;
  for (const Launch& launch : other.launches) shapes.insert(launch.shape);
  return std::ranges::all_of(run.launches,
                             [&](const Launch& launch) { return shapes.contains(launch.shape); });
}

Overlap OverlapOf(const Run& run, const Run& fuller, const ShapePool& shapes, bool by_gpu) {
  const auto is_after = [](int64_t a, int64_t b) { return a - kCoarsestClockNs > b; };
  Overlap overlap;
  if (is_after(run.first_start, fuller.last_start) ||
      is_after(fuller.first_start, run.last_start)) {
    return overlap;
  }
  std::vector<const Launch*> by_start;
  for (const Launch& launch : fuller.launches) {
    if (launch.duration != kBadDuration) by_start.push_back(&launch);
  }
  std::ranges::sort(by_start, {}, &Launch::start);

  for (const Launch& launch : run.launches) {
    UnwindIfCancelled();
    if (launch.duration == kBadDuration) continue;
    bool identical = false;
    bool alike = false;
    auto near =
        std::ranges::lower_bound(by_start, launch.start - kCoarsestClockNs, {}, &Launch::start);
    // A bounded look, so that launches with one start cannot make this quadratic.
    const auto last = near + std::min<ptrdiff_t>(by_start.end() - near, 64);
    for (; near != last && !identical && !is_after((*near)->start, launch.start); ++near) {
      const Launch& other = **near;
      if (by_gpu && other.gpu != launch.gpu) continue;
      // One format may rename a kernel that another does not.
      identical = other.start == launch.start && other.duration == launch.duration;
      alike |= identical || (shapes[other.shape].kernel == shapes[launch.shape].kernel &&
                             std::abs(other.duration - launch.duration) <= 2 * kCoarsestClockNs);
    }
    overlap.alike += static_cast<int64_t>(alike);
    overlap.identical += static_cast<int64_t>(identical);
    overlap.beyond += static_cast<int64_t>(is_after(launch.start, fuller.last_start) ||
                                           is_after(fuller.first_start, launch.start));
  }
  return overlap;
}

absl::Status EndOverruns(const OpenShard& open, Run& run, Skips& skips) {
  const ShardTable& table = *open.shard->FindTable(schema::kLaunches);
  ASSIGN_OR_RETURN(const auto streams, CompactColumn::Read(table, schema::kStream));
  ASSIGN_OR_RETURN(const auto queues, CompactColumn::Read(table, schema::kQueue));
  const ShardTable* copies = open.shard->FindTable(schema::kCopies);
  if (copies == nullptr && RunsInOrder(run, queues, streams)) return absl::OkStatus();
  std::vector<StreamWork> work;
  work.reserve(run.launches.size() + (copies == nullptr ? 0 : copies->rows()));
  for (uint32_t i = 0; i < run.launches.size(); ++i) {
    const Launch& launch = run.launches[i];
    if (launch.duration == kBadDuration || streams[launch.row] == kNullInt) continue;
    work.push_back({.gpu = launch.gpu,
                    .stream = streams[launch.row],
                    .queue = queues[launch.row],
                    .start = launch.start,
                    .end = launch.start + launch.duration,
                    .name = launch.shape,
                    .index = i});
  }
  // Here copies are only evidence. They are ended where they are read, in Activity::Of.
  if (copies != nullptr) RETURN_IF_ERROR(AddCopiesOnStreams(*copies, work));
  const Overruns overruns = FindOverruns(std::move(work));
  for (const StreamWork& ended : overruns.ended) {
    if (!ended.is_kernel) continue;
    run.launches[ended.index].duration = ended.end - ended.start;
    CountSkip(skips, skips::kOverrun, {.file = open.path});
  }
  CountSkip(skips, skips::kCollapsedStreams, {.count = overruns.kept, .file = open.path});
  return absl::OkStatus();
}

}  // namespace purlin
