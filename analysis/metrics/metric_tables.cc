#include "analysis/metrics/metric_tables.h"

#include <algorithm>
#include <cmath>

namespace purlin {
namespace {

constexpr bool kHidden = true;

template <typename Visit>
void ForEachMetric(const MetricCatalogue& catalogue, Visit visit) {
  for (const MetricBlock& block : catalogue.blocks) {
    for (const MetricTable& table : block.tables) {
      for (const Metric& metric : table.metrics) visit(block, table, metric);
    }
  }
}

bool IsTime(const Metric& metric) { return metric.unit == "ns"; }

// A cell as it is reported: times follow --time-unit.
Cell Reported(Cell cell, const Metric& metric, std::string_view head, const TimeUnit& time) {
  if (!IsTime(metric) || cell.is_null() || head == kPercentOfPeak) return cell;
  if (cell.is_text()) return head == "Unit" ? Cell(time.name) : cell;
  return cell.number() / time.nanoseconds;
}

double SpreadPercent(const RankExtremes& ranks, double whole) {
  return ranks.high == ranks.low ? 0 : 100 * (ranks.high - ranks.low) / std::abs(whole);
}

std::vector<Column> SpreadColumns(bool hidden) {
  return {{"Rank Min", Style::kPlain, hidden},
          {"Rank Max", Style::kPlain, hidden},
          {"Spread(%)", Style::kPlain, hidden},
          {"Min At", Style::kIdentifier, hidden},
          {"Max At", Style::kIdentifier, hidden}};
}

void AppendSpread(const MetricRun& run, const Metric& metric, const MetricCell& cell, Row& row) {
  const RankExtremes ranks = run.per_rank.ExtremesOf(cell);
  const auto label = [&](size_t rank) {
    return std::isnan(ranks.low) ? Cell() : run.RankLabel(rank);
  };
  const TimeUnit time = TimeUnit::Of(run.flags);
  row.insert(
      row.end(),
      {Reported(ranks.low, metric, "", time), Reported(ranks.high, metric, "", time),
       SpreadPercent(ranks, run.job.Of(0, cell).value), label(ranks.lowest), label(ranks.highest)});
}

// What a row's cells say about their counters. Peaks read none, and so say nothing.
struct Standing {
  bool measured = false;
  bool estimated = false;
  bool clamped = false;
  double coverage = kNullDouble;
};

Standing StandingOf(const MetricRun& run, const MetricTable& table, const Metric& metric) {
  Standing standing;
  for (size_t i = 0; i < metric.cells.size(); ++i) {
    const FormulaValue value = run.job.Of(0, metric.cells[i]);
    if (std::isnan(value.value) || table.heads[i].starts_with("Peak")) continue;
    standing.measured = true;
    standing.estimated |= value.estimated;
    standing.clamped |= value.clamped;
    standing.coverage =
        std::fmin(standing.coverage, 100.0 * value.measured_launches / run.job.launches(0));
  }
  return standing;
}

std::vector<Column> ColumnsOf(const MetricRun& run, const MetricTable& table, bool has_spread) {
  const bool shows_spread = has_spread && run.flags.Has("spread");
  std::vector<Column> columns = {{"Metric_ID"}, {table.title_head}};
  for (const std::string& head : table.heads) {
    // The spread takes the place of the extremes over launches, so that the table still fits.
    const bool gives_way = shows_spread && head != "Unit" && head != table.heads[MainColumn(table)];
    columns.push_back(
        {head, head == kPercentOfPeak ? Style::kPercentOfPeak : Style::kPlain, gives_way});
  }
  if (has_spread) std::ranges::copy(SpreadColumns(!shows_spread), std::back_inserter(columns));
  columns.insert(columns.end(), {{"Estimated", Style::kPlain, kHidden},
                                 {"Coverage(%)", Style::kPlain, kHidden},
                                 {"Name", Style::kPlain, kHidden},
                                 {"Quantity", Style::kPlain, kHidden}});
  if (table.Column("Description") < 0) columns.push_back({"Description", Style::kProse, kHidden});
  if (table.title_head != "Metric") columns.push_back({"Metric", Style::kPlain, kHidden});
  return columns;
}

bool IsPerChannel(const MetricTable& table) {
  return !table.metrics.empty() && table.metrics.front().channel >= 0;
}

std::string TitleOf(const MetricBlock& block, const MetricTable& table) {
  if (table.title.empty()) return block.title;
  if (block.title.empty() || ContainsIgnoringCase(table.title, block.title)) return table.title;
  return StrCat(block.title, ": ", table.title);
}

}  // namespace

void AddNote(Table& table, std::string_view sentence) {
  if (!sentence.empty()) StrAppend(&table.note, table.note.empty() ? "" : " ", sentence);
}

void WantMetricTables(MetricRun& run) {
  run.job.Want(run.chosen);
  if (run.flags.Has("per-kernel")) run.per_kernel.Want(run.chosen);
  if (run.group.ranks.size() < 2) return;
  if (run.flags.Has("explain")) run.per_rank.KeepEachRank();
  ForEachMetric(run.chosen,
                [&](const MetricBlock&, const MetricTable& table, const Metric& metric) {
                  if (metric.channel < 0) run.per_rank.Want(metric.cells[MainColumn(table)]);
                });
}

Table& AddMetricTable(const MetricRun& run, const MetricBlock& block, const MetricTable& table,
                      Report& report) {
  const bool has_spread =
      run.group.ranks.size() > 1 && !IsPerChannel(table) && !table.heads.empty();
  Table& out =
      run.AddTable(report, table.id, TitleOf(block, table), ColumnsOf(run, table, has_spread));
  const TimeUnit time = TimeUnit::Of(run.flags);
  Standing any;
  std::vector<std::string> clamped;
  for (const Metric& metric : table.metrics) {
    Row& row = out.rows.emplace_back(Row{metric.id, metric.title});
    for (size_t i = 0; i < table.heads.size(); ++i) {
      row.push_back(Reported(run.job.CellOf(0, metric.cells[i]), metric, table.heads[i], time));
    }
    if (has_spread) AppendSpread(run, metric, metric.cells[MainColumn(table)], row);
    const Standing standing = StandingOf(run, table, metric);
    row.insert(row.end(), {standing.estimated, standing.coverage, metric.name, metric.quantity});
    if (table.Column("Description") < 0) row.emplace_back(metric.meaning);
    if (table.title_head != "Metric") row.emplace_back(metric.title);
    any.measured |= standing.measured;
    any.estimated |= standing.estimated;
    if (standing.clamped) clamped.push_back(metric.id);
  }
  out.hidden = !any.measured;
  if (IsPerChannel(table) && run.ShowsCharts()) out.view = "channels";
  if (any.estimated) {
    out.columns[*out.FindColumn("Coverage(%)")].hidden = false;
    AddNote(out,
            "Below a coverage of 100 a metric is estimated: only that share of launches had all "
            "its counters.");
  }
  if (!clamped.empty()) {
    AddNote(out, StrCat("Passes disagree on ", ListSome(clamped, 6),
                        ", so a negative difference counts as 0."));
  }
  return out;
}

void AddMemoryChart(const MetricRun& run, const MetricBlock& block, Report& report) {
  Table& chart = run.AddTable(
      report, "memory_chart", block.title,
      {{"Metric_ID"}, {"Metric"}, {"Value"}, {"Unit"}, {"Quantity", Style::kPlain, kHidden}});
  chart.view = "memory_chart";
  bool estimated = false;
  for (const MetricTable& table : block.tables) {
    for (const Metric& metric : table.metrics) {
      const FormulaValue value = run.job.Of(0, metric.cells[MainColumn(table)]);
      chart.rows.push_back({metric.id, metric.title, value.value, metric.unit, metric.quantity});
      estimated |= value.estimated;
    }
  }
  std::string unit = run.flags.Text("normal-unit", "per_kernel");
  std::ranges::replace(unit, '_', ' ');
  chart.note = StrCat("Counts are ", unit, " and latencies in cycles; a dash was not measured.",
                      estimated ? " Some figures are estimated: see --view table." : "");
}

void AddSpread(const MetricRun& run, Report& report) {
  if (run.group.ranks.size() < 2) return;
  std::vector<Column> columns = {{"Metric_ID"}, {"Metric"}, {"Job"}, {"Unit"}};
  std::ranges::copy(SpreadColumns(false), std::back_inserter(columns));
  Table& out = run.AddTable(report, "spread", "Spread Between Ranks", std::move(columns));
  const TimeUnit time = TimeUnit::Of(run.flags);
  std::set<std::string> seen;
  ForEachMetric(run.chosen, [&](const MetricBlock& block, const MetricTable& table,
                                const Metric& metric) {
    const MetricCell& cell = metric.cells[MainColumn(table)];
    const double value = run.job.Of(0, cell).value;
    // Among all blocks, rare events would crowd out the figures that matter.
    const bool matters = run.flags.Has("block") || block.alias == "sol" || IsTime(metric);
    if (!matters || !(SpreadPercent(run.per_rank.ExtremesOf(cell), value) > 0) ||
        !seen.insert(metric.quantity).second)
      return;
    Row& row = out.rows.emplace_back(Row{metric.id, metric.title, Reported(value, metric, "", time),
                                         IsTime(metric) ? time.name : metric.unit});
    AppendSpread(run, metric, cell, row);
  });
  std::ranges::stable_sort(out.rows, std::greater(), [&](const Row& row) {
    return std::fmax(out.At(row, "Spread(%)").number(), 0);
  });
  out.shown_rows = 8;
  out.hidden = out.rows.empty();
  out.note =
      "The spread is the range over ranks, as a share of the job's value. --spread shows it in "
      "every table.";
}

void AddDefinitions(const MetricRun& run, Report& report) {
  Table& out = run.AddTable(report, "definitions", "Definitions",
                            {{"Metric_ID"},
                             {"Metric"},
                             {"Name", Style::kPlain, kHidden},
                             {"Unit", Style::kPlain, kHidden},
                             {"Description", Style::kProse},
                             {"Formula", Style::kProse}});
  ForEachMetric(run.chosen, [&](const MetricBlock&, const MetricTable& table,
                                const Metric& metric) {
    if (metric.channel > 0) return;  // the other channels differ only in their number
    const std::optional<Formula>& formula = metric.cells[MainColumn(table)].formula;
    const std::string text = formula ? formula->ToString() : "None";
    out.rows.push_back({metric.id, metric.channel == 0 ? table.title : metric.title, metric.name,
                        metric.unit, metric.meaning, text == "None" ? Cell() : Cell(text)});
  });
}

void AddKernelMetrics(const std::shared_ptr<const MetricRun>& run, Report& report) {
  Table& definitions = run->AddTable(
      report, "metric_definitions", "Metric Definitions",
      {{"Metric_ID"}, {"Metric"}, {"Name"}, {"Description"}, {"Block"}, {"Table"}, {"Unit"}});
  definitions.hidden = true;
  ForEachMetric(run->chosen,
                [&](const MetricBlock& block, const MetricTable& table, const Metric& metric) {
                  definitions.rows.push_back({metric.id, metric.title, metric.name, metric.meaning,
                                              block.title, table.title, metric.unit});
                });
  Table& values =
      run->AddTable(report, "kernel_metrics", "Metrics by Kernel",
                    {{"Kernel_Name", Style::kName}, {"Metric_ID"}, {"Column"}, {"Value"}});
  values.hidden = true;
  // Reads only what the run owns, since the flags and the workload may be gone by then.
  std::vector<Cell> names = {Cell()};
  for (const PickedKernel* kernel : run->kernels) names.emplace_back(kernel->name);
  values.stream = [run, names](const RowSink& sink) {
    bool more = true;
    for (size_t i = 0; i < names.size() && more; ++i) {
      ForEachMetric(run->chosen,
                    [&](const MetricBlock&, const MetricTable& table, const Metric& metric) {
                      for (size_t column = 0; column < table.heads.size() && more; ++column) {
                        const MetricCell& cell = metric.cells[column];
                        if (!cell.formula) continue;
                        const FormulaValue value =
                            i == 0 ? run->job.Of(0, cell) : run->per_kernel.Of(i - 1, cell);
                        more = sink({names[i], metric.id, table.heads[column], value.value});
                      }
                    });
    }
    return absl::OkStatus();
  };
}

}  // namespace purlin
