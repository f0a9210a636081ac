#include <algorithm>

#include "commands/analyze/tables.h"

namespace purlin {
namespace {

// More points than this would crowd the drawing. The value is a judgement.
constexpr size_t kMaxPlottedPoints = 10;

class CounterRooflineTables {
 public:
  CounterRooflineTables(const CounterMetrics& metrics, const AnalyzeFlags& flags, Report& report)
      : metrics_(metrics), roofline_(metrics.roofline), flags_(flags), report_(report) {}

  void AddRates() const;
  void AddPoints() const;
  void AddPlot() const;

 private:
  bool ByDispatch() const { return roofline_.points.front().dispatch != kNullInt; }
  size_t Shown() const { return flags_.kernel_rows; }

  // With the columns that name a point.
  Table& AddTable(std::string id, std::string_view title) const {
    Table& table = AddModelTable(metrics_, report_, std::move(id),
                                 StrCat(title, ByDispatch() ? " by Dispatch" : " by Kernel"),
                                 {{"Kernel", Style::kIdentifier}, {"Kernel_Name", Style::kName}});
    if (ByDispatch()) {
      table.columns.push_back({"Rank", Style::kIdentifier, metrics_.ranks.size() < 2});
      table.columns.push_back({"Dispatch_ID", Style::kIdentifier});
    }
    return table;
  }

  Row& AddRow(const CounterRoofline::Point& point, Table& table) const {
    Row& row = table.rows.emplace_back(Row{point.kernel_index, point.kernel});
    if (ByDispatch()) row.insert(row.end(), {RankCell(metrics_, point.rank), point.dispatch});
    return row;
  }

  const CounterMetrics& metrics_;
  const CounterRoofline& roofline_;
  const AnalyzeFlags& flags_;
  Report& report_;
};

void CounterRooflineTables::AddRates() const {
  Table& all = AddTable("roofline_kernels", "Roofline Rates");
  // For people, the same without idle units and without what the points repeat.
  Table& busy = AddTable("roofline_rates", "Roofline Rates");
  for (Table* table : {&all, &busy}) {
    table->columns.insert(table->columns.end(),
                          {{"Metric_ID", Style::kPlain, table == &busy},
                           {"Metric"},
                           {"Value"},
                           {"Unit"},
                           {std::string(kEmpiricalPeak)},
                           {std::string(kPercentOfPeak), Style::kPercentOfPeak}});
  }
  busy.note = "Rates of 0 are left out; --view table shows them.";
  for (size_t i = 0; i < roofline_.points.size(); ++i) {
    for (const auto& [metric, value, peak] : roofline_.points[i].rates) {
      Row& row = AddRow(roofline_.points[i], all);
      row.insert(row.end(),
                 {metric->id, metric->title, value, metric->unit, peak, 100 * value / peak});
      if (i < Shown() && value > 0 && !metric->name.starts_with("roof_points."))
        busy.rows.push_back(row);
    }
    if (i < Shown()) all.shown_rows = std::ssize(all.rows);
  }
  // One kernel's rates are those of tables 4.1 and 4.2, and a full report is long enough.
  const bool wanted =
      (roofline_.points.size() > 1 || ByDispatch()) && !flags_.counters.blocks.empty();
  all.hidden = !wanted || flags_.shows_charts();
  busy.hidden = !wanted || !flags_.shows_charts() || busy.rows.empty();
}

void CounterRooflineTables::AddPoints() const {
  Table& table = AddTable("roofline_points", "Roofline Points");
  table.columns.push_back({"GFLOP/s"});
  for (const auto& level : roofline_.bandwidths) table.columns.push_back({"AI " + level.name});
  table.columns.insert(table.columns.end(), {{"Nearest Peak"}, {"Percent", Style::kPercentOfPeak}});
  table.shown_rows = flags_.kernel_rows;
  table.hidden = true;
  for (const CounterRoofline::Point& point : roofline_.points) {
    Row& row = AddRow(point, table);
    row.emplace_back(point.gflops_per_s);
    row.insert(row.end(), point.flops_per_byte.begin(), point.flops_per_byte.end());
    const Cell nearest = point.nearest == nullptr ? Cell() : Cell(point.nearest->title);
    row.insert(row.end(), {point.impossible ? "unclear" : nearest, point.nearest_percent});
    table.hidden &= point.nearest == nullptr;
  }
  const auto list = [](const std::set<std::string>& titles) {
    return Join(std::vector(titles.begin(), titles.end()), ", ");
  };
  if (!roofline_.not_counted.empty()) {
    table.note =
        StrCat("Not counted, and so left out of the points: ", list(roofline_.not_counted), ".");
  }
  if (!roofline_.without_peak.empty()) {
    AppendToNote(table, StrCat("No peak is known for ", list(roofline_.without_peak),
                               ", which may be nearer than the one shown."));
  }
  if (std::ranges::any_of(roofline_.points, &CounterRoofline::Point::impossible))
    AppendToNote(table, "Far above 100%, the peak or the input is wrong.");
}

void CounterRooflineTables::AddPlot() const {
  Table& plot =
      AddModelTable(metrics_, report_, "roofline_plot", "Empirical Roofline",
                    {{"Kind"}, {"Label"}, {"Level"}, {"FLOPs/Byte"}, {"GFLOP/s"}, {"GB/s"}});
  plot.view = "counter_roofline";
  for (const auto& [name, rate] : roofline_.ceilings)
    plot.rows.push_back({"ceiling", name, Cell(), Cell(), rate, Cell()});
  for (const auto& [name, rate] : roofline_.bandwidths) {
    if (rate > 0) plot.rows.push_back({"bandwidth", name, name, Cell(), Cell(), rate});
  }
  const size_t roofs = plot.rows.size();
  for (size_t i = 0; i < std::min({roofline_.points.size(), Shown(), kMaxPlottedPoints}); ++i) {
    const CounterRoofline::Point& point = roofline_.points[i];
    for (size_t level = 0; level < roofline_.bandwidths.size(); ++level) {
      if (point.flops_per_byte[level] > 0 && point.gflops_per_s > 0) {
        plot.rows.push_back({"point", StrCat(ByDispatch() ? point.dispatch : point.kernel_index),
                             roofline_.bandwidths[level].name, point.flops_per_byte[level],
                             point.gflops_per_s, Cell()});
      }
    }
  }
  if (!roofline_.types_without_ceiling.empty())
    plot.note =
        StrCat("No ceiling is known for ", Join(roofline_.types_without_ceiling, ", "), ".");
  AppendToNote(plot,
               ByDispatch() ? "Numbers are dispatch IDs." : "Numbers are kernels of table 0.1.");
  plot.hidden = !flags_.shows_charts() || roofs == 0 || plot.rows.size() == roofs;
}

}  // namespace

void AddCounterRooflineTables(const CounterMetrics& metrics, const AnalyzeFlags& flags,
                              Report& report) {
  const CounterRooflineTables tables(metrics, flags, report);
  tables.AddRates();
  tables.AddPoints();
  tables.AddPlot();
}

}  // namespace purlin
