#include "ingest/copies.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <set>
#include <tuple>

#include "base/parallel.h"
#include "ingest/formats/pytorch.h"
#include "ingest/paths.h"
#include "shard/shard.h"
#include "shard/shard_schema.h"
#include "shard/trace_schema.h"

namespace purlin {
namespace {

using Interval = std::pair<int64_t, int64_t>;

// Launches sampled from each trace: one for each bit of the mask that says which of them another
// trace holds.
constexpr size_t kSamples = 64;
// The share of the samples that must match for a copy in a lossy format, which moves some
// timestamps. Separate runs match in almost none, so the exact value, a judgement, matters little.
constexpr double kMinSharedFraction = 0.9;

absl::StatusOr<std::vector<Interval>> ReadIntervals(const ReadShard& read) {
  ASSIGN_OR_RETURN(const auto shard, Shard::Open(read.bytes));
  const ShardTable& launches = *shard->FindTable(schema::kLaunches);
  ASSIGN_OR_RETURN(const std::vector<int64_t> starts, launches.ReadIntegers(schema::kStart));
  ASSIGN_OR_RETURN(const std::vector<int64_t> ends, launches.ReadIntegers(schema::kEnd));
  std::vector<Interval> intervals;
  for (size_t i = 0; i < starts.size(); ++i) {
    if (starts[i] > 0 && ends[i] >= starts[i]) intervals.emplace_back(starts[i], ends[i]);
  }
  return intervals;
}

template <typename T>
bool Differ(const std::optional<T>& a, const std::optional<T>& b) {
  return a && b && a != b;
}

// Whether nothing but their launches could tell that the two are different processes.
bool MayRepeat(const ReadShard& copy, const ReadShard& source) {
  const bool other_gpus = copy.gpus != 0 && source.gpus != 0 && (copy.gpus & source.gpus) == 0;
  const bool other_host = !copy.host.empty() && !source.host.empty() && copy.host != source.host;
  if (Differ(copy.parallel_ranks, source.parallel_ranks) ||
      (other_gpus && copy.format == kPytorchTrace.name && copy.format == source.format)) {
    return false;
  }
  if (copy.mixes_ranks && !source.mixes_ranks) return copy.location != source.location;
  if (copy.merged || source.merged) {
    // A merged file may lie anywhere, and its merger may have numbered the ranks anew.
    if (!copy.merged || copy.location == source.location || other_host) return false;
    return copy.process_id && source.process_id ? copy.process_id == source.process_id
                                                : !Differ(copy.rank, source.StatedRank());
  }
  if (copy.location == source.location || Differ(copy.StatedRank(), source.StatedRank()) ||
      Differ(RankInPath(copy.path), RankInPath(source.path)) ||
      Differ(copy.process_id, source.process_id) ||
      Differ(NumberNamed(copy.prefix), NumberNamed(source.prefix)) || other_host) {
    return false;
  }
  if (copy.format != source.format) {
    return IsWithin(source.folder, copy.folder) || IsWithin(copy.folder, source.folder);
  }
  if (copy.StatedRank()) return source.StatedRank().has_value();
  return !NumberNamed(copy.prefix) && IsWithin(source.folder, copy.folder);
}

struct Trace {
  size_t shard;
  std::vector<Interval> samples;
  // Other traces that it may repeat, each with a bit for every sample that it holds.
  std::vector<std::pair<size_t, uint64_t>> sources;
  // Likewise, longer traces that may repeat it.
  std::vector<std::pair<size_t, uint64_t>> fuller;
};

// Samples keep the work linear in the number of launches, however many traces there are.
absl::Status FindSources(const std::vector<ReadShard>& shards, std::vector<Trace>& traces) {
  RETURN_IF_ERROR(ParallelFor(traces.size(), [&](size_t t) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<Interval> all, ReadIntervals(shards[traces[t].shard]));
    const size_t count = std::min(kSamples, all.size());
    for (size_t i = 0; i < count; ++i) {
      traces[t].samples.push_back(all[i * (all.size() - 1) / std::max<size_t>(count - 1, 1)]);
    }
    return absl::OkStatus();
  }));
  absl::flat_hash_map<Interval, std::vector<std::pair<size_t, uint64_t>>> owners;
  for (size_t t = 0; t < traces.size(); ++t) {
    for (size_t i = 0; i < traces[t].samples.size(); ++i) {
      auto& list = owners[traces[t].samples[i]];
      if (list.empty() || list.back().first != t) list.emplace_back(t, 0);
      list.back().second |= uint64_t{1} << i;
    }
  }
  const auto find_held = [&](size_t t) -> absl::StatusOr<std::vector<uint64_t>> {
    ASSIGN_OR_RETURN(const std::vector<Interval> all, ReadIntervals(shards[traces[t].shard]));
    std::vector<uint64_t> held(traces.size());
    for (const Interval& interval : all) {
      const auto found = owners.find(interval);
      if (found == owners.end()) continue;
      for (const auto& [owner, bits] : found->second) held[owner] |= bits;
    }
    return held;
  };
  return ParallelMap<std::vector<uint64_t>>(
      traces.size(), find_held, [&](size_t t, const std::vector<uint64_t>& held) {
        for (size_t owner = 0; owner < held.size(); ++owner) {
          if (held[owner] == 0) continue;
          const ReadShard& sampled = shards[traces[owner].shard];
          const ReadShard& holder = shards[traces[t].shard];
          if (MayRepeat(sampled, holder)) {
            traces[owner].sources.emplace_back(traces[t].shard, held[owner]);
          }
          if (holder.launches > sampled.launches && MayRepeat(holder, sampled)) {
            traces[owner].fuller.emplace_back(traces[t].shard, held[owner]);
          }
        }
        return absl::OkStatus();
      });
}

// The host calls and ranges written beside a trace go with it, if its source has its own.
void DropCompanions(const std::vector<ReadShard>& shards, const ReadShard& copy,
                    std::vector<bool>& dropped) {
  for (size_t i = 0; i < shards.size(); ++i) {
    const ReadShard& shard = shards[i];
    if (shard.role == pb::ShardInfo::CONTEXT && shard.has_host_activity &&
        shard.folder == copy.folder && shard.prefix == copy.prefix) {
      dropped[i] = true;
    }
  }
}

// So that a merged file's process keeps the rank, the GPU and the passes of its source.
void TakePlace(ReadShard& fuller, const ReadShard& source) {
  if (!fuller.rank) fuller.rank = source.StatedRank();
  if (!fuller.application.empty() || !NumberNamed(source.prefix)) return;
  fuller.folder = source.folder;
  fuller.prefix = source.prefix;
  fuller.part = source.part;
}

// A source that lacks launches gives way to the merged file or copy that has them.
void MarkPartialSources(const std::vector<Trace>& traces, std::vector<ReadShard>& shards,
                        std::vector<bool>& dropped) {
  std::map<size_t, std::vector<size_t>> replaced;
  for (const Trace& trace : traces) {
    for (const auto& [fuller, bits] : trace.fuller) {
      if (dropped[trace.shard] || dropped[fuller] ||
          std::popcount(bits) < kMinSharedFraction * trace.samples.size()) {
        continue;
      }
      dropped[trace.shard] = true;
      replaced[fuller].push_back(trace.shard);
    }
  }
  for (const auto& [fuller, sources] : replaced) {
    if (sources.size() == 1) TakePlace(shards[fuller], shards[sources.front()]);
  }
}

// A merger may move all times of a trace, to align the hosts' clocks. Its length stays, to within
// the rounding of microseconds. SGLang's moves none, so there it would be another window.
bool IsShiftedCopy(const ReadShard& copy, const ReadShard& source) {
  constexpr int64_t kRoundingNs = 1000;
  return !copy.parallel_ranks && copy.launches == source.launches && MayRepeat(copy, source) &&
         std::abs((copy.last_end - copy.first_start) - (source.last_end - source.first_start)) <=
             kRoundingNs;
}

// A process of a merged file gives way to its own files. Each of those stands in for one process of
// the file, since ranks may be identical.
void MarkMergedProcesses(const std::vector<Trace>& traces, const std::vector<ReadShard>& shards,
                         std::vector<bool>& dropped) {
  std::set<std::pair<std::string_view, size_t>> used;  // a merged file, and a source
  for (const Trace& trace : traces) {
    const ReadShard& copy = shards[trace.shard];
    if (!copy.merged && !copy.mixes_ranks) continue;
    const auto is_free = [&](size_t s) {
      return !dropped[s] && !used.contains({copy.location, s});
    };
    uint64_t held = 0;
    int64_t launches = 0;
    std::vector<size_t> sources;
    for (const auto& [source, bits] : trace.sources) {
      if (!is_free(source)) continue;
      held |= bits;
      launches += shards[source].launches;
      sources.push_back(source);
      dropped[trace.shard] = launches >= copy.launches &&
                             std::popcount(held) >= kMinSharedFraction * trace.samples.size();
      if (dropped[trace.shard]) break;
    }
    if (!dropped[trace.shard]) sources.clear();
    for (const Trace& other : traces) {
      const ReadShard& source = shards[other.shard];
      if (dropped[trace.shard] || source.merged || !IsShiftedCopy(copy, source) ||
          !is_free(other.shard))
        continue;
      dropped[trace.shard] = true;
      sources.push_back(other.shard);
    }
    for (const size_t source : sources) used.emplace(copy.location, source);
  }
}

absl::Status MarkRepeatedTraces(std::vector<ReadShard>& shards, std::vector<bool>& dropped) {
  std::vector<Trace> traces;
  for (size_t i = 0; i < shards.size(); ++i) {
    const ReadShard& shard = shards[i];
    if (shard.role == pb::ShardInfo::LAUNCHES && shard.first_start > 0 && !shard.in_workload) {
      traces.push_back({.shard = i});
    }
  }
  if (traces.size() < 2) return absl::OkStatus();
  RETURN_IF_ERROR(FindSources(shards, traces));
  MarkMergedProcesses(traces, shards, dropped);
  // Of two that repeat each other, the first in this order goes.
  std::ranges::sort(traces, {}, [&](const Trace& trace) {
    const ReadShard& shard = shards[trace.shard];
    return std::tuple(shard.precedence, RankInPath(shard.path).has_value(), -shard.launches,
                      std::ranges::count(shard.path, '/'), -std::ssize(shard.path), ~trace.shard);
  });
  for (const double share : {1.0, kMinSharedFraction}) {
    for (const Trace& trace : traces) {
      const ReadShard& copy = shards[trace.shard];
      if (copy.merged) continue;
      uint64_t held = 0;
      int64_t launches = 0;
      bool has_host_activity = false;
      for (const auto& [source, bits] : trace.sources) {
        if (dropped[source] || (share < 1 && shards[source].precedence < copy.precedence)) continue;
        held |= bits;
        launches += shards[source].launches;
        has_host_activity |= shards[source].has_host_activity;
      }
      // A few more launches do not make up for wrong times.
      const double needed = copy.precedence <= schema::kLossyCopy ? share : 1;
      if (std::popcount(held) < share * trace.samples.size() || launches < needed * copy.launches) {
        continue;
      }
      dropped[trace.shard] = true;
      if (has_host_activity) DropCompanions(shards, copy, dropped);
    }
  }
  MarkPartialSources(traces, shards, dropped);
  return absl::OkStatus();
}

absl::StatusOr<std::set<std::string>> CountersOf(const ReadShard& read) {
  ASSIGN_OR_RETURN(const auto shard, Shard::Open(read.bytes));
  const ShardTable& counters = *shard->FindTable(schema::kCounters);
  std::set<std::string> names;
  for (size_t i = 0; i < counters.columns(); ++i) names.insert(counters.column_name(i));
  return names;
}

// A merged counters.csv has no timestamps, so it is known by its counters.
absl::Status MarkMergedCounters(const std::vector<ReadShard>& shards, std::vector<bool>& dropped) {
  std::vector<std::pair<const ReadShard*, std::optional<int>>> passes;
  for (const ReadShard& shard : shards) {
    if (shard.counter_set != 0 && shard.precedence >= schema::kPrimary) {
      passes.emplace_back(&shard, shard.StatedRank());
    }
  }
  for (size_t i = 0; i < shards.size(); ++i) {
    const ReadShard& merged = shards[i];
    if (merged.counter_set == 0 || merged.precedence != schema::kSecondary || merged.in_workload) {
      continue;
    }
    ASSIGN_OR_RETURN(std::set<std::string> own, CountersOf(merged));
    const std::optional<int> rank = merged.StatedRank();
    std::set<uint64_t> sets_seen;
    for (const auto& [pass, pass_rank] : passes) {
      if (Differ(rank, pass_rank) || !IsWithin(pass->folder, merged.folder) ||
          !sets_seen.insert(pass->counter_set).second) {
        continue;
      }
      ASSIGN_OR_RETURN(const std::set<std::string> names, CountersOf(*pass));
      for (const std::string& name : names) own.erase(name);
    }
    if (own.empty()) dropped[i] = true;
  }
  return absl::OkStatus();
}

// The calls, ranges and copies of a shard, in order.
absl::StatusOr<std::vector<Interval>> ReadHostIntervals(const ReadShard& read) {
  ASSIGN_OR_RETURN(const auto shard, Shard::Open(read.bytes));
  std::vector<Interval> intervals;
  for (const std::string_view name : {schema::kSpans, schema::kCopies}) {
    const ShardTable* table = shard->FindTable(name);
    if (table == nullptr) continue;
    ASSIGN_OR_RETURN(const std::vector<int64_t> starts, table->ReadIntegers(schema::kStart));
    ASSIGN_OR_RETURN(const std::vector<int64_t> ends, table->ReadIntegers(schema::kEnd));
    for (size_t i = 0; i < starts.size(); ++i) intervals.emplace_back(starts[i], ends[i]);
  }
  std::ranges::sort(intervals);
  return intervals;
}

// "1_hip_api_trace - Copy.csv" or "1_hip_api_trace (1).csv" would count each call again. Such a
// file has no launches to be known by. It goes if its name begins as another's, which has all it
// holds.
absl::Status MarkCopiedActivity(const std::vector<ReadShard>& shards, std::vector<bool>& dropped) {
  std::multimap<std::string_view, size_t> by_stem;
  for (size_t i = 0; i < shards.size(); ++i) {
    const std::string_view location = shards[i].location;
    if (shards[i].role != pb::ShardInfo::CONTEXT || !shards[i].has_host_activity) continue;
    const size_t extension = location.rfind(".csv");
    if (extension != std::string_view::npos) by_stem.emplace(location.substr(0, extension), i);
  }
  for (auto entry = by_stem.begin(); entry != by_stem.end(); ++entry) {
    const ReadShard& source = shards[entry->second];
    if (dropped[entry->second]) continue;
    for (auto later = std::next(entry);
         later != by_stem.end() && later->first.starts_with(entry->first); ++later) {
      const ReadShard& copy = shards[later->second];
      // Rank 10 is no copy of rank 1.
      const std::string_view added = later->first.substr(entry->first.size());
      if (copy.location == source.location || copy.folder != source.folder ||
          copy.format != source.format || copy.part != source.part ||
          NumberNamed(added.substr(0, 1))) {
        continue;
      }
      ASSIGN_OR_RETURN(const std::vector<Interval> all, ReadHostIntervals(source));
      ASSIGN_OR_RETURN(const std::vector<Interval> copied, ReadHostIntervals(copy));
      if (std::ranges::includes(all, copied)) dropped[later->second] = true;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> DropCopies(std::vector<ReadShard>& shards) {
  std::vector<bool> dropped(shards.size());
  RETURN_IF_ERROR(MarkRepeatedTraces(shards, dropped));
  RETURN_IF_ERROR(MarkMergedCounters(shards, dropped));
  RETURN_IF_ERROR(MarkCopiedActivity(shards, dropped));
  std::vector<std::string> paths;
  std::vector<ReadShard> kept;
  for (size_t i = 0; i < shards.size(); ++i) {
    if (dropped[i]) {
      paths.push_back(shards[i].path);
    } else {
      kept.push_back(std::move(shards[i]));
    }
  }
  shards = std::move(kept);
  return paths;
}

}  // namespace purlin
