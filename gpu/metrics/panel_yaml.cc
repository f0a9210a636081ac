#include "gpu/metrics/panel_yaml.h"

#include <absl/strings/str_replace.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/line_reader.h"
#include "base/numbers.h"
#include "base/status.h"
#include "base/strings.h"
#include "gpu/metrics/definitions.h"
#include "gpu/metrics/panel_formula.h"

namespace purlin {
namespace {

// These three bound the memory and time that a user's panels can take. They are judgements, but for
// the repeats, which must allow a row for each L2 channel.
constexpr size_t kMaxFileBytes = 4 << 20;
constexpr int64_t kMaxRepeats = kMaxL2Channels;
// Over all files. YAML aliases and placeholder ranges let a small file stand for a huge one.
constexpr size_t kMaxSize = 2 << 20;

// A missing key reads as null, and so does any key of something that is not a map.
YAML::Node Child(const YAML::Node& node, const std::string& key) {
  return node.IsMap() && node[key].IsDefined() ? node[key] : YAML::Node();
}

std::string TextOf(const YAML::Node& node) {
  return node.IsScalar() ? std::string(Trim(node.Scalar())) : "";
}

MetricTable::Chart ChartOf(const std::string& style) {
  using enum MetricTable::Chart;
  if (style == "mem_chart") return kMemoryChart;
  return style == "Roofline" ? kRoofline : kNone;
}

// What all the files share.
struct PanelContext {
  const MetricOptions& options;
  const MetricCatalogue& built_in;
  PanelVocabulary vocabulary;
  std::vector<std::string> warnings;
  size_t size = 0;
};

class PanelReader {
 public:
  PanelReader(const NamedText& file, PanelContext& context) : file_(file), context_(context) {}

  absl::StatusOr<MetricBlock> Read() {
    if (file_.contents.size() > kMaxFileBytes) {
      return InvalidArgument("%s: too large for a panel", file_.name);
    }
    const absl::StatusOr<std::string> text = DecodeText(file_.contents);
    RETURN_IF_ERROR(WithContext(text.status(), file_.name));
    text_ = WithLineFeeds(*text);
    try {
      return ReadBlock(YAML::Load(text_));
    } catch (const YAML::Exception& error) {
      return InvalidArgument("%s:%d: %s", file_.name, std::max(error.mark.line + 1, 1), error.msg);
    }
  }

 private:
  struct Column {
    std::string key;
    std::string head;
  };
  // One copy of a row that is repeated over a range.
  struct Repeat {
    std::string placeholder;
    int index = -1;

    std::string Fill(const std::string& text) const {
      return index < 0 ? text : absl::StrReplaceAll(text, {{placeholder, StrCat(index)}});
    }
  };

  // A value may span lines; `word` says which of them is meant.
  std::string Place(const YAML::Node& node, std::string_view word = {}) const {
    const YAML::Mark mark = node.Mark();
    int64_t line = std::max(mark.line + 1, 1);
    const std::string_view rest =
        std::string_view(text_).substr(std::min<size_t>(mark.pos, text_.size()));
    if (const size_t at = FindWord(rest, word); at != std::string_view::npos) {
      line += std::ranges::count(rest.substr(0, at), '\n');
    }
    return StrCat(file_.name, ":", line);
  }

  absl::Status Mistake(const YAML::Node& node, std::string_view problem) const {
    return InvalidArgument("%s: %s", Place(node), problem);
  }

  absl::StatusOr<int> ReadId(const YAML::Node& owner) const {
    const std::optional<int64_t> id = ParseInt(TextOf(Child(owner, "id")));
    if (!id || *id < 0 || *id > 1'000'000) {
      return Mistake(owner, "'id' must be a number: 4000 for block 40, and 4001 for its table 1");
    }
    return static_cast<int>(*id);
  }

  absl::StatusOr<MetricBlock> ReadBlock(const YAML::Node& root) {
    const YAML::Node panel = Child(root, "Panel Config");
    if (!panel.IsMap()) return Mistake(root, "there is no 'Panel Config'");
    descriptions_.reset(Child(panel, "metrics_description"));
    ASSIGN_OR_RETURN(const int id, ReadId(panel));
    MetricBlock block = {id / 100, TextOf(Child(panel, "alias")), TextOf(Child(panel, "title"))};
    for (const MetricBlock& replaced : context_.built_in.blocks) {
      if (replaced.id != block.id) continue;
      if (block.alias.empty()) block.alias = replaced.alias;
      block.experimental = replaced.experimental;
    }
    const YAML::Node sources = Child(panel, "data source");
    if (!sources.IsSequence()) return Mistake(panel, "'data source' must be a list of tables");
    for (const YAML::Node& source : sources) {
      if (!source.IsMap()) return Mistake(source, "expected a table, such as 'metric_table:'");
      for (const auto& entry : source) {
        ASSIGN_OR_RETURN(MetricTable table, ReadTable(entry.first, entry.second, block));
        block.tables.push_back(std::move(table));
      }
    }
    return block;
  }

  absl::StatusOr<MetricTable> ReadTable(const YAML::Node& kind, const YAML::Node& node,
                                        const MetricBlock& block) {
    if (!node.IsMap()) return Mistake(kind, "the table is empty; is its indentation right?");
    ASSIGN_OR_RETURN(const int id, ReadId(node));
    MetricTable table;
    table.id = StrCat(id / 100, ".", id % 100);
    table.title = Child(node, "title").IsScalar() ? TextOf(Child(node, "title")) : block.title;
    if (id / 100 != block.id) {
      return Mistake(node, StrCat("table ", id, " does not belong to block ", block.id * 100));
    }
    if (std::ranges::count(block.tables, table.id, &MetricTable::id) > 0) {
      return Mistake(node, StrCat("there are two tables ", id));
    }
    const std::string source = TextOf(Child(node, "source"));
    if (TextOf(kind) == "metric_table") {
      RETURN_IF_ERROR(ReadMetrics(node, table));
    } else if (TextOf(kind) != "pc_sampling_table" && TextOf(kind) != "raw_csv_table") {
      return Mistake(kind, StrCat("unknown kind of table '", TextOf(kind), "'"));
    } else if (TextOf(kind) == "pc_sampling_table" || source == "pmc_kernel_top.csv" ||
               source == "pmc_dispatch_info.csv" || source == "sysinfo.csv") {
      table.is_placeholder = true;
    } else {
      context_.warnings.push_back(StrCat(Place(node), ": table ", table.id, " stays empty, as '",
                                         source, "' is not a source that purlin keeps"));
    }
    return table;
  }

  // The first head is that of the rows' titles. Tips became descriptions in 3.4.
  absl::StatusOr<std::vector<Column>> ReadHeader(const YAML::Node& node, MetricTable& table) const {
    const YAML::Node header = Child(node, "header");
    constexpr std::string_view kAdvice =
        "'header' must name the columns, as in {metric: Metric, avg: Avg}";
    if (!header.IsMap()) return Mistake(node, kAdvice);
    std::vector<Column> columns;
    const bool names_titles = Child(header, "metric").IsScalar();
    bool first = true;
    for (const auto& entry : header) {
      const std::string key = TextOf(entry.first);
      const std::string head = TextOf(entry.second);
      if (names_titles ? key == "metric" : std::exchange(first, false)) {
        table.title_head = head;
      } else if (key == "expr") {
        for (const char* box : {"Min", "Q1", "Median", "Q3", "Max"}) columns.push_back({key, box});
      } else if (key != "tips" && key != "alias" && key != "coll_level") {
        columns.push_back({key, IsPercentOfPeakHead(head) ? "Percent of Peak" : head});
      }
    }
    if (columns.empty()) return Mistake(header, kAdvice);
    for (const Column& column : columns) {
      if (table.Column(column.head) >= 0 || column.head == table.title_head)
        return Mistake(header, column.head + " heads two columns");
      table.heads.push_back(column.head);
    }
    return columns;
  }

  absl::Status ReadMetrics(const YAML::Node& node, MetricTable& table) {
    table.chart = ChartOf(TextOf(Child(node, "cli_style")));
    ASSIGN_OR_RETURN(const std::vector<Column> columns, ReadHeader(node, table));
    const YAML::Node rows = Child(node, "metric");
    if (!rows.IsMap() && !rows.IsNull()) return Mistake(rows, "'metric' must map names to rows");
    Repeat repeat;
    int64_t repeats = 0;
    for (const auto& range : Child(rows, "placeholder_range")) {
      if (!Child(rows, "placeholder_range").IsMap()) break;
      repeat.placeholder = TextOf(range.first);
      const std::string count = TextOf(range.second);
      repeats = count == "$total_l2_chan" || count == "$L2Banks" ? context_.options.l2_channels
                                                                 : ParseInt(count).value_or(-1);
      if (repeats < 0 || repeats > kMaxRepeats || repeat.placeholder.empty()) {
        return Mistake(range.first, StrCat("a range is $total_l2_chan or at most ", kMaxRepeats));
      }
    }
    for (const auto& row : rows) {
      const std::string title = TextOf(row.first);
      if (title == "placeholder_range") continue;
      if (!row.second.IsMap()) return Mistake(row.first, StrCat("'", title, "' has no columns"));
      const bool repeated = !repeat.placeholder.empty() && Contains(title, repeat.placeholder);
      for (int i = 0; i < (repeated ? repeats : 1); ++i) {
        repeat.index = repeated ? i : -1;
        RETURN_IF_ERROR(ReadRow(title, row.second, columns, repeat, table));
      }
    }
    return absl::OkStatus();
  }

  // A row that repeats a built-in one keeps its stable name, and so its place in charts.
  void Name(Metric& metric, const MetricTable& table) {
    const Metric* known = context_.built_in.Find(metric.id).metric;
    if (known != nullptr && known->title == metric.title) {
      metric.name = known->name;
      metric.quantity = known->quantity;
      return;
    }
    metric.quantity = StrCat("panel_", Slug(metric.title));
    metric.name = StrCat("panel_", Slug(table.id), ".", Slug(metric.title));
    if (const int uses = ++name_uses_[metric.name]; uses > 1) StrAppend(&metric.name, "_", uses);
  }

  absl::Status ReadRow(const std::string& title, const YAML::Node& row,
                       const std::vector<Column>& columns, const Repeat& repeat,
                       MetricTable& table) {
    Metric metric;
    metric.id = StrCat(table.id, ".", table.metrics.size());
    metric.title = repeat.Fill(title);
    metric.channel = repeat.index;
    const YAML::Node description = Child(descriptions_, title);
    metric.meaning = StrCat(TextOf(description), TextOf(Child(description, "plain")));
    if (metric.meaning.empty()) metric.meaning = TextOf(Child(row, "tips"));
    Name(metric, table);
    for (const Column& column : columns) {
      const YAML::Node value = ValueOf(row, column, columns);
      if (value.IsMap() || value.IsSequence()) {
        return Mistake(value, StrCat(column.head, " of '", title, "' must be a formula or text"));
      }
      MetricCell& cell = metric.cells.emplace_back(MetricCell{repeat.Fill(TextOf(value))});
      if (column.head == "Unit" || column.head == "Units") {
        metric.unit = cell.text = UnitText(cell.text, context_.options.normalisation);
      } else if (IsFormulaHead(column.head)) {
        if (cell.text.empty()) cell.text = "None";
        if (column.key == "expr") cell.text = BoxFormula(column.head, cell.text);
        if (column.head == "Percent of Peak") {
          cell.text = PercentOfPeakFormula(cell.text, row, columns, repeat);
        }
        RETURN_IF_ERROR(ReadFormula(value.IsScalar() ? value : row, row, metric.title, cell));
      }
      context_.size += 1 + cell.text.size() / 64 + (cell.formula ? cell.formula->nodes.size() : 0);
    }
    context_.size += 1 + (metric.title.size() + metric.meaning.size()) / 64;
    if (context_.size > kMaxSize) return Mistake(row, "the panels are too large");
    table.metrics.push_back(std::move(metric));
    return absl::OkStatus();
  }

  // By key if the row has it. Otherwise by position, as rocprof-compute pairs them.
  static YAML::Node ValueOf(const YAML::Node& row, const Column& column,
                            const std::vector<Column>& columns) {
    if (row[column.key].IsDefined()) return row[column.key];
    ptrdiff_t position = &column - columns.data();
    for (const auto& entry : row) {
      const std::string key = TextOf(entry.first);
      if (key == "tips" || key == "alias" || key == "coll_level" || position-- != 0) continue;
      if (std::ranges::count(columns, key, &Column::key) == 0) return entry.second;
    }
    return {};
  }

  // Since 3.8 the column holds true or false; before, a formula.
  static std::string PercentOfPeakFormula(const std::string& text, const YAML::Node& row,
                                          const std::vector<Column>& columns,
                                          const Repeat& repeat) {
    if (EqualsIgnoringCase(text, "false")) return "None";
    if (!EqualsIgnoringCase(text, "true")) return text;
    const auto formula = [&](std::string_view head, std::string_view other) {
      const auto column = std::ranges::find_if(
          columns, [&](const Column& c) { return c.head == head || c.head == other; });
      const std::string found =
          column == columns.end() ? "" : repeat.Fill(TextOf(ValueOf(row, *column, columns)));
      return found.empty() ? "None" : found;
    };
    return StrCat("100 * (", formula("Avg", "Value"), ") / (", formula("Peak", "Peak (Empirical)"),
                  ")");
  }

  absl::Status ReadFormula(const YAML::Node& place, const YAML::Node& row, const std::string& title,
                           MetricCell& cell) {
    absl::StatusOr<Formula> formula =
        context_.vocabulary.Parse(cell.text, TextOf(Child(row, "coll_level")));
    if (!formula.ok()) {
      return Mistake(place, StrCat("in '", title, "': ", MessageOf(formula.status())));
    }
    for (const std::string& name : context_.vocabulary.UnknownNames(*formula)) {
      if (!reported_.insert(name).second) continue;
      context_.warnings.push_back(
          StrCat(Place(place, name), ": '", title, "' has no value, as ", name,
                 name.starts_with('$') ? " is not a known variable"
                                       : " is neither a known counter nor in this workload"));
    }
    cell.formula = *std::move(formula);
    return absl::OkStatus();
  }

  const NamedText& file_;
  std::string text_;  // as it was parsed, which is what the nodes' positions refer to
  PanelContext& context_;
  YAML::Node descriptions_;
  std::set<std::string> reported_;
  std::map<std::string, int> name_uses_;
};

std::vector<const NamedText*> FilesFor(const std::vector<NamedText>& files,
                                       const std::string& arch) {
  std::vector<const NamedText*> chosen;
  for (const std::string& folder : {arch + "/", MetricFamily(arch) + "/", std::string()}) {
    for (const NamedText& file : files) {
      if (file.name.starts_with(folder) &&
          file.name.find('/', folder.size()) == std::string::npos &&
          (Lower(file.name).ends_with(".yaml") || Lower(file.name).ends_with(".yml")) &&
          !file.name.ends_with("_template.yaml")) {
        chosen.push_back(&file);
      }
    }
    if (!chosen.empty()) break;
  }
  std::ranges::sort(chosen, {}, &NamedText::name);
  return chosen;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> AddPanels(
    const std::vector<NamedText>& files, const MetricOptions& options,
    const std::vector<std::string>& measured_counters, MetricCatalogue& catalogue) {
  const std::vector<const NamedText*> chosen = FilesFor(files, options.arch);
  if (chosen.empty()) {
    return InvalidArgument("the folder of panels has no YAML file, at its top or in %s/",
                           options.arch);
  }
  ASSIGN_OR_RETURN(MetricDefinitions definitions, ReadMetricDefinitions(options));
  PanelContext context = {
      options, catalogue,
      PanelVocabulary(std::move(definitions.terms), catalogue, measured_counters)};
  std::map<int, std::pair<const NamedText*, MetricBlock>> blocks;
  for (const NamedText* file : chosen) {
    ASSIGN_OR_RETURN(MetricBlock block, PanelReader(*file, context).Read());
    const int id = block.id;
    block.added_by_user = std::ranges::count(catalogue.blocks, id, &MetricBlock::id) == 0;
    const auto [entry, added] = blocks.try_emplace(id, file, std::move(block));
    if (!added) {
      return InvalidArgument("%s and %s both define block %d", entry->second.first->name,
                             file->name, id);
    }
  }
  std::erase_if(catalogue.blocks, [&](const MetricBlock& b) { return blocks.contains(b.id); });
  for (auto& [id, entry] : blocks) catalogue.blocks.push_back(std::move(entry.second));
  std::ranges::sort(catalogue.blocks, {}, &MetricBlock::id);
  return std::move(context.warnings);
}

}  // namespace purlin
