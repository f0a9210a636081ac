// The table of counters. With a row for each launch and counter, it is read a few counters at a
// time.

#include <numeric>

#include "analysis/merge/counter_block.h"
#include "analysis/sql/source_tables.h"

namespace purlin {
namespace {

// Of one block, unless a single counter has more: tens of megabytes.
constexpr size_t kCounterRowsAtOnce = 1 << 19;

struct CounterRows : RankRows {
  using RankRows::RankRows;

  struct Reading {
    uint32_t launch;
    SqlText counter;
    double value;
  };
  std::vector<Reading> readings;
};

// From the rank's counter `first` on.
absl::StatusOr<SqlBlock> ReadCounterRows(const SqlColumns<CounterRows>& columns,
                                         const JobShards& job,
                                         const std::shared_ptr<const Rank>& rank,
                                         const SqlRequest& request, uint32_t first) {
  CounterRows rows(job, rank, {});
  std::vector<int64_t> numbers;
  const std::vector<std::vector<uint32_t>> batches = LaunchBatches(*rank);
  std::vector<CounterBlock> readers;
  readers.reserve(batches.size());
  for (const std::vector<uint32_t>& batch : batches) readers.emplace_back(*rank, batch);
  std::vector<double> values;
  uint32_t counter = first;
  for (; counter < rank->counters.size() && numbers.size() < kCounterRowsAtOnce; ++counter) {
    if (!request.wants(rank->counters[counter])) continue;
    const SqlText name = rows.Verbatim(rank->counters[counter]);
    for (size_t batch = 0; batch < batches.size(); ++batch) {
      values.resize(batches[batch].size());
      RETURN_IF_ERROR(readers[batch].Read(counter, values));
      for (size_t i = 0; i < values.size(); ++i) {
        if (std::isnan(values[i])) continue;
        rows.readings.push_back({batches[batch][i], name, values[i]});
        numbers.push_back(counter * std::ssize(rank->launches) + batches[batch][i]);
      }
    }
  }
  rows.rows = numbers.size();
  SqlBlock block = columns.Fill(rows, request);
  block.numbers = std::move(numbers);
  if (counter < rank->counters.size()) {
    block.next = [&columns, &job, rank, request, counter] {
      return ReadCounterRows(columns, job, rank, request, counter);
    };
  }
  return block;
}

}  // namespace

void AddCounterTable(SourceTables& source, std::vector<SqlTable>& tables) {
  using Rows = CounterRows;
  auto columns = SourceTables::KeyColumns<Rows>();
  columns.Add("launch_id", "Its row in launches",
              [](Rows& r, size_t row) { return r.readings[row].launch; });
  columns
      .Add("kernel", "The kernel's full name",
           [](Rows& r, size_t row) { return r.KernelOf(r.readings[row].launch); })
      .Grouping();
  columns
      .Add("counter", "The counter, such as SQ_WAVES",
           [](Rows& r, size_t row) { return r.readings[row].counter; })
      .Skipping();
  columns.Add("value", "Its value, added over its instances",
              [](Rows& r, size_t row) { return r.readings[row].value; });
  tables.push_back(source.OfRanks(
      {.name = "counters",
       .meaning = "A row for each hardware counter that each launch has",
       .columns = columns.heads(),
       .rows_of_part = 1e7},
      [columns](const JobShards& job, const std::shared_ptr<const Rank>& rank,
                const SqlRequest& request,
                RankDoubts&) { return ReadCounterRows(columns, job, rank, request, 0); }));
}

}  // namespace purlin
