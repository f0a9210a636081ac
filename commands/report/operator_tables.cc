#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/strings.h"
#include "commands/report/cells.h"
#include "commands/report/tables.h"

namespace purlin {
namespace {

template <typename Key>
struct Ranking {
  explicit Ranking(const std::map<Key, LaunchTotal>& totals) {
    for (const auto& entry : totals) {
      rows.push_back(&entry);
      whole += entry.second.total;
    }
    std::ranges::stable_sort(rows, std::greater(), [](auto* row) { return row->second.total; });
  }

  std::vector<const std::pair<const Key, LaunchTotal>*> rows;  // the costliest first
  double whole = 0;
};

// With its spread over `ranks`, if there are several.
RowWriter& ShowTotal(RowWriter& rows, const LaunchTotal& total, double whole, int64_t ranks = 0) {
  rows.Show("Count", total.count)
      .ShowTime("Sum(ns)", total.total)
      .ShowTime("Mean(ns)", total.unweighted / static_cast<double>(total.count))
      .Show("Percent", 100 * total.total / whole);
  ShowSpread(rows, total.spread, ranks);
  return rows;
}

std::string NoteOnShapes(const ShapeCoverage& coverage) {
  if (std::isnan(coverage.shape_percent)) return "";
  if (coverage.operator_percent == 0) {
    return "0% of this time has shapes: there are no operators, so kernels are classed by name.";
  }
  std::string note =
      absl::StrFormat("%.1f%% of this time has shapes, and %.1f%% a model of its work.",
                      coverage.shape_percent, coverage.model_percent);
  // Less would not show in one decimal.
  if (coverage.no_operator_percent > 0.1) {
    absl::StrAppendFormat(&note, " %.1f%% has no operator, and is classed by kernel name.",
                          coverage.no_operator_percent);
  }
  if (coverage.gap == ShapeCoverage::Gap::kGraphReplays) {
    note += " For the shapes in graphs, give --capture_folder.";
  } else if (coverage.gap == ShapeCoverage::Gap::kNotRecorded) {
    note += " For shapes, record with record_shapes=True.";
  }
  return note;
}

void AddCategories(const TraceAnalysis& trace, Report& report) {
  RowWriter rows(report, "ops_summary_by_category", "Time by Category");
  rows.table().note = NoteOnShapes(trace.coverage);
  const int64_t ranks = trace.profile.ComparableRanks();
  const Ranking ranking(trace.profile.totals.categories);
  double so_far = 0;
  for (const auto* entry : ranking.rows) {
    const auto& [category, total] = *entry;
    rows.Next().Show("op category", category);
    ShowTotal(rows, total, ranking.whole, ranks)
        .Keep("total_direct_kernel_time_ms", total.total / 1e6);
    KeepShares(rows, total.total, ranking.whole, so_far);
  }
}

void AddNames(const TraceAnalysis& trace, Report& report) {
  RowWriter rows(report, "ops_summary", "Time by Operator");
  rows.table().hidden = trace.coverage.operator_percent == 0;
  rows.table().shown_rows = kShownReportRows;
  const int64_t ranks = trace.profile.ComparableRanks();
  const Ranking ranking(trace.profile.totals.operators);
  double so_far = 0;
  for (const auto* entry : ranking.rows) {
    const auto& [name, total] = *entry;
    const auto& [subtree, categories] = trace.profile.owners_by_name.at(name);
    rows.Next().Show("name", name, Style::kName);
    ShowTotal(rows, total, ranking.whole, ranks)
        .Keep("total_direct_kernel_time_sum", total.total / 1e3)
        .Keep("total_subtree_kernel_time_sum", subtree / 1e3)
        .Keep("total_direct_kernel_time_ms", total.total / 1e6)
        .Keep("total_subtree_kernel_time_ms", subtree / 1e6)
        .Keep("Categories", StrCat("['", absl::StrJoin(categories, "', '"), "']"));
    KeepShares(rows, total.total, ranking.whole, so_far);
  }
}

void AddSignatures(const OperatorProfile& profile, int64_t max_rows, Report& report) {
  RowWriter rows(report, "ops_unique_args", "Time by Operator and Arguments");
  rows.table().hidden = true;
  double whole = 0;
  for (const OwningOperator& op : profile.owners) whole += op.direct.total;
  double so_far = 0;
  for (const OwningOperator& op : profile.owners) {
    if (rows.size() == max_rows) break;
    rows.Next().Show("name", op.signature.name, Style::kName).Keep("op category", op.category);
    KeepArguments(rows, op.signature);
    const Arguments tensors({.dims = op.signature.dims, .types = op.signature.types});
    rows.Show("Tensors", DescribeTensors(tensors))
        .Show("operation_count", op.direct.count)
        .ShowTime("Sum(ns)", op.direct.total)
        .ShowTime("Median(ns)", op.direct.median);
    KeepStatistics(rows, "total_direct_kernel_time", op.direct.Times(1e-3));
    KeepStatistics(rows, "total_subtree_kernel_time", op.subtree.Times(1e-3));
    rows.Keep("total_direct_kernel_time_sum", op.direct.total / 1e3)
        .Keep("total_subtree_kernel_time_sum", op.subtree.total / 1e3);
    KeepShares(rows, op.direct.total, whole, so_far);
  }
}

void AddKernelsByPlace(const std::map<KernelPlace, LaunchTotal>& kernels, double elapsed,
                       int64_t max_rows, RowWriter& rows) {
  rows.table().shown_rows = 2 * kShownReportRows;
  const Ranking ranking(kernels);
  for (const auto* entry : ranking.rows) {
    if (rows.size() == max_rows) break;
    const auto& [place, total] = *entry;
    rows.Next()
        .Keep("Parent op category", place.category)
        .Show("Parent cpu_op", TextOrNull(place.owner), Style::kName)
        .Show("Kernel name", place.kernel, Style::kName)
        .Keep("Kernel stream", place.stream);
    ShowTotal(rows, total, ranking.whole)
        .Keep("Kernel duration (µs)_sum", total.total / 1e3)
        .Keep("Kernel duration (µs)_count", total.count)
        .Keep("Kernel duration (µs)_mean",
              total.unweighted / 1e3 / static_cast<double>(total.count))
        .Keep("Kernel duration (µs)_min", total.min / 1e3)
        .Keep("Kernel duration (µs)_max", total.max / 1e3)
        .Keep("Percent of kernels time (%)", 100 * total.total / ranking.whole)
        .Keep("Percent of total time (%)", 100 * total.total / elapsed);
  }
}

void AddKernelsByName(const TraceAnalysis& trace, Report& report) {
  RowWriter rows(report, "kernels", "Time by Kernel");
  // Where operators own most of the time, they say more.
  rows.table().hidden = trace.coverage.operator_percent > 50;
  rows.table().shown_rows = kShownReportRows;
  const int64_t ranks = trace.profile.ComparableRanks();
  const Ranking ranking(trace.profile.totals.kernel_names);
  for (const auto* entry : ranking.rows) {
    const auto& [key, total] = *entry;
    rows.Next().Show("Kernel_Name", key.first, Style::kName).Show("Class", key.second);
    ShowTotal(rows, total, ranking.whole, ranks);
  }
}

}  // namespace

void AddOperatorTables(const TraceAnalysis& trace, const ReportOptions& options, Report& report) {
  AddCategories(trace, report);
  AddNames(trace, report);
  AddSignatures(trace.profile, options.max_signatures, report);
}

void AddKernelTables(const TraceAnalysis& trace, const ReportOptions& options, Report& report) {
  AddKernelsByName(trace, report);
  const LaunchTotals& totals = trace.profile.totals;
  const auto elapsed = static_cast<double>(trace.profile.timeline.elapsed_ns());
  RowWriter all(report, "kernel_summary", "Kernels by Operator");
  all.table().hidden = !options.shows_kernels;
  AddKernelsByPlace(totals.kernels, elapsed, INT64_MAX, all);
  if (!options.short_kernels) return;
  RowWriter short_ones(report, "short_kernels_summary", "Short Kernels");
  AddKernelsByPlace(totals.short_kernels, elapsed, options.max_short_kernels, short_ones);
}

}  // namespace purlin
