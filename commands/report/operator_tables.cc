#include <algorithm>
#include <set>

#include "base/strings.h"
#include "commands/report/profile_tables.h"
#include "commands/report/signature_cells.h"

namespace purlin {
namespace {

constexpr int64_t kShownRows = 10;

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

NamedRows& ShowTotal(NamedRows& rows, const LaunchTotal& total, double whole) {
  return rows.Show("Count", total.count)
      .ShowTime("Sum(ns)", total.total)
      .ShowTime("Mean(ns)", total.unweighted / static_cast<double>(total.count))
      .Show("Percent", 100 * total.total / whole);
}

std::string NoteOnShapes(const OperatorProfile& profile) {
  const auto& coverage = profile.totals.coverage;
  const double with_shapes = coverage[kModelled].total + coverage[kShapesOnly].total;
  const double all = with_shapes + coverage[kNoShapes].total + coverage[kNoOperator].total;
  if (all == 0) return "";
  if (ShareWithOperators(profile) == 0) {
    return "0% of this time has shapes: there are no operators, so kernels are classed by name.";
  }
  std::string note =
      absl::StrFormat("%.1f%% of this time has shapes, and %.1f%% a model of its work.",
                      100 * with_shapes / all, 100 * coverage[kModelled].total / all);
  if (coverage[kNoOperator].total > all / 1000) {
    absl::StrAppendFormat(&note, " %.1f%% has no operator, and is classed by kernel name.",
                          100 * coverage[kNoOperator].total / all);
  }
  const auto replays = [&](const auto& entry) {
    return Contains(entry.first, "GraphLaunch") && entry.second.total > all / 20;
  };
  if (std::ranges::any_of(profile.totals.operators, replays)) {
    note += " For the shapes in graphs, give --capture_folder.";
  } else if (coverage[kNoShapes].total > all / 2 && with_shapes == 0) {
    note += " For shapes, record with record_shapes=True.";
  }
  return note;
}

void AddCategories(const OperatorProfile& profile, Report& report) {
  NamedRows rows(report, "ops_summary_by_category", "Time by Category");
  rows.table().note = NoteOnShapes(profile);
  const int64_t ranks = ComparableRanks(profile);
  const Ranking ranking(profile.totals.categories);
  for (const auto* entry : ranking.rows) {
    const auto& [category, total] = *entry;
    rows.Next().Show("op category", category);
    ShowTotal(rows, total, ranking.whole)
        .ShowSpread(total.spread, ranks)
        .Keep("total_direct_kernel_time_ms", total.total / 1e6)
        .KeepShares(total.total, ranking.whole);
  }
}

void AddNames(const OperatorProfile& profile, Report& report) {
  struct Details {
    double subtree = 0;
    std::set<std::string> categories;
  };
  std::map<std::string_view, Details> details;
  for (const OwningOperator& op : profile.owners) {
    details[op.signature.name].subtree += op.subtree.total;
    details[op.signature.name].categories.insert(StrCat("'", op.category, "'"));
  }
  NamedRows rows(report, "ops_summary", "Time by Operator");
  rows.table().hidden = ShareWithOperators(profile) == 0;
  rows.table().shown_rows = kShownRows;
  const int64_t ranks = ComparableRanks(profile);
  const Ranking ranking(profile.totals.operators);
  for (const auto* entry : ranking.rows) {
    const auto& [name, total] = *entry;
    const auto& [subtree, categories] = details[name];
    rows.Next().Show("name", name, Style::kName);
    ShowTotal(rows, total, ranking.whole)
        .ShowSpread(total.spread, ranks)
        .Keep("total_direct_kernel_time_sum", total.total / 1e3)
        .Keep("total_subtree_kernel_time_sum", subtree / 1e3)
        .Keep("total_direct_kernel_time_ms", total.total / 1e6)
        .Keep("total_subtree_kernel_time_ms", subtree / 1e6)
        .Keep("Categories",
              StrCat("[", Join(std::vector(categories.begin(), categories.end()), ", "), "]"))
        .KeepShares(total.total, ranking.whole);
  }
}

void AddSignatures(const OperatorProfile& profile, int64_t most, Report& report) {
  NamedRows rows(report, "ops_unique_args", "Time by Operator and Arguments");
  rows.table().hidden = true;
  double whole = 0;
  for (const OwningOperator& op : profile.owners) whole += op.direct.total;
  for (const OwningOperator& op : profile.owners) {
    if (rows.size() == most) break;
    rows.Next().Show("name", op.signature.name, Style::kName).Keep("op category", op.category);
    KeepArguments(rows, op.signature)
        .Show("Tensors", DescribeArguments(op.signature))
        .Show("operation_count", op.direct.count)
        .ShowTime("Sum(ns)", op.direct.total)
        .ShowTime("Median(ns)", op.direct.median)
        .KeepStatistics("total_direct_kernel_time", op.direct.Times(1e-3))
        .KeepStatistics("total_subtree_kernel_time", op.subtree.Times(1e-3))
        .Keep("total_direct_kernel_time_sum", op.direct.total / 1e3)
        .Keep("total_subtree_kernel_time_sum", op.subtree.total / 1e3)
        .KeepShares(op.direct.total, whole);
  }
}

void AddKernelsByPlace(const std::map<KernelPlace, LaunchTotal>& kernels, double elapsed,
                       int64_t most, NamedRows& rows) {
  rows.table().shown_rows = 2 * kShownRows;
  const Ranking ranking(kernels);
  for (const auto* entry : ranking.rows) {
    if (rows.size() == most) break;
    const auto& [place, total] = *entry;
    rows.Next()
        .Keep("Parent op category", place.category)
        .Show("Parent cpu_op", place.owner.empty() ? Cell() : Cell(place.owner), Style::kName)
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

void AddKernelsByName(const OperatorProfile& profile, Report& report) {
  NamedRows rows(report, "kernels", "Time by Kernel");
  // Where operators own most of the time, they say more.
  rows.table().hidden = ShareWithOperators(profile) > 0.5;
  rows.table().shown_rows = kShownRows;
  const int64_t ranks = ComparableRanks(profile);
  const Ranking ranking(profile.totals.kernel_names);
  for (const auto* entry : ranking.rows) {
    const auto& [key, total] = *entry;
    rows.Next().Show("Kernel_Name", key.first, Style::kName).Show("Class", key.second);
    ShowTotal(rows, total, ranking.whole).ShowSpread(total.spread, ranks);
  }
}

}  // namespace

void AddOperatorTables(const OperatorProfile& profile, const TableOptions& options,
                       Report& report) {
  AddCategories(profile, report);
  AddNames(profile, report);
  AddSignatures(profile, options.max_signatures, report);
}

void AddKernelTables(const OperatorProfile& profile, const TableOptions& options, Report& report) {
  AddKernelsByName(profile, report);
  const auto elapsed = static_cast<double>(profile.timeline.elapsed_ns());
  NamedRows all(report, "kernel_summary", "Kernels by Operator");
  all.table().hidden = !options.shows_kernels;
  AddKernelsByPlace(profile.totals.kernels, elapsed, INT64_MAX, all);
  if (!options.short_kernels) return;
  NamedRows short_ones(report, "short_kernels_summary", "Short Kernels");
  AddKernelsByPlace(profile.totals.short_kernels, elapsed, options.max_short_kernels, short_ones);
}

}  // namespace purlin
