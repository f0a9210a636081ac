// Lists of blocks and metrics, without values.
#include <algorithm>
#include <cmath>

#include "commands/analyze/tables.h"
#include "gpu/chips.h"

namespace purlin {
namespace {

Table& AddMetricList(Report& report, std::string title) {
  Table& table = report.AddTable(
      "metrics", std::move(title),
      {{"Metric_ID"}, {"Metric"}, {"Name"}, {"Unit"}, {"Description", Style::kProse, true}});
  table.note =
      "-b and --explain take an ID or a name. IDs differ between GPUs, and names do not. "
      "--include-cols Description says what each means.";
  return table;
}

void ListBlocks(const MetricCatalogue& catalogue, std::string_view arch, Report& report) {
  Table& table = report.AddTable("blocks", StrCat("Blocks of ", arch),
                                 {{"Block", Style::kIdentifier}, {"Alias"}, {"Title"}, {"Tables"}});
  for (const MetricBlock& block : catalogue.blocks) {
    table.rows.push_back({block.id, block.alias, block.title, block.tables.size()});
  }
}

void ListMetrics(const MetricCatalogue& catalogue, std::string_view arch, Report& report) {
  Table& list = AddMetricList(report, StrCat("Metrics of ", arch));
  for (const MetricBlock& block : catalogue.blocks) {
    list.rows.push_back({StrCat(block.id), Upper(block.title), block.alias, "", ""});
    for (const MetricTable& table : block.tables) {
      list.rows.push_back({table.id, Upper(table.title), "", "", ""});
      for (const Metric& metric : table.metrics) {
        if (metric.channel < 0)
          list.rows.push_back({metric.id, metric.title, metric.name, metric.unit, metric.meaning});
      }
    }
  }
}

}  // namespace

absl::StatusOr<Report> ListCatalogue(const AnalyzeFlags& flags) {
  Report report;
  for (const auto& [gpu, list] : {std::pair(flags.list_blocks_of, &ListBlocks),
                                  std::pair(flags.list_metrics_of, &ListMetrics)}) {
    if (!gpu) continue;
    const Chip* chip = FindChip(*gpu);
    const std::string arch = chip != nullptr ? chip->gfx : Lower(*gpu);
    ASSIGN_OR_RETURN(const MetricCatalogue all,
                     LoadMetrics(arch, 0, {}, flags.counters, report.warnings));
    ASSIGN_OR_RETURN(const MetricCatalogue chosen, all.Select(flags.counters.blocks));
    list(chosen, arch, report);
  }
  return report;
}

absl::StatusOr<Report> ListAvailableMetrics(const SourceAnalysis& analysis,
                                            const AnalyzeFlags& flags) {
  Report report = {.warnings = analysis.Warnings()};
  Table& list = AddMetricList(report, "Available Metrics");
  list.columns.insert(list.columns.begin() + 4, {"Measured"});
  for (const auto& metrics : analysis.metrics) {
    for (const MetricBlock& block : metrics->chosen.blocks) {
      for (const MetricTable& table : block.tables) {
        if (table.is_placeholder) continue;
        const auto measured = [&](const Metric& metric) {
          return !std::isnan(metrics->CoverageOf(table, metric).percent);
        };
        Table head = {table.id, TitleOfMetrics(block, table)};
        MarkModel(metrics->model, head);
        list.rows.push_back(
            {head.id, Upper(head.title), "", "", std::ranges::any_of(table.metrics, measured), ""});
        if (table.title_head == "Channel") continue;
        for (const Metric& metric : table.metrics) {
          list.rows.push_back({metric.id, metric.title, metric.name, UnitCell(table, metric, flags),
                               measured(metric), metric.meaning});
        }
      }
    }
  }
  if (list.rows.empty()) {
    return FailedPrecondition(
        "the source has no hardware counters of a known GPU; --list-metrics ARCH lists what could "
        "be measured");
  }
  return report;
}

}  // namespace purlin
