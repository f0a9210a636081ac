// Turns each quantity's one definition into a formula for every column of the tables that list it.
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "base/strings.h"
#include "gpu/metrics/catalogue.h"
#include "gpu/metrics/definitions.h"

namespace purlin {
namespace {

bool HasFlag(const TableLayout& table, std::string_view flag) {
  return std::ranges::find(table.flags, flag) != table.flags.end();
}

MetricTable::Chart ChartOf(const TableLayout& table) {
  using enum MetricTable::Chart;
  if (HasFlag(table, "memory")) return kMemoryChart;
  return HasFlag(table, "roofline") ? kRoofline : kNone;
}

std::string Bracketed(std::string_view text) {
  return Contains(text, " ") ? StrCat("(", text, ")") : std::string(text);
}

// A definition as the two formulas that all columns are made of.
struct Forms {
  std::string overall;     // the ratio of the sums
  std::string per_launch;  // what extremes and quantiles are taken over
  bool percent = false;
};

Forms RatioForms(std::string_view top, std::string_view bottom, bool percent) {
  const char* scale = percent ? "100 * " : "";
  return {StrCat(scale, "SUM(", top, ") / SUM(", bottom, ")"),
          StrCat(scale, Bracketed(top), " / ", Bracketed(bottom)), percent};
}

absl::StatusOr<Forms> FormsOf(std::string_view text) {
  const std::string_view rest = text.substr(text.find(' ') + 1);
  if (text.starts_with("count ")) return RatioForms(rest, "$denom", false);
  if (text.starts_with("mean ")) return Forms{StrCat("AVG(", rest, ")"), std::string(rest)};
  if (text.starts_with("value ")) return Forms{std::string(rest), std::string(rest)};
  for (const std::string_view word : {" per ", " of "}) {
    if (const size_t at = text.find(word); at != std::string_view::npos) {
      return RatioForms(text.substr(0, at), text.substr(at + word.size()), word == " of ");
    }
  }
  return InvalidArgument("'%s' is not a metric's definition", text);
}

// Empty for a column of text.
std::string ColumnFormula(std::string_view head, const Forms& forms,
                          const QuantityDefinition& quantity, bool percent_of_peak) {
  if (head == "Avg" || head == "Value") return forms.overall;
  if (head == "Std Dev") return StrCat("STD(", forms.per_launch, ")");
  if (head == "Peak") return forms.percent ? "100" : quantity.peak;
  if (head == kEmpiricalPeak) return quantity.roof;
  if (head == kPercentOfPeak) {
    return percent_of_peak ? StrCat("100 * ", forms.overall, " / ", Bracketed(quantity.peak))
                           : "None";
  }
  return BoxFormula(head, forms.per_launch);
}

class TableBuilder {
 public:
  TableBuilder(const MetricDefinitions& definitions, const MetricOptions& options,
               const TableLayout& layout)
      : definitions_(definitions), options_(options), layout_(layout) {}

  absl::StatusOr<MetricTable> Build(int block) const {
    MetricTable table;
    table.id = StrCat(block, ".", layout_.number);
    table.title = absl::StrReplaceAll(
        ToAbsl(layout_.title), {{"$normUnit", ToAbsl(NormalisationText(options_.normalisation))}});
    table.chart = ChartOf(layout_);
    table.heads = layout_.heads;
    RETURN_IF_ERROR(HasFlag(layout_, "channels") ? AddChannels(table) : AddRows(table));
    for (size_t i = 0; i < table.metrics.size(); ++i)
      table.metrics[i].id = StrCat(table.id, ".", i);
    return table;
  }

 private:
  absl::Status AddRows(MetricTable& table) const {
    for (const MetricRowLayout& row : layout_.rows) {
      ASSIGN_OR_RETURN(Metric metric, MakeRow(row, table.heads, -1));
      const auto repeats = std::ranges::count(table.metrics, row.quantity, &Metric::quantity);
      if (repeats > 0) StrAppend(&metric.name, "_", repeats + 1);
      table.metrics.push_back(std::move(metric));
    }
    return absl::OkStatus();
  }

  // With no heads of its own, a per-channel table has a column for each of its quantities.
  absl::Status AddChannels(MetricTable& table) const {
    table.title_head = "Channel";
    const std::vector<std::string> heads =
        layout_.heads.empty() ? std::vector<std::string>{"Avg"} : layout_.heads;
    if (layout_.heads.empty()) {
      for (const MetricRowLayout& row : layout_.rows) table.heads.emplace_back(row.labels[0]);
    }
    for (int channel = 0; channel < options_.l2_channels; ++channel) {
      ASSIGN_OR_RETURN(Metric metric, MakeRow(layout_.rows[0], heads, channel));
      for (size_t i = 1; i < layout_.rows.size(); ++i) {
        ASSIGN_OR_RETURN(Metric column, MakeRow(layout_.rows[i], heads, channel));
        metric.cells.push_back(std::move(column.cells[0]));
        metric.quantity = layout_.key;
        StrAppend(&metric.meaning, " ", column.meaning);
      }
      metric.title = StrCat(channel);
      metric.name = StrCat(layout_.key, ".", channel);
      table.metrics.push_back(std::move(metric));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Metric> MakeRow(const MetricRowLayout& row, const std::vector<std::string>& heads,
                                 int channel) const {
    const auto found = definitions_.quantities.find(row.quantity);
    if (found == definitions_.quantities.end()) return NotFound("%s is undefined", row.quantity);
    const QuantityDefinition& quantity = found->second;
    ASSIGN_OR_RETURN(Forms forms,
                     FormsOf(absl::StrReplaceAll(quantity.definition, {{"#", StrCat(channel)}})));
    Metric metric;
    metric.title = row.labels[0];
    metric.name = StrCat(layout_.key, ".", row.quantity);
    metric.quantity = row.quantity;
    metric.unit = quantity.unit;
    if (Contains(forms.overall, "$denom")) {
      StrAppend(&metric.unit, " ", NormalisationText(options_.normalisation));
    }
    metric.meaning = quantity.meaning;
    metric.channel = channel;
    if (HasFlag(layout_, "rounded")) forms.overall = StrCat("ROUND(", forms.overall, ", 0)");
    if (row.blank) forms.overall = forms.per_launch = "None";

    size_t label = 0;
    for (const std::string& head : heads) {
      MetricCell& cell = metric.cells.emplace_back();
      cell.text = ColumnFormula(head, forms, quantity, !row.blank && quantity.peak != "None");
      if (!cell.text.empty()) {
        ASSIGN_OR_RETURN(cell.formula, ParseFormula(cell.text, definitions_.terms));
      } else if (head == "Unit") {
        cell.text = metric.unit;
      } else if (++label < row.labels.size()) {
        cell.text = row.labels[label];
      }
    }
    return metric;
  }

  const MetricDefinitions& definitions_;
  const MetricOptions& options_;
  const TableLayout& layout_;
};

// The blocks whose tables come from the analysis, not from formulas.
std::vector<MetricBlock> BlocksWithoutMetrics(const MetricOptions& options) {
  const MetricTable kernels = {"0.1", "Top Kernels", true};
  const MetricTable dispatches = {"0.2", "Dispatch List", true};
  std::vector<MetricBlock> blocks = {
      {0, "topstats", "Top Stats", false, {kernels, dispatches}},
      {1, "sysinfo", "System Info", false, {{"1.1", "System Info", true}}}};
  if (MetricFamily(options.arch) != "gfx115x")
    blocks.push_back({21, "pc_sampling", "PC Sampling", false, {{"21.1", "PC Sampling", true}}});
  return blocks;
}

}  // namespace

absl::StatusOr<MetricCatalogue> BuiltInMetrics(const MetricOptions& options) {
  ASSIGN_OR_RETURN(const MetricDefinitions definitions, ReadMetricDefinitions(options));
  MetricCatalogue catalogue = {BlocksWithoutMetrics(options)};
  for (const BlockLayout& layout : definitions.blocks) {
    MetricBlock& block = catalogue.blocks.emplace_back(layout.block);
    for (const TableLayout& table_layout : layout.tables) {
      auto table = TableBuilder(definitions, options, table_layout).Build(block.id);
      if (!table.ok()) return WithContext(table.status(), table_layout.key);
      block.tables.push_back(*std::move(table));
    }
  }
  std::ranges::sort(catalogue.blocks, {}, &MetricBlock::id);
  return catalogue;
}

}  // namespace purlin
