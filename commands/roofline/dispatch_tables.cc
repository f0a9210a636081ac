// The tables that have a row for each launch.
#include <string>
#include <utility>

#include "base/strings.h"
#include "commands/roofline/extractor_columns.h"
#include "commands/roofline/roofline_tables.h"
#include "report/extractor_files.h"
#include "shard/shard_schema.h"

namespace purlin {
namespace {

// The columns that say which launch a row is, as Roofline Extractor's files have them.
class DispatchKeys {
 public:
  DispatchKeys(const Workload& workload, bool rocm6) : rocm6_(rocm6) {
    for (const JobShards& job : workload.jobs) {
      has_jobs_ |= !job.name.empty();
      has_ranks_ |= job.ranks.size() > 1 || (job.ranks.size() == 1 && job.ranks[0].rank != 0);
    }
  }

  // `suffix` follows the names that the trace's columns repeat.
  void Write(const DispatchCounters& dispatch, std::string_view id_head,
             std::string_view kernel_head, std::string_view suffix, RowWriter& row) const {
    if (has_ranks_) {
      row.Keep("Application", StrCat(dispatch.job, has_jobs_ ? "/" : "", "rank_", dispatch.rank));
    } else if (has_jobs_) {
      row.Keep("Application", dispatch.job);
    }
    const auto at = [&](size_t i) { return WholeIfExact(dispatch.figures->values[i]); };
    const Cell agent = at(figure::kAgent);
    row.Keep(id_head, at(figure::kDispatch));
    row.Keep("Agent_Id",
             rocm6_ || agent.is_null() ? agent : absl::StrFormat("Agent %.0f", agent.number()));
    row.Keep("Grid_Size", at(figure::kGrid));
    row.Show(kernel_head, dispatch.kernel, Style::kName);
    row.Keep({"LDS_Block_Size", suffix}, at(figure::kLds));
    row.Keep("Queue_Id", at(figure::kQueue));
    row.Keep({"SGPR_Count", suffix}, at(figure::kSgprs));
    row.Keep({"Scratch_Size", suffix}, at(figure::kScratch));
    row.Keep({"VGPR_Count", suffix}, at(figure::kVgprs));
    row.Keep("Workgroup_Size", at(figure::kWorkgroup));
  }

 private:
  bool rocm6_;
  bool has_jobs_ = false;
  bool has_ranks_ = false;
};

void WriteTraceColumns(const DispatchRoofline& record, bool rocm6, bool has_streams,
                       RowWriter& row) {
  const auto keep = [&](std::string_view head, std::string_view column) {
    row.Keep(head, record.InTrace(column));
  };
  row.Keep("Kind", "KERNEL_DISPATCH");
  if (has_streams) keep("Stream_Id", schema::kStream);
  keep("Thread_Id", schema::kThread);
  keep("Kernel_Id", schema::kKernelId);
  keep("Correlation_Id", schema::kCorrelation);
  keep("Start_Timestamp", schema::kStart);
  keep("End_Timestamp", schema::kEnd);
  if (rocm6) {
    keep("Private_Segment_Size", schema::kScratch);
    keep("Group_Segment_Size", schema::kLds);
  } else {
    keep("LDS_Block_Size_y", schema::kLds);
    keep("Scratch_Size_y", schema::kScratch);
    keep("VGPR_Count_y", schema::kVgprs);
    keep("Accum_VGPR_Count", schema::kAccumVgprs);
    keep("SGPR_Count_y", schema::kSgprs);
  }
  keep("Workgroup_Size_X", schema::kWorkgroupX);
  keep("Workgroup_Size_Y", schema::kWorkgroupY);
  keep("Workgroup_Size_Z", schema::kWorkgroupZ);
  keep("Grid_Size_X", schema::kGridX);
  keep("Grid_Size_Y", schema::kGridY);
  keep("Grid_Size_Z", schema::kGridZ);
}

void AddDispatchPoints(const RooflineResult& result, bool is_bundle, Report& report) {
  const auto write = [is_bundle, plan = result.plan](const DispatchRoofline& point,
                                                     RowWriter& row) {
    row.Show("KernelName", point.dispatch.kernel, Style::kName);
    row.Show("Job", TextOrNull(point.dispatch.job), Style::kPlain, is_bundle);
    row.Show("Rank", point.dispatch.rank, Style::kIdentifier, plan.places.size() > 1);
    row.Show("Dispatch_ID", point.dispatch.id, Style::kIdentifier);
    row.ShowTime("RuntimeNs", point.duration_ns);
    row.Show("Throughput", point.Gops());
    row.Show("PercentAchieved", point.PercentOf(point.roofline.curved), Style::kPercentOfPeak);
    row.Show("LIMITER", LimiterName(point.roofline.curved.limiter));
    const auto intensity = [&](MemoryLevel level) {
      return point.work.bytes[level] > 0 ? point.roofline.intensity[level] : kNullDouble;
    };
    row.Show("AI_HBM_TOT", intensity(kHbm)).Keep("AI_L2_TOT", intensity(kL2));
    row.Keep("AI_vL1d_TOT", intensity(kVectorL1)).Keep("AI_LDS_TOT", intensity(kLds));
    row.Show("GPU", plan.gpus[point.gpu].label, Style::kPlain, plan.gpus.size() > 1);
  };
  Table& table = AddStreamedTable(report, kDispatchPointsTable, "Roofline by Dispatch",
                                  result.dispatch_points, DispatchRoofline(), write);
  table.shown_rows = 20;
}

void AddDispatchDetails(const RooflineResult& result, const DispatchKeys& keys, Report& report) {
  const auto write = [keys, plan = result.plan, rocm6 = result.survey.has_rocm6_trace,
                      has_streams = result.survey.has_streams](const DispatchRoofline& record,
                                                               RowWriter& row) {
    const GpuModel& model = plan.gpus[record.gpu].model;
    const Figures& figures = *record.dispatch.figures;
    const Roofline& roofline = record.roofline;
    keys.Write(record.dispatch, "Index", "KernelName", rocm6 ? "" : "_x", row);
    WriteOperations(figures, plan, row);
    row.Keep("TOTAL_OPS", WholeIfExact(record.work.TotalOperations()));
    row.Keep("BW_LDS", WholeIfExact(record.work.bytes[kLds]));
    row.Keep("BW_LDS_ATOMICS", WholeIfExact(figures.values[figure::kAtomicBytes]));
    for (const MemoryLevel level : {kL2, kVectorL1, kHbm}) {
      row.Keep({"BW_", kMemoryLevelNames[level]}, WholeIfExact(record.work.bytes[level]));
    }
    WriteRoofs(figures, roofline, model, plan, row);
    row.Keep("PEAK", roofline.curved.rate);
    row.Keep("LIMITER", LimiterLabel(roofline.curved, model));
    row.Keep("PEAK_LINEAR", roofline.linear.rate);
    row.Keep("LIMITER_LINEAR", LimiterLabel(roofline.linear, model));
    WriteTraceColumns(record, rocm6, has_streams, row);
    row.Keep("DurationNs", WholeIfExact(record.duration_ns));
    row.Keep("Percentage", record.time_percent);
    row.Keep("Throughput", record.Gops());
    row.Keep("PercentAchieved", record.PercentOf(roofline.curved));
    row.Keep("PercentAchieved_LINEAR", record.PercentOf(roofline.linear));
    row.Keep("PercentageAggregate", record.kernel_time_percent);
  };
  const Figures blank(result.plan.counters.size());
  Table& table = AddStreamedTable(report, kDispatchRooflinesTable, "Roofline of Each Dispatch",
                                  result.dispatch_details, {{.figures = &blank}}, write);
  table.hidden = true;
}

void AddMergedCounters(const RooflineResult& result, const DispatchKeys& keys, Report& report) {
  const std::vector<std::string> names = result.survey.AllCounters();
  const auto write = [keys, names](const DispatchCounters& dispatch, RowWriter& row) {
    keys.Write(dispatch, "Dispatch_Id", "Kernel_Name", "", row);
    WriteCounters(*dispatch.figures, names, row);
  };
  const Figures blank(names.size());
  Table& table = AddStreamedTable(report, kMergedCountersTable, "Counters of Each Dispatch",
                                  result.merged_counters, {.figures = &blank}, write);
  table.hidden = true;
}

}  // namespace

void AddRooflineDispatchTables(const RooflineResult& result, const Workload& workload,
                               Report& report) {
  const DispatchKeys keys(workload, result.survey.has_rocm6_trace);
  if (result.dispatch_points) AddDispatchPoints(result, !workload.jobs[0].name.empty(), report);
  if (result.dispatch_details) AddDispatchDetails(result, keys, report);
  if (result.merged_counters) AddMergedCounters(result, keys, report);
}

}  // namespace purlin
