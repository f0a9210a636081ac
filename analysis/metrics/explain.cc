#include "analysis/metrics/explain.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace purlin {
namespace {

// What one file supplied of one counter, over all ranks.
struct Supply {
  int64_t launches = 0;
  double sum = 0;
  double low = kNullDouble;
  double high = kNullDouble;
};
// By epoch and file.
using Supplies = std::map<std::pair<int64_t, std::string>, Supply>;

// Ranks have their own folders and process IDs, but a pass is the same in all of them.
std::string PassOf(const Rank& rank, std::string_view path, bool many_ranks) {
  if (!many_ranks) return std::string(path);
  std::vector<std::string> parts;
  for (const std::string_view part : Split(path, '/')) {
    const size_t digits = part.find_first_not_of("0123456789");
    if (digits == std::string_view::npos || part == rank.host) continue;
    parts.push_back(digits > 0 && part[digits] == '_' ? StrCat("*", part.substr(digits))
                                                      : std::string(part));
  }
  if (parts.size() > 1 && parts.front().starts_with("rank")) parts.erase(parts.begin());
  return Join(parts, "/");
}

absl::Status AddSupplies(const Rank& rank, std::vector<int32_t> shapes, const std::string& counter,
                         bool many_ranks, Supplies& supplies) {
  std::optional<uint32_t> id = rank.counters.Find(counter);
  if (!id) id = rank.counters.Find(OtherSpelling(counter));
  if (!id) return absl::OkStatus();
  for (const CounterColumn& column : rank.counter_columns[*id]) {
    const CounterPass& pass = rank.passes[column.pass];
    const OpenShard& shard = rank.shards[pass.shard];
    ASSIGN_OR_RETURN(const std::vector<double> values,
                     pass.table->ReadNumbers(pass.table->column_name(column.column)));
    Supply* supply = nullptr;
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (shapes[i] == kLeftOut || pass.rows[i] == kNoRow) continue;
      const double value = values[pass.rows[i]];
      if (std::isnan(value)) continue;
      shapes[i] = kLeftOut;  // a better pass has been heard
      if (supply == nullptr)
        supply = &supplies[{shard.epoch, PassOf(rank, shard.path, many_ranks)}];
      *supply = {supply->launches + 1, supply->sum + value, std::fmin(supply->low, value),
                 std::fmax(supply->high, value)};
    }
  }
  return absl::OkStatus();
}

std::string Shown(double value) {
  return std::isnan(value) ? "N/A" : absl::StrFormat("%.10g", value);
}

void Describe(const MetricRun& run, const MetricTable& table, const Metric& metric, Table& out) {
  const auto add = [&](std::string_view topic, std::string text) {
    if (!text.empty()) out.rows.push_back({topic, std::move(text), metric.id});
  };
  add(metric.id, StrCat(metric.channel >= 0 ? StrCat(table.title, ", channel ") : "", metric.title,
                        " (", metric.name, ")", metric.unit.empty() ? "" : ", in ", metric.unit));
  add("Meaning", metric.meaning);
  std::set<std::string> variables;
  for (size_t i = 0; i < table.heads.size(); ++i) {
    const std::optional<Formula>& formula = metric.cells[i].formula;
    if (!formula || formula->ToString() == "None") continue;
    std::ranges::copy(formula->Variables(), std::inserter(variables, variables.end()));
    const std::string value = Shown(run.job.Of(0, metric.cells[i]).value);
    const std::string text = formula->ToString();
    add(table.heads[i], value == text ? value : StrCat(value, " = ", text));
  }
  const GpuFigures known = run.group.gpu.Variables();
  std::vector<std::string> figures;
  figures.reserve(variables.size());
  for (const std::string& name : variables) {
    figures.push_back(StrCat(
        "$", name, known.contains(name) ? StrCat(" = ", Shown(known.at(name))) : " is not known"));
  }
  add("GPU", Join(figures, ", "));
  if (const FormulaValue value = run.job.Of(0, metric.cells[MainColumn(table)]); value.estimated) {
    add("Estimated",
        StrCat(value.measured_launches, " of ", Counted(run.job.launches(0), "launch", "launches"),
               " had all its counters; the rest are made up for by launches of the same kernel and "
               "sizes."));
  }
}

void AddCounterTable(const MetricRun& run, const std::map<std::string, Supplies>& counters,
                     Report& report) {
  Table& table = run.AddTable(
      report, "explain_counters", "Counters",
      {{"Counter"}, {"Pass"}, {"Push"}, {"Launches"}, {"Sum"}, {"Mean"}, {"Min"}, {"Max"}});
  std::set<int64_t> epochs;
  for (const auto& [counter, supplies] : counters) {
    for (const auto& [place, supply] : supplies) epochs.insert(place.first);
  }
  for (const auto& [counter, supplies] : counters) {
    if (supplies.empty()) {
      table.rows.push_back({counter, "not measured", Cell(), 0, Cell(), Cell(), Cell(), Cell()});
    }
    for (const auto& [place, supply] : supplies) {
      table.rows.push_back({counter, place.second,
                            std::distance(epochs.begin(), epochs.find(place.first)) + 1,
                            supply.launches, WholeIfExact(supply.sum), supply.sum / supply.launches,
                            WholeIfExact(supply.low), WholeIfExact(supply.high)});
    }
  }
  table.columns[*table.FindColumn("Push")].hidden = epochs.size() < 2;
  table.hidden = table.rows.empty();
}

}  // namespace

absl::Status AddExplanations(MetricRun& run, Report& report) {
  Table& prose =
      run.AddTable(report, "explain", "Explanation",
                   {{"Topic"}, {"Text", Style::kProse}, {"Metric_ID", Style::kPlain, true}});
  prose.view = "labelled";
  std::vector<Row> by_rank;
  for (const MetricBlock& block : run.chosen.blocks) {
    for (const MetricTable& table : block.tables) {
      for (const Metric& metric : table.metrics) {
        Describe(run, table, metric, prose);
        for (size_t rank = 0; rank < run.per_rank.groups() && metric.channel < 0; ++rank) {
          by_rank.push_back({metric.id, run.RankLabel(rank), run.per_rank.launches(rank),
                             run.per_rank.Of(rank, metric.cells[MainColumn(table)]).value});
        }
      }
    }
  }
  std::map<std::string, Supplies> counters;
  for (const std::string& counter : run.chosen.Counters()) counters[counter];
  RETURN_IF_ERROR(
      run.ForEachRank([&](size_t, const Rank& rank, const std::vector<int32_t>& shapes) {
        for (auto& [counter, supplies] : counters) {
          RETURN_IF_ERROR(AddSupplies(rank, shapes, counter, run.group.ranks.size() > 1, supplies));
        }
        return absl::OkStatus();
      }));
  AddCounterTable(run, counters, report);
  if (!by_rank.empty()) {
    Table& ranks =
        run.AddTable(report, "explain_ranks", "By Rank",
                     {{"Metric_ID"}, {"Rank", Style::kIdentifier}, {"Launches"}, {"Value"}});
    ranks.rows = std::move(by_rank);
    ranks.shown_rows = 16;
  }
  return absl::OkStatus();
}

}  // namespace purlin
