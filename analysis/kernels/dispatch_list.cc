#include "analysis/kernels/dispatch_list.h"

#include <utility>

namespace purlin {

Table& AddDispatchList(std::shared_ptr<const Workload> workload, KeepsLaunch keeps,
                       int64_t launches, bool with_timestamps, Report& report) {
  const bool is_bundle = !workload->jobs.empty() && !workload->jobs.front().name.empty();
  const bool has_ranks = std::ranges::any_of(
      workload->jobs, [](const JobShards& job) { return job.ranks.size() > 1; });
  Table& table = report.AddTable("0.2", "Dispatch List",
                                 {{"Job", Style::kPlain, !is_bundle},
                                  {"Rank", Style::kIdentifier, !has_ranks},
                                  {"Dispatch_ID", Style::kIdentifier},
                                  {"Kernel_Name", Style::kName},
                                  {"GPU_ID", Style::kIdentifier},
                                  {"Duration(ns)"},
                                  {"Grid_Size"},
                                  {"Workgroup_Size"}});
  if (with_timestamps) {
    table.columns.insert(table.columns.end(), {{"Start_Timestamp", Style::kIdentifier, true},
                                               {"End_Timestamp", Style::kIdentifier, true}});
  }
  table.total_rows = launches;
  // The rows are made after the analysis has returned, so they must not report progress.
  table.stream = [workload = std::move(workload), keeps = std::move(keeps),
                  with_timestamps](const RowSink& sink) {
    return ForEachRank(*workload, [&](const JobShards& job, const Rank& rank) {
      const Cell job_name = job.name.empty() ? Cell() : Cell(job.name);
      const bool timed = rank.timing != Rank::Timing::kNone;
      return std::ranges::all_of(rank.launches, [&](const Launch& launch) {
        if (keeps && !keeps(launch)) return true;
        const Shape& shape = rank.shapes[launch.shape];
        Row row = {job_name,   rank.number,
                   launch.id,  rank.KernelOf(launch),
                   launch.gpu, timed ? launch.duration : kNullInt,
                   shape.grid, shape.workgroup};
        if (with_timestamps) {
          row.emplace_back(timed ? launch.start : kNullInt);
          row.emplace_back(timed ? launch.start + launch.duration : kNullInt);
        }
        return sink(row);
      });
    });
  };
  return table;
}

}  // namespace purlin
