#include "commands/analyze/side_by_side.h"

#include <algorithm>
#include <map>
#include <set>

#include "commands/analyze/metric_table.h"
#include "gpu/product_name.h"

namespace purlin {
namespace {

// One table of the catalogue, as each source has it.
class TableMerger {
 public:
  explicit TableMerger(size_t sources) : tables_(sources) {}

  void AddRow(size_t source, const Table& table, const Row& row) {
    if (tables_[source] == nullptr) tables_[source] = &table;
    const auto [entry, added] = positions_.try_emplace(table.At(row, "Name").text(), rows_.size());
    if (added) rows_.emplace_back(tables_.size());
    rows_[entry->second][source] = {&table, &row};
  }

  Table Finish(const std::string& id, bool all_columns) const {
    const size_t owner =
        std::ranges::find_if(tables_, [](const Table* table) { return table; }) - tables_.begin();
    const Table& first = *tables_[owner];
    Table out = {
        .id = id, .title = first.title, .rows = std::vector<Row>(rows_.size()), .hidden = true};
    AddShared(first.columns[0], out);
    AddShared(first.columns[1], out);
    const bool several_main = first.FindColumn("Channel") && !first.FindColumn("Median");
    for (size_t i = kFirstMetricColumn; i < first.columns.size(); ++i) {
      Column column = first.columns[i];
      const bool is_main = i == MainMetricColumn(first);
      const bool is_own = i < EndOfMetricColumns(first);
      if (IsDescriptive(column.name)) {
        AddShared(column, out);
        continue;
      }
      if (is_own && !is_main && !all_columns && !several_main) column.hidden = true;
      if (column.name == "Coverage(%)") column.hidden = !AnyShows(column.name);
      AddCompared(column, is_main, is_own, out);
    }
    for (size_t source = 1; source < tables_.size(); ++source) {
      AddColumn({"Metric_ID" + SourceMark(source), Style::kPlain, true}, out,
                [&](const Versions& row) { return row[source].At("Metric_ID"); });
    }
    for (size_t source = 0; source < tables_.size(); ++source) {
      const Table* table = tables_[source];
      if (table == nullptr || table->hidden) continue;
      out.hidden = false;
      if (!table->note.empty()) StrAppend(&out.note, "#", source + 1, ": ", table->note, "\n");
    }
    return out;
  }

 private:
  struct Version {
    const Table* table = nullptr;
    const Row* row = nullptr;

    Cell At(std::string_view column) const {
      return row == nullptr ? Cell() : table->At(*row, column);
    }
  };
  using Versions = std::vector<Version>;

  bool IsDescriptive(std::string_view name) const {
    return name != "Min At" && name != "Max At" &&
           std::ranges::any_of(rows_, [&](const Versions& row) {
             return std::ranges::any_of(
                 row, [&](const Version& version) { return version.At(name).is_text(); });
           });
  }

  bool AnyShows(std::string_view name) const {
    return std::ranges::any_of(tables_, [&](const Table* table) {
      const std::optional<size_t> column =
          table == nullptr ? std::nullopt : table->FindColumn(name);
      return column && !table->columns[*column].hidden;
    });
  }

  template <typename Value>
  void AddColumn(Column column, Table& out, Value value) const {
    out.columns.push_back(std::move(column));
    for (size_t i = 0; i < rows_.size(); ++i) out.rows[i].emplace_back(value(rows_[i]));
  }

  void AddShared(const Column& column, Table& out) const {
    AddColumn(column, out, [&](const Versions& row) {
      return std::ranges::find_if(row, [](const Version& version) { return version.row; })
          ->At(column.name);
    });
  }

  void AddCompared(const Column& column, bool is_main, bool has_changes, Table& out) const {
    const std::string& name = column.name;
    const std::string prefix = is_main ? "" : name + " ";
    for (size_t source = 0; source < tables_.size(); ++source) {
      AddColumn({name + SourceMark(source), column.style, column.hidden}, out,
                [&](const Versions& row) { return row[source].At(name); });
      if (source == 0 || !has_changes) continue;
      // With two sources it is plain whose change is meant.
      const std::string mark = tables_.size() > 2 ? SourceMark(source) : "";
      AddColumn({StrCat(prefix, "Change(%)", mark), Style::kPlain, column.hidden}, out,
                [&](const Versions& row) {
                  return PercentChange(row[0].At(name).number(), row[source].At(name).number());
                });
      AddColumn({StrCat(prefix, "Abs Diff", mark), Style::kPlain, column.hidden || !is_main}, out,
                [&](const Versions& row) {
                  return row[source].At(name).number() - row[0].At(name).number();
                });
    }
  }

  std::vector<const Table*> tables_;  // null where a source lacks it
  std::map<std::string, size_t> positions_;
  std::vector<Versions> rows_;
};

// A row goes to the table where the earliest source has its name. A row that is new goes to the
// table of the same ID and title, if there is one.
std::map<const Table*, Table> MergeMetricTables(const std::vector<ComparedSource>& sources,
                                                bool all_columns) {
  struct Home {
    const Table* first;
    std::string id;
    TableMerger merger;
  };
  std::deque<Home> homes;
  std::map<std::string, Home*> by_name;
  for (size_t source = 0; source < sources.size(); ++source) {
    std::map<std::string, Home*> new_names;
    for (const Table& table : sources[source].report.tables) {
      if (!IsMetricTable(table)) continue;
      const auto twin = std::ranges::find_if(homes, [&](const Home& home) {
        return home.first->id == table.id && home.first->title == table.title;
      });
      Home* own = twin == homes.end() ? nullptr : &*twin;
      for (const Row& row : table.rows) {
        const std::string& name = table.At(row, "Name").text();
        // A source with several GPU models has each name once for each.
        const auto known = Contains(table.id, "@") ? by_name.end() : by_name.find(name);
        if (known == by_name.end() && own == nullptr) {
          const bool taken = std::ranges::count(homes, table.id, &Home::id) > 0;
          own = &homes.emplace_back(Home{&table, table.id + (taken ? SourceMark(source, "") : ""),
                                         TableMerger(sources.size())});
        }
        Home* home = known == by_name.end() ? own : known->second;
        home->merger.AddRow(source, table, row);
        if (!Contains(table.id, "@")) new_names.emplace(name, home);
      }
    }
    by_name.merge(new_names);
  }
  std::map<const Table*, Table> merged;
  for (const Home& home : homes) merged[home.first] = home.merger.Finish(home.id, all_columns);
  return merged;
}

Table MergeSystemInfo(const std::vector<ComparedSource>& sources) {
  Table out = {.id = "1.1", .title = "System Info", .columns = {{"Field"}}, .hidden = true};
  std::map<std::string, size_t> positions;
  for (size_t source = 0; source < sources.size(); ++source) {
    out.columns.push_back({"Info" + SourceMark(source)});
    const Table* table = sources[source].report.FindTable("1.1");
    if (table == nullptr) continue;
    out.hidden &= table->hidden;
    for (const Row& row : table->rows) {
      const auto [entry, added] = positions.try_emplace(row[0].text(), out.rows.size());
      if (added) out.rows.emplace_back(sources.size() + 1)[0] = row[0];
      out.rows[entry->second][source + 1] = row[1];
    }
  }
  return out;
}

std::vector<std::string> ModelsOf(const Report& report) {
  std::vector<std::string> models;
  for (const Table& table : report.tables) {
    if (IsMetricTable(table) && std::ranges::count(models, ModelOfTable(table)) == 0) {
      models.push_back(ModelOfTable(table));
    }
  }
  return models;
}

std::string GpuOf(const Report& report) {
  std::map<std::string, std::string> system;
  if (const Table* info = report.FindTable("1.1")) {
    for (const Row& row : info->rows) system[row[0].text()] = row[1].text();
  }
  return system[system.contains("gpu_model") ? "gpu_model" : "gpu_arch"];
}

// Beside a source with several GPU models, only tables of one model pair. So the other sources'
// tables take their model's name too. Returns the first model that all have.
std::optional<std::string> PairModels(std::vector<ComparedSource>& sources, Report& report) {
  std::vector<std::string> named;
  for (const ComparedSource& source : sources) {
    for (const std::string& model : ModelsOf(source.report)) {
      if (!model.empty() && std::ranges::count(named, model) == 0) named.push_back(model);
    }
  }
  if (named.empty()) return "";
  for (ComparedSource& source : sources) {
    const std::string gpu = GpuOf(source.report);
    const auto model = std::ranges::find_if(
        named, [&](const std::string& name) { return ProductNames(gpu, name); });
    for (Table& table : source.report.tables) {
      if (model == named.end() || !IsMetricTable(table) || !ModelOfTable(table).empty()) continue;
      StrAppend(&table.id, "@", *model);
      StrAppend(&table.title, " (", *model, ")");
    }
  }
  std::optional<std::string> shared;
  for (const std::string& model : named) {
    const auto lacking = std::ranges::find_if(sources, [&](const ComparedSource& source) {
      return std::ranges::count(ModelsOf(source.report), model) == 0;
    });
    if (lacking != sources.end()) {
      report.warnings.push_back(StrCat(lacking->name, " has no metrics of an ", model,
                                       " to compare; --rank picks one of a source's GPU models"));
    } else if (!shared) {
      shared = model;
    }
  }
  return shared;
}

void AddSourceList(const std::vector<ComparedSource>& sources, Report& report) {
  const bool filtered =
      std::ranges::any_of(sources, [](const auto& source) { return !source.filters.empty(); });
  Table& list = report.AddTable(
      "sources", "Sources", {{"Mark"}, {"Source"}, {"GPU"}, {"Filters", Style::kProse, !filtered}});
  for (const ComparedSource& source : sources) {
    const std::string gpu = GpuOf(source.report);
    list.rows.push_back({StrCat("#", list.rows.size() + 1), source.name,
                         gpu.empty() ? Cell() : Cell(gpu), source.filters});
    for (const std::string& warning : source.report.warnings)
      report.warnings.push_back(StrCat(source.name, ": ", warning));
  }
  list.note = "Changes are against #1, whose columns carry no mark.";
}

}  // namespace

double PercentChange(double before, double after) {
  if (before == after) return 0;
  return before == 0 ? kNullDouble : 100 * (after - before) / std::abs(before);
}

Report SideBySide(std::vector<ComparedSource> sources, bool all_columns) {
  Report report;
  AddSourceList(sources, report);
  const std::optional<std::string> model = PairModels(sources, report);
  AddLargestDifferences(sources, model, report);
  std::map<const Table*, Table> merged = MergeMetricTables(sources, all_columns);
  const Table system = MergeSystemInfo(sources);

  // Tables come in the order of the earliest source that has them, with their namesakes after them.
  std::set<std::string> done;
  for (const ComparedSource& owner : sources) {
    for (const Table& table : owner.report.tables) {
      if (const auto found = merged.find(&table); found != merged.end())
        report.tables.push_back(std::move(found->second));
      if (IsMetricTable(table) || !done.insert(table.id).second) continue;
      if (table.id == system.id) {
        report.tables.push_back(system);
        continue;
      }
      for (size_t source = 0; source < sources.size(); ++source) {
        const Table* own = sources[source].report.FindTable(table.id);
        if (own == nullptr) continue;
        Table& copy = report.tables.emplace_back(*own);
        copy.id += SourceMark(source, "");
        StrAppend(&copy.title, " #", source + 1);
        copy.hidden |= table.id.starts_with("verdict");  // the summary of differences quotes it
      }
    }
  }
  return report;
}

}  // namespace purlin
