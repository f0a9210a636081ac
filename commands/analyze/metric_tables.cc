#include <algorithm>
#include <cmath>

#include "commands/analyze/engine_tables.h"
#include "commands/analyze/tables.h"
#include "gpu/metrics/definitions.h"

namespace purlin {
namespace {

constexpr bool kHidden = true;
constexpr size_t kFirstOwnColumn = 2;  // after the metric's ID and title

bool IsTime(const Metric& metric) { return metric.unit == "ns"; }

// Times follow --time-unit.
double InShownUnit(double value, const Metric& metric, const AnalyzeFlags& flags) {
  return IsTime(metric) ? value / TimeUnitOf(flags).nanoseconds : value;
}

Cell ValueCell(const CounterMetrics& metrics, const MetricTable& table, const Metric& metric,
               size_t column, const AnalyzeFlags& flags) {
  if (table.heads[column] == "Unit") return UnitCell(table, metric, flags);
  if (const auto text = metrics.job.TextOf(0, metric.cells[column])) return *text;
  const double value = metrics.job.Of(0, metric.cells[column]).value;
  return table.heads[column] == kPercentOfPeak ? value : InShownUnit(value, metric, flags);
}

void AddSpreadColumns(bool hidden, Table& table) {
  table.columns.insert(table.columns.end(), {{"Rank Min", Style::kPlain, hidden},
                                             {"Rank Max", Style::kPlain, hidden},
                                             {"Spread(%)", Style::kPlain, hidden},
                                             {"Min At", Style::kIdentifier, hidden},
                                             {"Max At", Style::kIdentifier, hidden}});
}

void AppendSpread(const CounterMetrics& metrics, const MetricTable& table, const Metric& metric,
                  const AnalyzeFlags& flags, Row& row) {
  const MetricSpread spread = metrics.SpreadOf(table, metric);
  const bool known = !std::isnan(spread.low);
  row.insert(row.end(),
             {InShownUnit(spread.low, metric, flags), InShownUnit(spread.high, metric, flags),
              spread.percent, known ? RankCell(metrics, spread.lowest) : Cell(),
              known ? RankCell(metrics, spread.highest) : Cell()});
}

// One table of the catalogue. It is hidden from people if nothing in it was measured.
Table& AddMetricTable(const CounterMetrics& metrics, const MetricBlock& block,
                      const MetricTable& table, const AnalyzeFlags& flags, Report& report,
                      pb::SourceOutline::MetricTable& outline) {
  const bool has_spread = metrics.ranks.size() > 1 && !table.IsPerChannel() && !table.heads.empty();
  const bool shows_spread = has_spread && flags.spread;
  outline.set_position(report.tables.size());
  Table& out = AddModelTable(metrics, report, table.id, TitleOfMetrics(block, table),
                             {{"Metric_ID"}, {table.title_head}});
  for (const std::string& head : table.heads) {
    // The spread takes the place of the extremes over launches, so that the table still fits.
    const bool gives_way =
        shows_spread && head != "Unit" && head != table.heads[table.MainColumn()];
    out.columns.push_back(
        {head, head == kPercentOfPeak ? Style::kPercentOfPeak : Style::kPlain, gives_way});
  }
  if (has_spread) AddSpreadColumns(!shows_spread, out);
  out.columns.push_back({"Estimated", Style::kPlain, kHidden});
  outline.set_coverage_column(out.columns.size());
  for (const char* name : {"Coverage(%)", "Name", "Quantity"})
    out.columns.push_back({name, Style::kPlain, kHidden});
  if (table.Column("Description") < 0)
    out.columns.push_back({"Description", Style::kProse, kHidden});
  if (table.title_head != "Metric") out.columns.push_back({"Metric", Style::kPlain, kHidden});

  out.hidden = true;
  bool estimated = false;
  std::vector<std::string> disagreeing;
  for (const Metric& metric : table.metrics) {
    Row& row = out.rows.emplace_back(Row{metric.id, metric.title});
    for (size_t i = 0; i < table.heads.size(); ++i)
      row.push_back(ValueCell(metrics, table, metric, i, flags));
    if (has_spread) AppendSpread(metrics, table, metric, flags, row);
    const MetricCoverage coverage = metrics.CoverageOf(table, metric);
    row.insert(row.end(), {coverage.estimated, coverage.percent, metric.name, metric.quantity});
    if (table.Column("Description") < 0) row.emplace_back(metric.meaning);
    if (table.title_head != "Metric") row.emplace_back(metric.title);
    out.hidden &= std::isnan(coverage.percent);
    estimated |= coverage.estimated;
    if (coverage.passes_disagree) disagreeing.push_back(metric.id);
  }
  if (table.IsPerChannel() && flags.shows_charts()) out.view = "channels";
  if (estimated) {
    out.columns[outline.coverage_column()].hidden = false;
    out.note =
        "Below a coverage of 100 a metric is estimated: only that share of launches had all its "
        "counters.";
  }
  if (!disagreeing.empty()) {
    AppendToNote(out, StrCat("Passes disagree on ", ListSome(disagreeing, 6),
                             ", so a negative difference counts as 0."));
  }
  if (table.Column(kEmpiricalPeak) >= 0) AppendToNote(out, metrics.gpu.peaks_note);
  return out;
}

void OutlineMetrics(const CounterMetrics& metrics, const MetricTable& table,
                    const AnalyzeFlags& flags, pb::SourceOutline::MetricTable& outline) {
  outline.set_per_channel(table.title_head == "Channel");
  outline.set_main_column(kFirstOwnColumn + table.MainColumn());
  outline.set_all_columns_main(outline.per_channel() && table.Column("Median") < 0);
  outline.set_end_of_own_columns(kFirstOwnColumn + table.heads.size());
  for (const Metric& metric : table.metrics) {
    pb::SourceOutline::Metric& out = *outline.add_metrics();
    out.set_id(metric.id);
    out.set_title(metric.title);
    out.set_name(metric.name);
    out.set_quantity(metric.quantity);
    if (const Cell unit = UnitCell(table, metric, flags); unit.is_text()) out.set_unit(unit.text());
    out.set_value(ValueCell(metrics, table, metric, table.MainColumn(), flags).number());
    out.set_percent_of_peak(metrics.PercentOfPeak(table, metric));
  }
}

// The tables of block 3 as one, for the drawing.
Table& AddMemoryChart(const CounterMetrics& metrics, const MetricBlock& block,
                      const AnalyzeFlags& flags, Report& report) {
  Table& chart = AddModelTable(
      metrics, report, "memory_chart", block.title,
      {{"Metric_ID"}, {"Metric"}, {"Value"}, {"Unit"}, {"Quantity", Style::kPlain, kHidden}});
  chart.view = "memory_chart";
  bool estimated = false;
  for (const MetricTable& table : block.tables) {
    for (const Metric& metric : table.metrics) {
      const FormulaValue value = metrics.job.Of(0, metric.cells[table.MainColumn()]);
      chart.rows.push_back({metric.id, metric.title, value.value, metric.unit, metric.quantity});
      estimated |= value.estimated;
    }
  }
  chart.note = StrCat("Counts are ", NormalisationText(flags.counters.normalisation),
                      " and latencies in cycles; a dash was not measured.",
                      estimated ? " Some figures are estimated: see --view table." : "");
  return chart;
}

// Whether the block is a memory chart of which every metric was chosen.
bool IsWholeMemoryChart(const CounterMetrics& metrics, const MetricBlock& block) {
  const MetricBlock& whole = *std::ranges::find(metrics.all.blocks, block.id, &MetricBlock::id);
  return std::ranges::equal(block.tables, whole.tables, [](const auto& part, const auto& all) {
    return all.chart == MetricTable::Chart::kMemoryChart &&
           part.metrics.size() == all.metrics.size();
  });
}

void AddBlockTables(const CounterMetrics& metrics, const MetricBlock& block,
                    const AnalyzeFlags& flags, Report& report, pb::SourceOutline::Model* model) {
  const bool named = !flags.counters.blocks.empty();
  const bool only_explains = !flags.counters.explain.empty();
  std::vector<std::pair<Table*, pb::SourceOutline::MetricTable>> tables;
  bool measured = false;
  for (const MetricTable& table : block.tables) {
    if (table.is_placeholder) continue;
    auto& [out, outline] = tables.emplace_back();
    out = &AddMetricTable(metrics, block, table, flags, report, outline);
    measured |= !out->hidden;
    if (model != nullptr) OutlineMetrics(metrics, table, flags, outline);
  }
  const bool drawn = flags.shows_charts() && !flags.spread && IsWholeMemoryChart(metrics, block);
  const bool replaced =
      (measured && drawn) || (block.experimental && !named && !flags.show_experimental_block);
  if (!measured && named && !tables.empty()) {
    Table& first = *tables.front().first;
    first.hidden = false;
    AppendToNote(first, "The source lacks the counters for these metrics; --explain names them.");
  }
  if (replaced && drawn) AddMemoryChart(metrics, block, flags, report).hidden = only_explains;
  // The terminal has no room for a drawing of each source, but the web page has.
  if (measured && flags.side_by_side && IsWholeMemoryChart(metrics, block))
    AddMemoryChart(metrics, block, flags, report).hidden = true;
  for (auto& [table, outline] : tables) {
    // Side by side, rows for each channel are too many to show unasked.
    const bool too_long = outline.per_channel() && !named && flags.view.empty();
    table->hidden |= replaced || only_explains || too_long;
    outline.set_shown(!table->hidden);
    if (model != nullptr) *model->add_tables() = std::move(outline);
  }
}

void AddSpreadTable(const CounterMetrics& metrics, const AnalyzeFlags& flags, Report& report) {
  Table& out = AddModelTable(metrics, report, "spread", "Spread Between Ranks",
                             {{"Metric_ID"}, {"Metric"}, {"Job"}, {"Unit"}});
  AddSpreadColumns(false, out);
  for (const auto& [table, metric] : metrics.WidestSpreads(flags.counters.blocks.empty())) {
    const double value = metrics.job.Of(0, metric->cells[table->MainColumn()]).value;
    out.rows.push_back({metric->id, metric->title, InShownUnit(value, *metric, flags),
                        IsTime(*metric) ? TimeUnitOf(flags).name : metric->unit});
    AppendSpread(metrics, *table, *metric, flags, out.rows.back());
  }
  out.shown_rows = 8;
  out.hidden = out.rows.empty();
  out.note =
      "The spread is the range over ranks, as a share of the job's value. --spread shows it in "
      "every table.";
}

void AddDefinitionTable(const CounterMetrics& metrics, Report& report) {
  Table& out = AddModelTable(metrics, report, "definitions", "Definitions",
                             {{"Metric_ID"},
                              {"Metric"},
                              {"Name", Style::kPlain, kHidden},
                              {"Unit", Style::kPlain, kHidden},
                              {"Description", Style::kProse},
                              {"Formula", Style::kProse},
                              {"Block_Alias", Style::kPlain, kHidden}});
  metrics.chosen.ForEachMetric(
      [&](const MetricBlock& block, const MetricTable& table, const Metric& metric) {
        if (metric.channel > 0) return;  // the other channels differ only in their number
        const std::optional<Formula>& formula = metric.cells[table.MainColumn()].formula;
        const std::string text = formula ? formula->ToString() : "None";
        out.rows.push_back({metric.id, metric.channel == 0 ? table.title : metric.title,
                            metric.name, metric.unit, metric.meaning,
                            text == "None" ? Cell() : Cell(text), block.alias});
      });
}

// `metric_definitions`, and `kernel_metrics` with a row for each cell of the job and each kernel.
void AddKernelMetricTables(const std::shared_ptr<const CounterMetrics>& metrics, Report& report) {
  Table& definitions = AddModelTable(
      *metrics, report, "metric_definitions", "Metric Definitions",
      {{"Metric_ID"}, {"Metric"}, {"Name"}, {"Description"}, {"Block"}, {"Table"}, {"Unit"}});
  metrics->chosen.ForEachMetric([&](const auto& block, const auto& table, const Metric& metric) {
    definitions.rows.push_back({metric.id, metric.title, metric.name, metric.meaning, block.title,
                                table.title, metric.unit});
  });
  Table& values =
      AddModelTable(*metrics, report, "kernel_metrics", "Metrics by Kernel",
                    {{"Kernel_Name", Style::kName}, {"Metric_ID"}, {"Column"}, {"Value"}});
  definitions.hidden = values.hidden = true;
  values.stream = [metrics](const RowSink& sink) {
    bool more = true;
    const auto give = [&](const Cell& name, const MetricValues& from, size_t group) {
      metrics->chosen.ForEachMetric([&](auto&, const MetricTable& table, const Metric& metric) {
        for (size_t i = 0; i < table.heads.size() && more; ++i) {
          if (!metric.cells[i].formula) continue;
          more = sink({name, metric.id, table.heads[i], from.Of(group, metric.cells[i]).value});
        }
      });
    };
    give(Cell(), metrics->job, 0);
    for (size_t i = 0; i < metrics->kernels.size() && more; ++i)
      give(metrics->kernels[i].name, metrics->per_kernel, i);
    return absl::OkStatus();
  };
}

}  // namespace

Table& MarkModel(const std::string& model, Table& table) {
  if (model.empty()) return table;
  StrAppend(&table.id, "@", model);
  StrAppend(&table.title, " (", model, ")");
  return table;
}

Table& AddModelTable(const CounterMetrics& metrics, Report& report, std::string id,
                     std::string title, std::vector<Column> columns) {
  return MarkModel(metrics.model,
                   report.AddTable(std::move(id), std::move(title), std::move(columns)));
}

std::string TitleOfMetrics(const MetricBlock& block, const MetricTable& table) {
  if (table.title.empty()) return block.title;
  if (block.title.empty() || ContainsIgnoringCase(table.title, block.title)) return table.title;
  return StrCat(block.title, ": ", table.title);
}

Cell UnitCell(const MetricTable& table, const Metric& metric, const AnalyzeFlags& flags) {
  if (table.Column("Unit") < 0) return {};
  return IsTime(metric) ? TimeUnitOf(flags).name : metric.unit;
}

Cell RankCell(const CounterMetrics& metrics, size_t rank) {
  const auto& [job, number] = metrics.ranks[rank];
  return job.empty() ? Cell(number) : Cell(StrCat(job, ":", number));
}

void AddMetricTables(const std::shared_ptr<const CounterMetrics>& metrics,
                     const AnalyzeFlags& flags, Report& report, pb::SourceOutline::Model* outline) {
  if (flags.counters.explain.empty() && metrics->ranks.size() > 1)
    AddSpreadTable(*metrics, flags, report);
  for (const MetricBlock& block : metrics->chosen.blocks) {
    AddBlockTables(*metrics, block, flags, report, outline);
    if (&block == FindRooflineBlock(metrics->chosen) && !metrics->roofline.points.empty())
      AddCounterRooflineTables(*metrics, flags, report);
  }
  if (metrics->ShowsWavefronts()) AddEngineTables(*metrics, report);
  if (metrics->counter_sources) AddExplanationTables(*metrics, report);
  if (flags.definitions) AddDefinitionTable(*metrics, report);
  if (flags.counters.per_kernel) AddKernelMetricTables(metrics, report);
}

}  // namespace purlin
