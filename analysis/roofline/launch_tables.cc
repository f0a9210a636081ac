#include "analysis/roofline/launch_tables.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>

#include "analysis/roofline/columns.h"
#include "shard/shard_schema.h"

namespace purlin {
namespace {

// Where a launch ran. A single process has no such column.
class Applications {
 public:
  explicit Applications(const Workload& workload) {
    for (const JobShards& job : workload.jobs) {
      has_jobs_ |= !job.name.empty();
      has_ranks_ |= job.ranks.size() > 1 || (job.ranks.size() == 1 && job.ranks[0].rank != 0);
    }
  }

  void Write(const JobShards& job, int rank, RowWriter& row) const {
    if (!has_jobs_ && !has_ranks_) return;
    row.Add(has_ranks_ ? StrCat(job.name, has_jobs_ ? "/" : "", "rank_", rank) : job.name,
            "Application");
  }

 private:
  bool has_jobs_ = false;
  bool has_ranks_ = false;
};

// `clash` follows the names that the trace's columns repeat.
void WriteKeys(const Figures& figures, std::string_view kernel, std::string_view kernel_head,
               bool rocm6, std::string_view clash, RowWriter& row) {
  const auto at = [&](size_t i) { return WholeIfExact(figures.values[i]); };
  const Cell agent = at(figure::kAgent);
  row.Add(rocm6 || agent.is_null() ? agent : StrCat("Agent ", static_cast<int64_t>(agent.number())),
          "Agent_Id");
  row.Add(at(figure::kGrid), "Grid_Size");
  row.Show(kernel, kernel_head, Style::kName);
  row.Add(at(figure::kLds), "LDS_Block_Size", clash);
  row.Add(at(figure::kQueue), "Queue_Id");
  row.Add(at(figure::kSgprs), "SGPR_Count", clash);
  row.Add(at(figure::kScratch), "Scratch_Size", clash);
  row.Add(at(figure::kVgprs), "VGPR_Count", clash);
  row.Add(at(figure::kWorkgroup), "Workgroup_Size");
}

struct TraceColumn {
  std::string_view head;
  std::string_view column;
};

std::vector<TraceColumn> TraceColumnsOf(const RooflinePlan& plan) {
  std::vector<TraceColumn> columns;
  if (plan.has_streams) columns.push_back({"Stream_Id", schema::kStream});
  columns.insert(columns.end(), {{"Thread_Id", schema::kThread},
                                 {"Kernel_Id", schema::kKernelId},
                                 {"Correlation_Id", schema::kCorrelation},
                                 {"Start_Timestamp", schema::kStart},
                                 {"End_Timestamp", schema::kEnd}});
  if (plan.has_rocm6_trace) {
    columns.insert(columns.end(), {{"Private_Segment_Size", schema::kScratch},
                                   {"Group_Segment_Size", schema::kLds}});
  } else {
    columns.insert(columns.end(), {{"LDS_Block_Size_y", schema::kLds},
                                   {"Scratch_Size_y", schema::kScratch},
                                   {"VGPR_Count_y", schema::kVgprs},
                                   {"Accum_VGPR_Count", schema::kAccumVgprs},
                                   {"SGPR_Count_y", schema::kSgprs}});
  }
  columns.insert(columns.end(), {{"Workgroup_Size_X", schema::kWorkgroupX},
                                 {"Workgroup_Size_Y", schema::kWorkgroupY},
                                 {"Workgroup_Size_Z", schema::kWorkgroupZ},
                                 {"Grid_Size_X", schema::kGridX},
                                 {"Grid_Size_Y", schema::kGridY},
                                 {"Grid_Size_Z", schema::kGridZ}});
  return columns;
}

class DispatchRows {
 public:
  DispatchRows(Workload workload, RooflinePlan plan, const RooflineResult& result)
      : workload_(std::move(workload)),
        plan_(std::move(plan)),
        applications_(workload_),
        trace_columns_(TraceColumnsOf(plan_)),
        total_time_(result.total_time),
        time_shares_(plan_.gpus.size()) {
    workload_.progress = nullptr;
    for (const KernelRoofline& kernel : result.kernels) {
      time_shares_[kernel.gpu][kernel.name] = kernel.time_share;
    }
  }

  std::vector<Column> Heads() const {
    std::vector<Column> columns;
    RowWriter row(&columns);
    const JobShards job;
    const Figures figures(plan_.counters.size());
    const std::vector<int64_t> trace(trace_columns_.size());
    Write({job, 0, 0, "", 0, trace}, figures, {}, {}, row);
    return columns;
  }

  absl::Status Stream(const RowSink& sink) const {
    return ForEachRank(workload_, [&](const JobShards& job, const Rank& rank) {
      return StreamRank(job, rank, sink);
    });
  }

 private:
  struct Dispatch {
    const JobShards& job;
    int rank;
    size_t gpu;
    std::string_view kernel;
    double duration;
    std::span<const int64_t> trace;
  };

  absl::StatusOr<bool> StreamRank(const JobShards& job, const Rank& rank,
                                  const RowSink& sink) const {
    const RooflinePlan::Place* place = plan_.PlaceOf(IndexOfJob(workload_, job), rank.number);
    if (place == nullptr) return true;
    std::vector<std::vector<int64_t>> columns;
    for (const TraceColumn& column : trace_columns_) {
      ASSIGN_OR_RETURN(columns.emplace_back(), rank.ReadLaunchColumn(column.column));
    }
    std::vector<int64_t> trace(columns.size());
    const CounterRecipe& recipe = plan_.recipes[place->recipe];
    const bool timed = rank.timing != Rank::Timing::kNone;
    return ForEachLaunch(rank, plan_.counters, true, [&](size_t i, Figures& figures) {
      const std::optional<LaunchWork> work = recipe.WorkOf(figures.counters());
      if (!work || work->passes_disagree) return true;
      const Roofline roofline = RooflineOf(*work, plan_.gpus[place->gpu].model);
      figures.SetWork(*work, roofline.mix.peak, recipe);
      for (size_t c = 0; c < columns.size(); ++c) trace[c] = columns[c][i];
      const Launch& launch = rank.launches[i];
      const double duration = timed ? static_cast<double>(launch.duration) : kNullDouble;
      RowWriter row;
      Write({job, rank.number, place->gpu, rank.KernelOf(launch), duration, trace}, figures, *work,
            roofline, row);
      return sink(row.Take());
    });
  }

  void Write(const Dispatch& dispatch, const Figures& figures, const LaunchWork& work,
             const Roofline& roofline, RowWriter& row) const {
    const GpuModel& model = plan_.gpus[dispatch.gpu].model;
    const bool rocm6 = plan_.has_rocm6_trace;
    applications_.Write(dispatch.job, dispatch.rank, row);
    row.Add(WholeIfExact(figures.values[figure::kDispatch]), "Index");
    WriteKeys(figures, dispatch.kernel, "KernelName", rocm6, rocm6 ? "" : "_x", row);
    WriteOperations(figures, plan_, row);
    row.Add(WholeIfExact(work.TotalOperations()), "TOTAL_OPS");
    row.Add(WholeIfExact(work.bytes[kLds]), "BW_LDS");
    row.Add(WholeIfExact(figures.values[figure::kAtomicBytes]), "BW_LDS_ATOMICS");
    for (const MemoryLevel level : {kL2, kVectorL1, kHbm}) {
      row.Add(WholeIfExact(work.bytes[level]), "BW_", kMemoryLevelNames[level]);
    }
    WriteRoofs(figures, roofline, model, plan_, row);
    row.Add(roofline.curved.rate, "PEAK");
    row.Add(LimiterLabel(roofline.curved, model), "LIMITER");
    row.Add(roofline.linear.rate, "PEAK_LINEAR");
    row.Add(LimiterLabel(roofline.linear, model), "LIMITER_LINEAR");
    row.Add("KERNEL_DISPATCH", "Kind");
    for (size_t c = 0; c < trace_columns_.size(); ++c) {
      row.Add(dispatch.trace[c], trace_columns_[c].head);
    }
    row.Add(WholeIfExact(dispatch.duration), "DurationNs");
    row.Add(100 * dispatch.duration * dispatch.job.weight / total_time_, "Percentage");
    row.Add(work.TotalOperations() / dispatch.duration, "Throughput");
    row.Add(roofline.curved.PercentReached(work, dispatch.duration), "PercentAchieved");
    row.Add(roofline.linear.PercentReached(work, dispatch.duration), "PercentAchieved_LINEAR");
    const StringMap<double>& shares = time_shares_[dispatch.gpu];
    const auto share = shares.find(dispatch.kernel);
    row.Add(share == shares.end() ? kNullDouble : share->second, "PercentageAggregate");
  }

  Workload workload_;
  RooflinePlan plan_;
  Applications applications_;
  std::vector<TraceColumn> trace_columns_;
  double total_time_;
  std::vector<StringMap<double>> time_shares_;  // for each GPU, by kernel
};

}  // namespace

void AddDispatchRooflines(Workload workload, RooflinePlan plan, const RooflineResult& result,
                          Report& report) {
  const auto rows = std::make_shared<DispatchRows>(std::move(workload), std::move(plan), result);
  Table& table = report.AddTable("roofline_dispatches", "Roofline of Each Dispatch", rows->Heads());
  table.hidden = true;
  table.stream = [rows](const RowSink& sink) { return rows->Stream(sink); };
}

void AddMergedCounters(Workload workload, const RooflineSurvey& survey, Report& report) {
  const std::vector<std::string> counters = survey.AllCounters();
  const auto write = [counters, applications = Applications(workload),
                      rocm6 = survey.has_rocm6_trace](const JobShards& job, int rank,
                                                      std::string_view kernel,
                                                      const Figures& figures, RowWriter row) {
    applications.Write(job, rank, row);
    row.Add(WholeIfExact(figures.values[figure::kDispatch]), "Dispatch_Id");
    WriteKeys(figures, kernel, "Kernel_Name", rocm6, "", row);
    for (size_t i = 0; i < counters.size(); ++i) {
      row.Add(WholeIfExact(figures.counters()[i]), counters[i]);
    }
    return row.Take();
  };
  Table& table = report.AddTable("counters", "Counters of Each Dispatch", {});
  write({}, 0, "", Figures(counters.size()), RowWriter(&table.columns));
  table.hidden = true;
  workload.progress = nullptr;
  table.stream = [workload = std::move(workload), counters, write](const RowSink& sink) {
    return ForEachRank(workload, [&](const JobShards& job, const Rank& rank) {
      return ForEachLaunch(rank, counters, false, [&](size_t i, const Figures& figures) {
        if (std::ranges::all_of(figures.counters(), [](double v) { return std::isnan(v); })) {
          return true;
        }
        return sink(write(job, rank.number, rank.KernelOf(rank.launches[i]), figures, RowWriter()));
      });
    });
  };
}

}  // namespace purlin
