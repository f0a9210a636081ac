// The tables of a source, each with a part for every rank. A rank is read when a statement reaches
// it, and what was wrong with its files is noted then.
//
//   SourceTables source(workload, {});
//   const auto result = RunSql(statement, source.Tables(), limits);
//   source.Finish().Warnings();
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/merge/scan.h"
#include "analysis/sql/rank_rows.h"

namespace purlin {

class SourceTables {
 public:
  // `workload` must outlive it. `step_ranges` are as RankSteps::Of takes them.
  SourceTables(const Workload& workload, std::vector<std::string> step_ranges);

  // They must not outlive this.
  std::vector<SqlTable> Tables();
  // Of the ranks that were reached, and of those that are missing.
  Diagnostics Finish() &&;

  // For the files that define the tables. Rows is RankRows or is derived from it.
  template <typename Rows>
  static SqlColumns<Rows> KeyColumns() {
    SqlColumns<Rows> columns;
    columns.Add(kJobColumn, "The stored job, or the member of a bundle; empty for one local job",
                [](Rows& rows) { return rows.Verbatim(rows.job().name); });
    columns.Add(kRankColumn, "The rank", [](Rows& rows) { return rows.rank().number; });
    return columns;
  }
  using LoadRank =
      std::function<absl::StatusOr<SqlBlock>(const JobShards& job, std::shared_ptr<const Rank> rank,
                                             const SqlRequest& request, RankDoubts& doubts)>;
  // Gives `table` its parts, and its function to load them.
  SqlTable OfRanks(SqlTable table, LoadRank load);
  // `choose(rows, request)` says which rows the rank has.
  template <typename Rows, typename Choose>
  SqlTable OfRanks(SqlTable table, SqlColumns<Rows> columns, Choose choose) {
    table.columns = columns.heads();
    return OfRanks(std::move(table),
                   [this, columns = std::move(columns), choose](
                       const JobShards& job, std::shared_ptr<const Rank> rank,
                       const SqlRequest& request, RankDoubts& doubts) -> absl::StatusOr<SqlBlock> {
                     Rows rows(job, std::move(rank), step_ranges_);
                     choose(rows, request);
                     RETURN_IF_ERROR(rows.status());
                     SqlBlock block = columns.Fill(rows, request);
                     RETURN_IF_ERROR(rows.status());
                     doubts = rows.Doubts();
                     return block;
                   });
  }

 private:
  struct Place {
    const JobShards* job;
    const RankShards* rank;
    // Filled once it has been reached.
    bool reached = false;
    Skips join_skips;
    RankDoubts doubts;
    int world_size = 0;
    int64_t launches = 0;
    bool timed = false;
  };

  const Workload& workload_;
  const std::vector<std::string> step_ranges_;
  std::vector<Place> places_;
};

// In launch_tables.cc, host_tables.cc and counter_table.cc.
void AddLaunchTables(SourceTables& source, std::vector<SqlTable>& tables);
void AddHostSpanTables(SourceTables& source, std::vector<SqlTable>& tables);
void AddCounterTable(SourceTables& source, std::vector<SqlTable>& tables);

}  // namespace purlin
