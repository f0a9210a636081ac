#include "commands/analyze/listings.h"

#include <algorithm>

#include "commands/analyze/metric_table.h"
#include "gpu/chips.h"
#include "gpu/metrics/panel_yaml.h"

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

absl::StatusOr<Report> ListCatalogue(const Flags& flags) {
  Report report;
  for (const std::string_view flag : {"list-blocks", "list-metrics"}) {
    if (!flags.Has(flag)) continue;
    const Chip* chip = FindChip(flags.Text(flag));
    MetricOptions options = {.arch = chip != nullptr ? chip->gfx : Lower(flags.Text(flag))};
    ASSIGN_OR_RETURN(options.normalisation,
                     ParseNormalisation(flags.Text("normal-unit", "per_kernel")));
    ASSIGN_OR_RETURN(MetricCatalogue catalogue, BuiltInMetrics(options));
    if (flags.Has("config-dir")) {
      const std::vector<PanelFile> files = PanelFilesOf(flags.Files("config-dir"));
      ASSIGN_OR_RETURN(report.warnings, AddPanels(files, options, {}, catalogue));
    }
    ASSIGN_OR_RETURN(const MetricCatalogue chosen, catalogue.Select(flags.Texts("block")));
    (flag == "list-blocks" ? ListBlocks : ListMetrics)(chosen, options.arch, report);
  }
  return report;
}

absl::StatusOr<Report> ListMetricsOf(const Report& analysis) {
  Report report = {.warnings = analysis.warnings};
  Table& list = AddMetricList(report, "Available Metrics");
  list.columns.insert(list.columns.begin() + 4, {"Measured"});
  for (const Table& table : analysis.tables) {
    if (!IsMetricTable(table)) continue;
    const auto measured = [&](const Row& row) { return !table.At(row, "Coverage(%)").is_null(); };
    list.rows.push_back(
        {table.id, Upper(table.title), "", "", std::ranges::any_of(table.rows, measured), ""});
    if (table.FindColumn("Channel")) continue;
    for (const Row& row : table.rows) {
      list.rows.push_back({row[0], row[1], table.At(row, "Name"), table.At(row, "Unit"),
                           measured(row), table.At(row, "Description")});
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
