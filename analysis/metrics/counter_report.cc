#include "analysis/metrics/counter_report.h"

#include <algorithm>

#include "analysis/metrics/explain.h"
#include "analysis/metrics/metric_tables.h"
#include "analysis/metrics/roofline_tables.h"
#include "analysis/metrics/verdict.h"
#include "gpu/metrics/panel_yaml.h"

namespace purlin {
namespace {

absl::StatusOr<std::vector<std::string>> ExplainedIds(const MetricRun& run) {
  std::vector<std::string> ids;
  for (const std::string& key : run.flags.Texts("explain")) {
    if (const Metric* metric = run.all.Find(key).metric) {
      ids.push_back(metric->id);
    } else if (run.all.Select({key}).ok()) {
      ids.push_back(key);
    } else {
      return NotFound(
          "--explain '%s' is not the ID, name or title of a metric of the %s; "
          "--list-available-metrics shows them",
          key, run.group.gpu.name);
    }
  }
  return ids;
}

// The blocks that were profiled, and those that no profiler knows of.
std::vector<std::string> ProfiledBlocks(const MetricRun& run, const std::set<int>& built_in) {
  const std::optional<std::set<std::string>>& profiled = run.group.profiled_blocks;
  std::vector<std::string> ids;
  if (!profiled || profiled->empty()) return ids;
  bool any_known = false;
  for (const MetricBlock& block : run.all.blocks) {
    const bool named = profiled->contains(StrCat(block.id)) || profiled->contains(block.alias);
    any_known |= named;
    if (named || !built_in.contains(block.id)) ids.push_back(StrCat(block.id));
  }
  return any_known ? ids : std::vector<std::string>();
}

void AddBlock(const MetricRun& run, const MetricBlock& block, Report& report) {
  const bool named = run.flags.Has("block");
  const MetricBlock& whole = *std::ranges::find(run.all.blocks, block.id, &MetricBlock::id);
  const auto is_drawn = [&](size_t i) {
    return whole.tables[i].chart == MetricTable::Chart::kMemoryChart &&
           block.tables[i].metrics.size() == whole.tables[i].metrics.size();
  };
  bool drawn =
      run.ShowsCharts() && block.tables.size() == whole.tables.size() && !run.flags.Has("spread");
  for (size_t i = 0; drawn && i < block.tables.size(); ++i) drawn = is_drawn(i);

  std::vector<Table*> tables;
  for (const MetricTable& table : block.tables) {
    if (table.kind != MetricTable::Kind::kMetrics) continue;
    Table& out = *tables.emplace_back(&AddMetricTable(run, block, table, report));
    if (table.Column("Peak (Empirical)") >= 0) AddNote(out, run.group.gpu.peaks_note);
  }
  const bool measured =
      std::ranges::any_of(tables, [](const Table* table) { return !table->hidden; });
  if (!measured && named && !tables.empty()) {
    tables.front()->hidden = false;
    AddNote(*tables.front(),
            "The source lacks the counters for these metrics; --explain names them.");
  } else if ((measured && drawn) ||
             (block.experimental && !named && !run.flags.Has("membw-analysis"))) {
    for (Table* table : tables) table->hidden = true;
    if (drawn) AddMemoryChart(run, block, report);
  }
}

}  // namespace

void AddSystemInfo(const std::vector<GpuGroup>& groups, bool shown, const Flags& flags,
                   Report& report) {
  Table& table = report.AddTable("1.1", "System Info", {{"Field"}});
  std::map<std::string, size_t> positions;
  for (const GpuGroup& group : groups) {
    table.columns.push_back(
        {table.columns.size() == 1 ? "Info" : StrCat("Info (model ", table.columns.size(), ")")});
    for (const auto& [name, value] : group.gpu.system) {
      const auto [entry, added] = positions.try_emplace(name, table.rows.size());
      if (added) table.rows.emplace_back(groups.size() + 1)[0] = name;
      table.rows[entry->second][table.columns.size() - 1] = value;
    }
  }
  const bool asked = flags.Has("block") || flags.Has("specs");
  const bool has_counters =
      std::ranges::any_of(groups, [](const GpuGroup& group) { return !group.counters.empty(); });
  table.hidden = !shown || (!asked && (!has_counters || table.rows.empty()));
  if (!flags.Has("per-kernel")) return;

  Table& facts =
      report.AddTable("workload_facts", "Workload Facts", {{"Kind"}, {"Name"}, {"Value"}});
  facts.hidden = true;
  const GpuProfile& gpu = groups.front().gpu;
  for (const auto& [name, value] : gpu.system) facts.rows.push_back({"system", name, value});
  for (const auto& [name, value] : gpu.settings) facts.rows.push_back({"settings", name, value});
  for (const auto& [name, peak] : gpu.peaks) {
    std::string text;
    AppendDouble(peak, text);
    facts.rows.push_back({"peaks", name.substr(0, name.find('_')), text});
  }
}

absl::Status ChooseMetrics(MetricRun& run, Report& report) {
  const GpuProfile& gpu = run.group.gpu;
  MetricOptions options = {.arch = gpu.arch,
                           .l2_channels = static_cast<int>(gpu.Figure("total_l2_chan"))};
  ASSIGN_OR_RETURN(options.normalisation,
                   ParseNormalisation(run.flags.Text("normal-unit", "per_kernel")));
  ASSIGN_OR_RETURN(run.all, BuiltInMetrics(options));
  std::set<int> built_in;
  for (const MetricBlock& block : run.all.blocks) built_in.insert(block.id);
  if (run.flags.Has("config-dir")) {
    const std::vector<PanelFile> files = PanelFilesOf(run.flags.Files("config-dir"));
    ASSIGN_OR_RETURN(
        const std::vector<std::string> warnings,
        AddPanels(files, options, {run.group.counters.begin(), run.group.counters.end()}, run.all));
    report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
  }
  std::vector<std::string> selectors = run.flags.Texts("block");
  if (run.flags.Has("explain")) {
    ASSIGN_OR_RETURN(selectors, ExplainedIds(run));
  } else if (selectors.empty()) {
    selectors = ProfiledBlocks(run, built_in);
  }
  ASSIGN_OR_RETURN(run.chosen, run.all.Select(selectors));
  return absl::OkStatus();
}

absl::Status AddMetrics(const std::shared_ptr<MetricRun>& run, Report& report) {
  const bool only_explains = run->flags.Has("explain");
  WantMetricTables(*run);
  if (!only_explains) {
    WantVerdict(*run);
    WantRoofline(*run);
  }
  RETURN_IF_ERROR(run->Evaluate());

  const size_t before = report.tables.size();
  if (!only_explains) {
    AddVerdict(*run, report);
    // Moving it to the front keeps several models' verdicts together.
    if (report.tables.size() > before) {
      const auto place = std::ranges::find_if(
          report.tables, [](const Table& table) { return !table.id.starts_with("verdict"); });
      std::rotate(place, std::prev(report.tables.end()), report.tables.end());
    }
    AddSpread(*run, report);
  }
  for (const MetricBlock& block : run->chosen.blocks) {
    AddBlock(*run, block, report);
    if (!only_explains && &block == FindRooflineBlock(run->chosen))
      RETURN_IF_ERROR(AddRoofline(*run, report));
  }
  if (only_explains) {
    for (size_t i = before; i < report.tables.size(); ++i) report.tables[i].hidden = true;
  }
  if (only_explains || run->flags.Has("debug")) RETURN_IF_ERROR(AddExplanations(*run, report));
  if (run->flags.Has("definitions")) AddDefinitions(*run, report);
  if (run->flags.Has("per-kernel")) AddKernelMetrics(run, report);
  return absl::OkStatus();
}

}  // namespace purlin
