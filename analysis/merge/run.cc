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
#include "shard/group_columns.h"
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

// Gives the rows of a run's launches their sites.
class SiteFinder {
 public:
  SiteFinder(const Shard& shard, Run& run, ShapePool& shapes)
      : shard_(shard), run_(run), shapes_(shapes), latest_(shard.texts() + 1, kNoSite) {}

  uint32_t Of(const Fields& f, size_t row) {
    Stated stated;
    for (size_t i = 0; i < stated.size(); ++i) stated[i] = f[kGpu + i][row];
    // Any unknown id stands for the empty name.
    const size_t text = std::min(static_cast<size_t>(f[kKernel][row]), shard_.texts());
    uint32_t& site = latest_[text];
    if (site != kNoSite && stated_[site] == stated) return site;
    const auto [entry, is_new] = known_.try_emplace({text, stated}, run_.sites.size());
    if (is_new) AddSite(shard_.Text(f[kKernel][row]), stated);
    return site = entry->second;
  }

 private:
  using Stated = std::array<int64_t, kFieldNames.size() - kGpu>;
  static constexpr uint32_t kNoSite = UINT32_MAX;

  void AddSite(std::string_view kernel, const Stated& stated) {
    const auto [gpu, grid, group, lds, scratch, vgprs, accum_vgprs, sgprs] = stated;
    const int64_t items = shard_.info().grid_in_workgroups() ? WorkItems(grid, group) : grid;
    const Shape shape = {
        shapes_.kernels.Intern(kernel), items, group, lds, scratch, vgprs, accum_vgprs, sgprs};
    run_.sites.push_back({gpu, shapes_.Intern(shape), run_.shard});
    stated_.push_back(stated);
  }

  const Shard& shard_;
  Run& run_;
  ShapePool& shapes_;
  std::vector<uint32_t> latest_;  // by a kernel's text: the site that it most likely has again
  std::vector<Stated> stated_;    // by site
  absl::flat_hash_map<std::pair<size_t, Stated>, uint32_t> known_;
};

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
  auto lane = latest.end();
  for (const Launch& launch : run.launches) {
    UnwindIfCancelled();
    if (launch.duration == kBadDuration || streams[launch.row] == kNullInt) continue;
    const std::array key = {run.SiteOf(launch).gpu, queues[launch.row], streams[launch.row]};
    if (lane == latest.end() || lane->first != key) lane = latest.try_emplace(key).first;
    auto& [start, end] = lane->second;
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

absl::StatusOr<Run> Run::Load(const Shard& shard, ShapePool& shapes) {
  const ShardTable& table = *shard.FindTable(schema::kLaunches);
  const bool rounded = HasRoundedTimestamps(shard);
  Run run{.has_ids = true};
  SiteFinder sites(shard, run, shapes);
  run.launches.reserve(table.rows());
  Fields f;
  for (size_t group = 0; group < table.groups(); ++group) {
    RETURN_IF_ERROR(CheckCancelled());
    RETURN_IF_ERROR(ReadColumnsOfGroup(table, group, kFieldNames, f));
    for (size_t i = 0, rows = table.group_rows(group); i < rows; ++i) {
      const int64_t duration = rounded ? kBadDuration : DurationOf(f[kStart][i], f[kEnd][i]);
      run.launches.push_back({f[kId][i], f[kStart][i], duration, sites.Of(f, i),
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

void Run::AddLaunches(const Run& other, const std::vector<bool>& left_out) {
  std::vector<std::optional<uint32_t>> own_sites(other.sites.size());
  for (size_t i = 0; i < other.launches.size(); ++i) {
    if (!left_out.empty() && left_out[i]) continue;
    Launch launch = other.launches[i];
    std::optional<uint32_t>& site = own_sites[launch.site];
    if (!site) {
      site = sites.size();
      sites.push_back(other.SiteOf(launch));
    }
    launch.site = *site;
    launches.push_back(launch);
  }
}

void Run::Append(const Run& other) {
  appended_shards.push_back(other.shard);
  AddLaunches(other);
  has_ids = false;
  has_times |= other.has_times;
  timed_launches += other.timed_launches;
  first_start = std::min(first_start, other.first_start);
  last_start = std::max(last_start, other.last_start);
}

bool Repeats(const Run& run, const Run& other) {
  if (run.first_start <= other.last_start && other.first_start <= run.last_start) return false;
  std::set<uint32_t> shapes;
  for (const LaunchSite& site : other.sites) shapes.insert(site.shape);
  return std::ranges::all_of(run.sites,
                             [&](const LaunchSite& site) { return shapes.contains(site.shape); });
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
      const LaunchSite& ours = run.SiteOf(launch);
      const LaunchSite& theirs = fuller.SiteOf(other);
      if (by_gpu && theirs.gpu != ours.gpu) continue;
      // One format may rename a kernel that another does not.
      identical = other.start == launch.start && other.duration == launch.duration;
      alike |= identical || (shapes[theirs.shape].kernel == shapes[ours.shape].kernel &&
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
    work.push_back({.gpu = run.SiteOf(launch).gpu,
                    .stream = streams[launch.row],
                    .queue = queues[launch.row],
                    .start = launch.start,
                    .end = launch.start + launch.duration,
                    .name = run.SiteOf(launch).shape,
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
