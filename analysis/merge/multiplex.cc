#include "analysis/merge/multiplex.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "shard/skip_kinds.h"
#include "shard/workload_schema.h"

namespace purlin {
namespace {

using Launches = std::vector<uint32_t>;
using Presence = std::vector<bool>;  // for each launch

struct Multiplexing {
  bool by_name = false;
  size_t sets = 0;  // 0 if the workload does not say
};

// A configuration speaks for the passes of its own epoch only.
std::optional<Multiplexing> MultiplexingOf(const Rank& rank, int64_t epoch) {
  for (const OpenShard& open : rank.shards) {
    const Properties& properties = open.shard->info().properties();
    const std::optional<std::string> policy = FindProperty(properties, schema::kMultiplexing);
    if (open.epoch != epoch || !policy) continue;
    const auto sets = ParseInt(FindProperty(properties, schema::kCounterSets).value_or(""));
    return Multiplexing{*policy == "kernel",
                        static_cast<size_t>(std::max<int64_t>(sets.value_or(0), 0))};
  }
  return std::nullopt;
}

// The launches of the pass that take turns with each other.
std::map<Shape, Launches> GroupsOf(const Rank& rank, const CounterPass& pass, bool by_name) {
  std::map<Shape, Launches> groups;
  for (uint32_t i = 0; i < rank.launches.size(); ++i) {
    if (pass.rows[i] == kNoRow) continue;
    const Shape& shape = rank.ShapeOf(rank.launches[i]);
    groups[by_name ? Shape{shape.kernel}
                   : Shape{shape.kernel, shape.grid, shape.workgroup, shape.lds}]
        .push_back(i);
  }
  return groups;
}

// Counters that the same launches carry are one class, and share one index.
struct CounterClasses {
  std::vector<Presence> presence;
  std::vector<uint32_t> class_of_column;
};

absl::StatusOr<CounterClasses> ClassesOf(const CounterPass& pass) {
  CounterClasses classes;
  std::map<Presence, uint32_t> numbers;
  for (size_t column = 0; column < pass.table->columns(); ++column) {
    ASSIGN_OR_RETURN(const std::vector<double> values,
                     pass.table->ReadNumbers(pass.table->column_name(column)));
    Presence presence(pass.rows.size());
    for (size_t i = 0; i < pass.rows.size(); ++i) {
      presence[i] = pass.rows[i] != kNoRow && !std::isnan(values[pass.rows[i]]);
    }
    const auto [entry, added] = numbers.try_emplace(presence, numbers.size());
    if (added) classes.presence.push_back(std::move(presence));
    classes.class_of_column.push_back(entry->second);
  }
  return classes;
}

// How many different sets go by before one comes again.
size_t RoundLength(const Launches& group, const std::vector<Presence>& classes) {
  std::set<std::vector<bool>> seen;
  for (const uint32_t launch : group) {
    std::vector<bool> set;
    set.reserve(classes.size());
    for (const Presence& presence : classes) set.push_back(presence[launch]);
    if (std::ranges::find(set, true) == set.end()) continue;
    if (!seen.insert(std::move(set)).second) break;
  }
  return seen.size();
}

void Borrow(const Launches& group, size_t round, const Presence& presence,
            const std::vector<int32_t>& own, std::vector<int32_t>& rows) {
  for (size_t i = group.size(); i-- > 0;) {
    if (presence[group[i]]) {
      rows[group[i]] = own[group[i]];
    } else if ((i + 1) % round != 0 && i + 1 < group.size()) {
      rows[group[i]] = rows[group[i + 1]];
    }
  }
  for (size_t i = 1; i < group.size(); ++i) {
    if (rows[group[i]] == kNoRow) rows[group[i]] = rows[group[i - 1]];
  }
}

absl::Status FillPass(Rank& rank, uint32_t index, const Multiplexing& multiplexing) {
  const CounterPass pass = rank.passes[index];  // a copy, since passes are added below
  ASSIGN_OR_RETURN(const CounterClasses classes, ClassesOf(pass));
  const std::map<Shape, Launches> groups = GroupsOf(rank, pass, multiplexing.by_name);
  std::vector<size_t> rounds;
  rounds.reserve(groups.size());
  for (const auto& [key, group] : groups) rounds.push_back(RoundLength(group, classes.presence));
  if (rounds.empty()) return absl::OkStatus();
  const size_t sets = multiplexing.sets > 0 ? multiplexing.sets : std::ranges::max(rounds);

  const auto first = static_cast<uint32_t>(rank.passes.size());
  rank.passes.resize(first + classes.presence.size(),
                     {pass.shard, pass.table, std::vector<int32_t>(pass.rows.size(), kNoRow)});
  size_t next_round = 0;
  for (const auto& [key, group] : groups) {
    const size_t round = rounds[next_round++];
    if (group.size() < sets) {
      CountSkip(rank.skips, skips::kTooFewToMultiplex,
                {.count = static_cast<int64_t>(group.size()),
                 .detail = rank.kernels[key.kernel],
                 .file = rank.shards[pass.shard].path});
    } else if (round > 0) {
      for (size_t i = 0; i < classes.presence.size(); ++i) {
        Borrow(group, round, classes.presence[i], pass.rows, rank.passes[first + i].rows);
      }
    }
  }
  for (std::vector<CounterColumn>& columns : rank.counter_columns) {
    for (CounterColumn& column : columns) {
      if (column.pass == index) column.pass = first + classes.class_of_column[column.column];
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FillMultiplexedCounters(Rank& rank) {
  const size_t passes = rank.passes.size();
  for (uint32_t pass = 0; pass < passes; ++pass) {
    const int64_t epoch = rank.shards[rank.passes[pass].shard].epoch;
    if (const std::optional<Multiplexing> multiplexing = MultiplexingOf(rank, epoch)) {
      RETURN_IF_ERROR(FillPass(rank, pass, *multiplexing));
    }
  }
  return absl::OkStatus();
}

}  // namespace purlin
