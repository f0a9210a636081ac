#include "analysis/metrics/roofline_tables.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "analysis/metrics/metric_tables.h"
#include "gpu/roofline.h"
#include "shard/workload_schema.h"

namespace purlin {
namespace {

constexpr std::string_view kEmpiricalPeak = "Peak (Empirical)";
constexpr size_t kMaxPlotted = 10;

struct Level {
  std::string_view name;  // as --mem-level has it
  std::string_view peak;
  std::string_view intensity;
  std::string_view bandwidth;
};
constexpr auto kLevels =
    std::to_array<Level>({{"HBM", "HBMBw", "intensity_hbm", "roof_hbm_bandwidth"},
                          {"L2", "L2Bw", "intensity_l2", "roof_l2_bandwidth"},
                          {"vL1D", "L1Bw", "intensity_l1", "roof_l1_bandwidth"},
                          {"L0", "L0Bw", "intensity_l0", ""},
                          {"LDS", "LDSBw", "intensity_lds", "lds_bandwidth"}});

// A kernel or a single dispatch: one group of the values.
struct Subject {
  int64_t index;  // in table 0.1
  std::string kernel;
  Cell rank;
  Cell dispatch;
};

void WantBlock(const MetricBlock& block, MetricValues& values) {
  for (const MetricTable& table : block.tables) {
    for (const Metric& metric : table.metrics) values.Want(metric);
  }
}

// The longest launches, each as a group of `values`.
absl::StatusOr<std::vector<Subject>> EvaluateDispatches(MetricRun& run, const MetricBlock& block,
                                                        size_t count, MetricValues& values) {
  std::map<std::string_view, int64_t> indexes;
  for (const PickedKernel* kernel : run.kernels) indexes[kernel->name] = kernel->index;
  using Place = std::tuple<int64_t, size_t, size_t>;  // minus the duration, rank, launch
  std::map<Place, Subject> longest;
  RETURN_IF_ERROR(
      run.ForEachRank([&](size_t index, const Rank& rank, const std::vector<int32_t>& shapes) {
        for (size_t i = 0; i < shapes.size(); ++i) {
          const Launch& launch = rank.launches[i];
          const Place place = {-launch.duration, index, i};
          if (shapes[i] == kLeftOut || (longest.size() == count && place > longest.rbegin()->first))
            continue;
          const std::string& kernel = rank.KernelOf(launch);
          longest[place] = {indexes[kernel], kernel, run.RankLabel(index), launch.id};
          if (longest.size() > count) longest.erase(std::prev(longest.end()));
        }
        return absl::OkStatus();
      }));
  std::vector<Subject> subjects;
  std::vector<int32_t> groups;
  for (const auto& [place, subject] : longest) {
    groups.push_back(static_cast<int32_t>(subjects.size()));
    subjects.push_back(subject);
  }
  values = MetricValues(FormulaQuery::Grouping::kShapes, groups);
  WantBlock(block, values);
  RETURN_IF_ERROR(run.EvaluateOn(
      [&](size_t index, const Rank& rank) {
        std::vector<int32_t> shapes(rank.launches.size(), kLeftOut);
        int32_t number = 0;
        for (const auto& [place, subject] : longest) {
          if (std::get<1>(place) == index) shapes[std::get<2>(place)] = number;
          ++number;
        }
        return shapes;
      },
      values));
  return subjects;
}

class RooflineTables {
 public:
  RooflineTables(const MetricRun& run, const MetricBlock& block, const MetricValues& values,
                 std::vector<Subject> subjects, size_t shown)
      : run_(run), block_(block), values_(values), subjects_(std::move(subjects)), shown_(shown) {
    const std::vector<std::string>& wanted = run.flags.Texts("mem-level");
    for (const Level& level : kLevels) {
      const bool is_wanted = wanted.empty() || std::ranges::count(wanted, level.name) > 0 ||
                             std::ranges::count(wanted, "ALL") > 0;
      if (is_wanted && Find(level.intensity) != nullptr) levels_.push_back(level);
    }
  }

  void AddRates(Report& report) const;
  void AddPoints(Report& report) const;
  void AddPlot(Report& report) const;

 private:
  bool ByDispatch() const { return !subjects_.front().dispatch.is_null(); }

  std::vector<Column> SubjectColumns() const {
    std::vector<Column> columns = {{"Kernel", Style::kIdentifier}, {"Kernel_Name", Style::kName}};
    if (ByDispatch()) {
      columns.push_back({"Rank", Style::kIdentifier, run_.group.ranks.size() < 2});
      columns.push_back({"Dispatch_ID", Style::kIdentifier});
    }
    return columns;
  }

  Row SubjectCells(size_t i) const {
    Row row = {subjects_[i].index, subjects_[i].kernel};
    if (ByDispatch()) row.insert(row.end(), {subjects_[i].rank, subjects_[i].dispatch});
    return row;
  }

  const MetricCell* Find(std::string_view quantity) const {
    for (const MetricTable& table : block_.tables) {
      const auto metric = std::ranges::find(table.metrics, quantity, &Metric::quantity);
      if (metric != table.metrics.end()) return &metric->cells[MainColumn(table)];
    }
    return nullptr;
  }

  double Value(size_t subject, std::string_view quantity) const {
    const MetricCell* cell = Find(quantity);
    return cell == nullptr ? kNullDouble : values_.Of(subject, *cell).value;
  }

  double Peak(std::string_view name) const {
    const auto found = run_.group.gpu.peaks.find(StrCat(name, schema::kEmpiricalPeakSuffix));
    return found == run_.group.gpu.peaks.end() ? kNullDouble : found->second;
  }

  // Calls `visit(metric, value, peak)` for each row of the block.
  template <typename Visit>
  void ForEachRate(size_t subject, Visit visit) const {
    for (const MetricTable& table : block_.tables) {
      const int peak = table.Column(kEmpiricalPeak);
      for (const Metric& metric : table.metrics) {
        visit(metric, values_.Of(subject, metric.cells[MainColumn(table)]).value,
              peak < 0 ? kNullDouble : values_.Of(subject, metric.cells[peak]).value);
      }
    }
  }

  // Table 4.2 is null if one precision was not counted, as F8 is not in older workloads. A point
  // then rests on the others, and `left_out` gains that precision.
  double Flops(size_t subject, std::set<std::string>* left_out = nullptr) const {
    double flops = Value(subject, "total_flops");
    if (!std::isnan(flops) || std::isnan(Value(subject, "valu_flops_f32"))) return flops;
    flops = 0;
    ForEachRate(subject, [&](const Metric& metric, double value, double /*peak*/) {
      if (metric.unit != "GFLOP/s" || metric.quantity == "total_flops") return;
      if (!std::isnan(value)) {
        flops += value;
      } else if (left_out != nullptr) {
        left_out->insert(metric.title);
      }
    });
    return flops;
  }

  double Intensity(size_t subject, const Level& level) const {
    if (!std::isnan(Value(subject, "total_flops"))) return Value(subject, level.intensity);
    const double intensity = Flops(subject) / Value(subject, level.bandwidth);
    return std::isfinite(intensity) ? intensity : kNullDouble;
  }

  std::vector<std::string> UsualTypes() const;
  void AddCeilings(Table& plot) const;

  const MetricRun& run_;
  const MetricBlock& block_;
  const MetricValues& values_;
  std::vector<Subject> subjects_;
  size_t shown_;
  std::vector<Level> levels_;
};

void RooflineTables::AddRates(Report& report) const {
  std::vector<Column> columns = SubjectColumns();
  columns.insert(columns.end(), {{"Metric_ID"},
                                 {"Metric"},
                                 {"Value"},
                                 {"Unit"},
                                 {std::string(kEmpiricalPeak)},
                                 {std::string(kPercentOfPeak), Style::kPercentOfPeak}});
  Table& table = run_.AddTable(
      report, "roofline_kernels",
      ByDispatch() ? "Roofline Rates by Dispatch" : "Roofline Rates by Kernel", columns);
  // For people, the same without idle units and without what the points repeat.
  Table& busy = run_.AddTable(report, "roofline_rates", "", columns);
  busy.title = table.title;
  busy.columns[*busy.FindColumn("Metric_ID")].hidden = true;
  busy.note = "Rates of 0 are left out; --view table shows them.";
  for (size_t i = 0; i < subjects_.size(); ++i) {
    ForEachRate(i, [&](const Metric& metric, double value, double peak) {
      Row& row = table.rows.emplace_back(SubjectCells(i));
      row.insert(row.end(),
                 {metric.id, metric.title, value, metric.unit, peak, 100 * value / peak});
      if (i < shown_ && value > 0 && !metric.name.starts_with("roof_points."))
        busy.rows.push_back(row);
    });
    if (i < shown_) table.shown_rows = std::ssize(table.rows);
  }
  // One kernel's rates are those of tables 4.1 and 4.2, and a full report is long enough.
  const bool wanted = (subjects_.size() > 1 || ByDispatch()) && run_.flags.Has("block");
  table.hidden = !wanted || run_.ShowsCharts();
  busy.hidden = !wanted || !run_.ShowsCharts() || busy.rows.empty();
}

void RooflineTables::AddPoints(Report& report) const {
  std::vector<Column> columns = SubjectColumns();
  columns.push_back({"GFLOP/s"});
  for (const Level& level : levels_) columns.push_back({StrCat("AI ", level.name)});
  columns.insert(columns.end(), {{"Nearest Peak"}, {"Percent", Style::kPercentOfPeak}});
  Table& table = run_.AddTable(
      report, "roofline_points",
      ByDispatch() ? "Roofline Points by Dispatch" : "Roofline Points by Kernel", columns);
  std::set<std::string> left_out;
  std::set<std::string> peakless;
  bool any_impossible = false;
  for (size_t i = 0; i < subjects_.size(); ++i) {
    Row& row = table.rows.emplace_back(SubjectCells(i));
    row.emplace_back(Flops(i, &left_out));
    for (const Level& level : levels_) row.emplace_back(Intensity(i, level));
    Cell nearest;
    double share = 0;
    const double flops = Flops(i);
    ForEachRate(i, [&](const Metric& metric, double value, double peak) {
      const bool is_main_work =
          metric.unit == "GFLOP/s" && metric.quantity != "total_flops" && 2 * value > flops;
      if (is_main_work && std::isnan(peak) && !run_.group.gpu.peaks.empty())
        peakless.insert(metric.title);
      if (100 * value / peak > share) {
        share = 100 * value / peak;
        nearest = metric.title;
      }
    });
    if (share > kMaxCrediblePercent) {
      nearest = "unclear";
      any_impossible = true;
    }
    row.insert(row.end(), {nearest, nearest.is_null() ? Cell() : Cell(share)});
  }
  table.shown_rows = static_cast<int64_t>(shown_);
  if (!left_out.empty()) {
    table.note =
        StrCat("Not counted, and so left out of the points: ",
               Join(std::vector<std::string>(left_out.begin(), left_out.end()), ", "), ".");
  }
  if (!peakless.empty()) {
    AddNote(table, StrCat("No peak is known for ",
                          Join(std::vector<std::string>(peakless.begin(), peakless.end()), ", "),
                          ", which may be nearer than the one shown."));
  }
  if (any_impossible) AddNote(table, "Far above 100%, the peak or the input is wrong.");
  table.hidden =
      std::ranges::all_of(table.rows, [](const Row& row) { return row.back().is_null(); });
}

// FP32, and the precision that the first point works in most, lest it float above every roof.
std::vector<std::string> RooflineTables::UsualTypes() const {
  std::string type = "FP32";
  double most = 0;
  ForEachRate(0, [&](const Metric& metric, double value, double peak) {
    const size_t mark = metric.quantity.find("_flops_");
    if (mark == std::string::npos || std::isnan(value + peak) || value <= most) return;
    most = value;
    const std::string precision = Upper(metric.quantity.substr(mark + 7));
    type = precision == "F6F4"   ? "FP4"
           : precision == "BF16" ? precision
                                 : "FP" + precision.substr(1);
  });
  return type == "FP32" ? std::vector{type} : std::vector<std::string>{"FP32", type};
}

void RooflineTables::AddCeilings(Table& plot) const {
  std::vector<std::string> types = run_.flags.Texts("roofline-data-type");
  if (types.empty()) types = UsualTypes();
  std::vector<std::string> unknown;
  for (const std::string& type : types) {
    const std::string rate = type.starts_with('I') ? "Ops" : "Flops";
    const std::string matrix_type = type.starts_with("FP") ? StrCat("F", type.substr(2)) : type;
    const size_t before = plot.rows.size();
    const auto add = [&](std::string_view unit, double peak) {
      if (peak > 0)
        plot.rows.push_back({"ceiling", StrCat(unit, " ", type), Cell(), Cell(), peak, Cell()});
    };
    add("VALU", Peak(StrCat(type, rate)));
    for (const char* unit : {"MFMA", "WMMA"}) {
      double peak = Peak(StrCat(unit, matrix_type, rate));
      if (std::isnan(peak) && (type == "FP4" || type == "FP6"))
        peak = Peak(StrCat(unit, "F6F4Flops"));
      add(unit, peak);
    }
    if (plot.rows.size() == before) unknown.push_back(type);
  }
  if (!unknown.empty()) plot.note = StrCat("No ceiling is known for ", Join(unknown, ", "), ". ");
}

void RooflineTables::AddPlot(Report& report) const {
  Table& plot =
      run_.AddTable(report, "roofline_plot", "Empirical Roofline",
                    {{"Kind"}, {"Label"}, {"Level"}, {"FLOPs/Byte"}, {"GFLOP/s"}, {"GB/s"}});
  plot.view = "counter_roofline";
  AddCeilings(plot);
  for (const Level& level : levels_) {
    const double bandwidth = Peak(level.peak);
    if (bandwidth > 0)
      plot.rows.push_back({"bandwidth", level.name, level.name, Cell(), Cell(), bandwidth});
  }
  const size_t roofs = plot.rows.size();
  for (size_t i = 0; i < std::min({subjects_.size(), shown_, kMaxPlotted}); ++i) {
    const int64_t label =
        ByDispatch() ? static_cast<int64_t>(subjects_[i].dispatch.number()) : subjects_[i].index;
    for (const Level& level : levels_) {
      const double intensity = Intensity(i, level);
      const double rate = Flops(i);
      if (intensity > 0 && rate > 0)
        plot.rows.push_back({"point", StrCat(label), level.name, intensity, rate, Cell()});
    }
  }
  StrAppend(&plot.note,
            ByDispatch() ? "Numbers are dispatch IDs." : "Numbers are kernels of table 0.1.");
  plot.hidden = !run_.ShowsCharts() || roofs == 0 || plot.rows.size() == roofs;
}

}  // namespace

const MetricBlock* FindRooflineBlock(const MetricCatalogue& catalogue) {
  const auto found = std::ranges::find_if(catalogue.blocks, [](const MetricBlock& block) {
    return std::ranges::count(block.tables, MetricTable::Chart::kRoofline, &MetricTable::chart) > 0;
  });
  return found == catalogue.blocks.end() ? nullptr : &*found;
}

void WantRoofline(MetricRun& run) {
  if (FindRooflineBlock(run.chosen) != nullptr && run.flags.Text("sort") != "dispatches") {
    WantBlock(*FindRooflineBlock(run.all), run.per_kernel);
  }
}

absl::Status AddRoofline(MetricRun& run, Report& report) {
  const MetricBlock& block = *FindRooflineBlock(run.all);
  ASSIGN_OR_RETURN(const int64_t shown, run.flags.Int("max-stat-num", 10));
  std::vector<Subject> subjects;
  MetricValues per_dispatch;
  const bool by_dispatch = run.flags.Text("sort") == "dispatches";
  if (by_dispatch) {
    ASSIGN_OR_RETURN(subjects, EvaluateDispatches(run, block, std::clamp<int64_t>(shown, 1, 10'000),
                                                  per_dispatch));
  } else {
    for (const PickedKernel* kernel : run.kernels)
      subjects.push_back({kernel->index, kernel->name});
  }
  if (subjects.empty()) return absl::OkStatus();
  const RooflineTables tables(run, block, by_dispatch ? per_dispatch : run.per_kernel,
                              std::move(subjects), shown);
  tables.AddRates(report);
  tables.AddPoints(report);
  tables.AddPlot(report);
  return absl::OkStatus();
}

}  // namespace purlin
