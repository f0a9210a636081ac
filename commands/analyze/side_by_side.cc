#include "commands/analyze/side_by_side.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "analysis/metrics/differences.h"
#include "base/strings.h"
#include "commands/analyze/tables.h"
#include "gpu/product_name.h"
#include "report/merged_table.h"
#include "report/row_writer.h"

namespace purlin {
namespace {

using OutlineModel = pb::SourceOutline::Model;
using OutlineTable = pb::SourceOutline::MetricTable;

void AddSourceList(const std::vector<ComparedSource>& sources, Report& report) {
  const bool filtered =
      std::ranges::any_of(sources, [](const auto& source) { return !source.filters.empty(); });
  RowWriter rows(report, "sources", "Sources");
  for (const ComparedSource& source : sources) {
    rows.Next().Show("Mark", StrCat("#", &source - sources.data() + 1)).Show("Source", source.name);
    rows.Show("GPU", TextOrNull(source.outline.gpu()));
    rows.Show("Filters", source.filters, Style::kProse, filtered);
    for (const std::string& warning : source.report.warnings)
      report.warnings.push_back(StrCat(source.name, ": ", warning));
  }
  rows.table().note = "Changes are against #1, whose columns carry no mark.";
}

const OutlineModel* FindModel(const ComparedSource& source, const std::string& name) {
  const auto found = std::ranges::find(source.outline.models(), name, &OutlineModel::name);
  return found == source.outline.models().end() ? nullptr : &*found;
}

// Beside a source with several GPU models, only tables of one model pair. So the other sources'
// tables take their model's name too. Returns the first model that all have.
std::optional<std::string> PairModels(std::vector<ComparedSource>& sources, Report& report) {
  std::vector<std::string> named;
  for (const ComparedSource& source : sources) {
    for (const OutlineModel& model : source.outline.models()) {
      if (!model.name().empty() && std::ranges::count(named, model.name()) == 0)
        named.push_back(model.name());
    }
  }
  if (named.empty()) return "";
  for (ComparedSource& source : sources) {
    const auto name = std::ranges::find_if(
        named, [&](const std::string& model) { return ProductNames(source.outline.gpu(), model); });
    if (name == named.end() || source.outline.models_size() != 1) continue;
    source.outline.mutable_models(0)->set_name(*name);
    for (const OutlineTable& table : source.outline.models(0).tables())
      MarkModel(*name, source.report.tables[table.position()]);
  }
  std::optional<std::string> shared;
  for (const std::string& model : named) {
    const auto lacking = std::ranges::find_if(
        sources, [&](const ComparedSource& source) { return FindModel(source, model) == nullptr; });
    if (lacking != sources.end()) {
      report.warnings.push_back(StrCat(lacking->name, " has no metrics of an ", model,
                                       " to compare; --rank picks one of a source's GPU models"));
    } else if (!shared) {
      shared = model;
    }
  }
  return shared;
}

void AddWhatDiffers(const std::vector<ComparedSource>& sources,
                    const SourceDifferences& differences, Report& report) {
  Table& table =
      report.AddTable("differences_summary", "What Differs", {{"Topic"}, {"Text", Style::kProse}});
  table.view = "labelled";
  const auto add_hardware = [&](std::span<const std::string> names, size_t user, size_t other) {
    if (names.empty()) return;
    table.rows.push_back(
        {"Hardware",
         StrCat("#", user + 1, " uses ", Join(names.first(names.size() - 1), ", "),
                names.size() > 1 ? " and " : "", names.back(), "; #", other + 1, " does not.")});
  };
  const auto launches = [](const pb::SourceOutline& source) {
    return StrCat(Counted(source.launches(), "launch", "launches"), " of ",
                  HumanDuration(source.mean_launch_ns()));
  };
  const pb::SourceOutline& first = sources[0].outline;
  for (size_t i = 1; i < sources.size(); ++i) {
    const pb::SourceOutline& other = sources[i].outline;
    if (first.mean_launch_ns() > 0 && other.mean_launch_ns() > 0) {
      table.rows.push_back(
          {"Time", absl::StrFormat("#%d has %s on average, and #1 %s: %+.1f%% a launch.", i + 1,
                                   launches(other), launches(first),
                                   PercentChange(first.mean_launch_ns(), other.mean_launch_ns()))});
    }
    add_hardware(differences.hardware[i].only_here, i, 0);
    add_hardware(differences.hardware[i].only_in_first, 0, i);
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    for (const OutlineModel& model : sources[i].outline.models()) {
      const std::string name = sources[i].outline.models_size() > 1 ? " " + model.name() : "";
      if (model.has_bottleneck())
        table.rows.push_back({StrCat("Bottleneck #", i + 1, name), model.bottleneck()});
    }
  }
  table.hidden = table.rows.empty();
}

// The shortest part of a table's title that names its block: "LDS" of "Local Data Share (LDS):
// ...".
std::string BlockOfTitle(std::string title) {
  title = title.substr(0, title.find(':'));
  if (const size_t dash = title.find(" - "); dash != std::string::npos) title.erase(0, dash + 3);
  const size_t open = title.find('(');
  if (open == std::string::npos || !title.ends_with(')')) return title;
  return title.substr(open + 1, title.size() - open - 2);
}

// Metrics come from the tables of `model`, if there is one.
void AddLargestDifferences(const std::vector<ComparedSource>& sources,
                           const std::optional<std::string>& model, Report& report) {
  std::vector<const OutlineModel*> models(sources.size());
  for (size_t i = 0; i < sources.size() && model; ++i) models[i] = FindModel(sources[i], *model);
  const SourceDifferences differences = FindDifferences(models);
  AddWhatDiffers(sources, differences, report);

  const std::string of_model = model && !model->empty() ? StrCat(" (", *model, ")") : "";
  Table& table = report.AddTable("differences", "Largest Differences" + of_model,
                                 {{"Metric_ID"}, {"Metric"}, {"Value"}});
  for (size_t i = 1; i < sources.size(); ++i) {
    const std::string mark = sources.size() > 2 ? SourceMark(i) : "";
    table.columns.insert(table.columns.end(), {{"Value" + SourceMark(i)},
                                               {"Change(%)" + mark},
                                               {"Abs Diff" + mark, Style::kPlain, true}});
  }
  table.columns.insert(table.columns.end(), {{"Unit"}, {"Name", Style::kPlain, true}});
  for (const auto& [home, metric, values, weight] : differences.metrics) {
    // Outside block 2 a title such as "Utilization" needs its table's.
    const std::string& title = sources[0].report.tables[home->position()].title;
    const std::string block = BlockOfTitle(title.substr(0, title.size() - of_model.size())) + ": ";
    Row& row = table.rows.emplace_back(
        Row{metric->id(), (metric->name().starts_with("sol.") ? "" : block) + metric->title(),
            values[0]});
    for (const double value : std::span(values).subspan(1))
      row.insert(row.end(), {value, PercentChange(values[0], value), value - values[0]});
    row.insert(row.end(), {metric->has_unit() ? Cell(metric->unit()) : Cell(), metric->name()});
  }
  table.shown_rows = 12;
  table.hidden = !differences.first_has_metrics;
  table.note = table.rows.empty()
                   ? StrCat("No metric that the sources share differs by ", kMinDifferencePercent,
                            "% or more.")
                   : "First come the units that one source keeps busy and another does not.";
}

// One table of metrics, for all sources. It has the columns of the first table that it took.
struct MergedMetrics {
  const Table* first;
  const OutlineTable* outline;
  std::string id;
  MergedTable merged;
};

Table LayOutMetrics(MergedMetrics metrics, size_t sources, bool all_columns) {
  auto& [first, outline, id, merged] = metrics;
  for (size_t i = 0; i < first->columns.size(); ++i) {
    Column column = first->columns[i];
    // Ranks are named with text too, but differ between sources.
    if (column.style != Style::kIdentifier && merged.AnyHasText(column)) {
      merged.AddShared(column);
      continue;
    }
    const bool is_main = i == outline->main_column();
    const bool is_own = i < outline->end_of_own_columns();
    if (is_own && !is_main && !all_columns && !outline->all_columns_main()) column.hidden = true;
    if (i == outline->coverage_column()) column.hidden = !merged.AnyShows(column);
    for (size_t source = 0; source < sources; ++source) {
      merged.AddOfSource(column, source);
      if (source > 0 && is_own) merged.AddChanges(column, source, is_main);
    }
  }
  const Column metric_id = {first->columns[0].name, Style::kPlain, true};
  for (size_t source = 1; source < sources; ++source) merged.AddOfSource(metric_id, source);
  return std::move(merged).Finish(id, first->title);
}

// For each of the sources' tables of metrics, the merged table that takes its place, if any.
using Replacements = std::map<const Table*, std::optional<Table>>;

// A row goes to the table where the earliest source has its name. A row that is new goes to the
// table of the same ID and title, if there is one.
Replacements MergeMetricTables(const std::vector<ComparedSource>& sources, bool all_columns) {
  Replacements replacements;
  std::deque<MergedMetrics> all;
  std::map<std::string, MergedMetrics*> by_name;
  for (size_t source = 0; source < sources.size(); ++source) {
    std::map<std::string, MergedMetrics*> new_names;
    for (const OutlineModel& model : sources[source].outline.models()) {
      for (const OutlineTable& outline : model.tables()) {
        const Table& table = sources[source].report.tables[outline.position()];
        replacements[&table];
        const auto twin = std::ranges::find_if(all, [&](const MergedMetrics& other) {
          return other.first->id == table.id && other.first->title == table.title;
        });
        MergedMetrics* own = twin == all.end() ? nullptr : &*twin;
        for (int row = 0; row < outline.metrics_size(); ++row) {
          const std::string& name = outline.metrics(row).name();
          // A source with several GPU models has each name once for each.
          const auto known = model.name().empty() ? by_name.find(name) : by_name.end();
          if (known == by_name.end() && own == nullptr) {
            const bool taken = std::ranges::count(all, table.id, &MergedMetrics::id) > 0;
            own = &all.emplace_back(MergedMetrics{&table, &outline,
                                                  table.id + (taken ? SourceMark(source, "") : ""),
                                                  MergedTable(sources.size())});
          }
          MergedMetrics* target = known == by_name.end() ? own : known->second;
          target->merged.AddRow(source, name, table, table.rows[row]);
          if (model.name().empty()) new_names.emplace(name, target);
        }
      }
    }
    by_name.merge(new_names);
  }
  for (MergedMetrics& metrics : all) {
    std::optional<Table>& replacement = replacements[metrics.first];
    replacement = LayOutMetrics(std::move(metrics), sources.size(), all_columns);
  }
  return replacements;
}

// Each source's first GPU model, field by field.
void MergeSystems(const std::vector<ComparedSource>& sources, Replacements& replacements) {
  MergedTable merged(sources.size());
  bool hidden = true;
  for (size_t i = 0; i < sources.size(); ++i) {
    const Table& table = sources[i].report.tables[sources[i].outline.system_position()];
    for (const Row& row : table.rows) merged.AddRow(i, row[0].text(), table, row);
    hidden &= table.hidden;
    replacements[&table];
  }
  const Table& first = sources[0].report.tables[sources[0].outline.system_position()];
  merged.AddShared(first.columns[0]);
  for (size_t i = 0; i < sources.size(); ++i) merged.AddOfSource(first.columns[1], i);
  replacements[&first].emplace(std::move(merged).Finish(first.id, first.title)).hidden = hidden;
}

}  // namespace

void AttachOutline(const pb::SourceOutline& outline, Report& report) {
  report.AddTable("outline", "", {{"Message"}}).rows = {{outline.SerializeAsString()}};
}

absl::StatusOr<pb::SourceOutline> DetachOutline(Report& report) {
  pb::SourceOutline outline;
  const Table* last = report.tables.empty() ? nullptr : &report.tables.back();
  if (last == nullptr || last->columns.size() != 1 || last->rows.size() != 1 ||
      !outline.ParseFromString(last->rows[0][0].text())) {
    return FailedPrecondition("its server runs another version of purlin, and cannot compare it");
  }
  report.tables.pop_back();
  return outline;
}

Report SideBySide(std::vector<ComparedSource> sources, bool all_columns) {
  Report report;
  AddSourceList(sources, report);
  const std::optional<std::string> model = PairModels(sources, report);
  AddLargestDifferences(sources, model, report);
  Replacements replacements = MergeMetricTables(sources, all_columns);
  MergeSystems(sources, replacements);

  // Tables come in the order of the earliest source that has them, with their namesakes after them.
  std::vector<std::vector<Table>> groups;
  std::map<std::string, size_t> positions;
  for (size_t source = 0; source < sources.size(); ++source) {
    for (Table& table : sources[source].report.tables) {
      if (const auto found = replacements.find(&table); found != replacements.end()) {
        if (found->second) groups.emplace_back().push_back(*std::move(found->second));
        continue;
      }
      const auto [entry, added] = positions.try_emplace(table.id, groups.size());
      if (added) groups.emplace_back();
      table.id += SourceMark(source, "");
      StrAppend(&table.title, " #", source + 1);
      groups[entry->second].push_back(std::move(table));
    }
  }
  for (std::vector<Table>& group : groups)
    std::ranges::move(group, std::back_inserter(report.tables));
  return report;
}

}  // namespace purlin
