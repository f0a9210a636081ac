#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "commands/analyze/metric_table.h"
#include "commands/analyze/side_by_side.h"

namespace purlin {
namespace {

constexpr int64_t kShownDifferences = 12;
// Below this share of the larger value, a difference may be noise.
constexpr double kMinDifference = 0.05;

struct Reading {
  const Table* table;
  const Row* row;
  double value;
  double share;  // of its peak, in percent; NaN if it has none
  bool is_headline;
};

// By quantity, in the order of the report, so that a figure that several tables repeat counts once.
struct Readings {
  std::vector<std::string> order;
  std::map<std::string, Reading, std::less<>> by_quantity;

  double Value(std::string_view quantity) const {
    const auto found = by_quantity.find(quantity);
    return found == by_quantity.end() ? kNullDouble : found->second.value;
  }
};

// Users' panels have the older spellings.
bool IsPercent(std::string_view unit) {
  return unit == "Percent" || unit == "%" || EqualsIgnoringCase(unit, "pct");
}

Readings ReadingsOf(const Report& report, const std::optional<std::string>& model) {
  Readings readings;
  for (const Table& table : report.tables) {
    if (!IsMetricTable(table) || table.hidden || table.FindColumn("Channel")) continue;
    if (ModelOfTable(table) != model) continue;
    for (const Row& row : table.rows) {
      const std::string& name = table.At(row, "Name").text();
      const double value = row[MainMetricColumn(table)].number();
      // The memory chart repeats other tables, rounded, and Active CUs is only a guess.
      if (std::isnan(value) || name.starts_with("memchart.") || name.ends_with(".active_cus"))
        continue;
      const std::string& unit = table.At(row, "Unit").text();
      double share = IsPercent(unit) ? value : table.At(row, "Percent of Peak").number();
      if (std::isnan(share)) share = 100 * value / table.At(row, "Peak (Empirical)").number();
      const std::string& quantity =
          table.At(row, "Quantity").is_text() && !table.At(row, "Quantity").text().empty()
              ? table.At(row, "Quantity").text()
              : name;
      const bool is_headline = Contains(name, "sol.") || name.starts_with("mix.");
      if (readings.by_quantity
              .try_emplace(quantity, Reading{&table, &row, value, share, is_headline})
              .second) {
        readings.order.push_back(quantity);
      }
    }
  }
  return readings;
}

// How much a difference says. A unit that goes from idle to busy says most; a rare event that
// becomes ten times as common, least.
double Weight(const Reading& a, const Reading& b) {
  const double larger = std::max(std::abs(a.value), std::abs(b.value));
  const double apart = larger == 0 ? 0 : std::min(std::abs(a.value - b.value) / larger, 1.0);
  if (apart < kMinDifference) return 0;
  const double share = std::fmax(std::abs(a.share), std::abs(b.share));
  const double size = std::isfinite(share) ? std::sqrt(std::min(share, 100.0) / 100) : 0.2;
  const bool is_new = a.value == 0 || b.value == 0;
  return apart * size * (a.is_headline ? 1 : 0.3) * (is_new ? 2 : 1);
}

// The first of the quantities that both sources have tells whether each uses the feature.
struct Feature {
  std::string_view name;
  std::array<std::string_view, 3> quantities;
};
constexpr auto kFeatures = std::to_array<Feature>({
    {"the matrix cores (MFMA)", {"mfma_instructions", "mfma_utilization"}},
    {"LDS", {"lds_instructions", "lds_bandwidth", "lds_utilization"}},
    {"scratch memory", {"scratch_allocation"}},
    {"atomics", {"vl1d_atomics", "l2_atomics"}},
    {"FP64 arithmetic", {"operations_f64", "valu_flops_f64"}},
    {"FP16 arithmetic", {"operations_f16", "valu_flops_f16"}},
});

std::string FeaturesOnlyOf(const Readings& user, const Readings& other) {
  std::vector<std::string> names;
  for (const Feature& feature : kFeatures) {
    for (const std::string_view quantity : feature.quantities) {
      if (std::isnan(user.Value(quantity) + other.Value(quantity))) continue;
      if (user.Value(quantity) > 0 && other.Value(quantity) == 0) names.emplace_back(feature.name);
      break;
    }
  }
  if (names.size() < 2) return Join(names, "");
  return StrCat(Join(std::span(names).first(names.size() - 1), ", "), " and ", names.back());
}

// Of the timed kernels that --kernel picks, or of all. The sums would not do, since a bundle's
// weights scale them and untimed ranks add nothing to them.
std::pair<double, double> MeanTimeAndLaunches(const Report& report) {
  double time = 0;
  double launches = 0;
  const Table* kernels = report.FindTable("0.1");
  if (kernels == nullptr) return {0, 0};
  for (const Row& row : kernels->rows) {
    if (kernels->FindColumn("Selected") && kernels->At(row, "Selected").text().empty()) continue;
    const double mean = kernels->At(row, "Mean(ns)").number();
    if (std::isnan(mean)) continue;
    time += mean * kernels->At(row, "Count").number();
    launches += kernels->At(row, "Count").number();
  }
  return {launches > 0 ? time / launches : 0, launches};
}

std::string CompareTimes(const Report& baseline, const Report& other, std::string_view mark) {
  const auto [before, launches_before] = MeanTimeAndLaunches(baseline);
  const auto [after, launches_after] = MeanTimeAndLaunches(other);
  if (before <= 0 || after <= 0) return "";
  const auto launches = [](double count) {
    return Counted(static_cast<int64_t>(count), "launch", "launches");
  };
  return absl::StrFormat("%s has %s of %s on average, and #1 %s of %s: %+.1f%% a launch.", mark,
                         launches(launches_after), HumanDuration(after), launches(launches_before),
                         HumanDuration(before), PercentChange(before, after));
}

void AddSummary(const std::vector<ComparedSource>& sources, const std::vector<Readings>& readings,
                Report& report) {
  Table& table =
      report.AddTable("differences_summary", "What Differs", {{"Topic"}, {"Text", Style::kProse}});
  table.view = "labelled";
  for (size_t i = 1; i < sources.size(); ++i) {
    const std::string mark = SourceMark(i, "");
    if (std::string times = CompareTimes(sources[0].report, sources[i].report, mark);
        !times.empty()) {
      table.rows.push_back({"Time", std::move(times)});
    }
    if (const std::string gained = FeaturesOnlyOf(readings[i], readings[0]); !gained.empty()) {
      table.rows.push_back({"Hardware", StrCat(mark, " uses ", gained, "; #1 does not.")});
    }
    if (const std::string lost = FeaturesOnlyOf(readings[0], readings[i]); !lost.empty()) {
      table.rows.push_back({"Hardware", StrCat("#1 uses ", lost, "; ", mark, " does not.")});
    }
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    for (const Table& verdict : sources[i].report.tables) {
      if (!verdict.id.starts_with("verdict") || verdict.rows.empty()) continue;
      const std::string model = ModelOfTable(verdict);
      table.rows.push_back(
          {StrCat("Bottleneck #", i + 1, model.empty() ? "" : " ", model), verdict.rows[0][1]});
    }
  }
  table.hidden = table.rows.empty();
}

}  // namespace

void AddLargestDifferences(const std::vector<ComparedSource>& sources,
                           const std::optional<std::string>& model, Report& report) {
  std::vector<Readings> readings;
  readings.reserve(sources.size());
  for (const ComparedSource& source : sources) readings.push_back(ReadingsOf(source.report, model));
  AddSummary(sources, readings, report);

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

  std::vector<std::pair<double, Row>> weighed;
  for (const std::string& quantity : readings[0].order) {
    const Reading& base = readings[0].by_quantity.at(quantity);
    const Row& own = *base.row;
    // Outside block 2 a title such as "Utilization" needs its table's.
    const std::string& name = base.table->At(own, "Name").text();
    const std::string& title = base.table->title;
    std::string place = title.substr(0, std::min(title.find(':'), title.size() - of_model.size()));
    if (const size_t dash = place.find(" - "); dash != std::string::npos) place.erase(0, dash + 3);
    if (const size_t open = place.find('('); open != std::string::npos && place.ends_with(')')) {
      place = place.substr(open + 1, place.size() - open - 2);  // its abbreviation
    }
    Row row = {own[0], name.starts_with("sol.") ? own[1] : Cell(StrCat(place, ": ", own[1].text())),
               base.value};
    double weight = 0;
    for (size_t i = 1; i < sources.size(); ++i) {
      const double value = readings[i].Value(quantity);
      if (!std::isnan(value))
        weight = std::max(weight, Weight(base, readings[i].by_quantity.at(quantity)));
      row.insert(row.end(), {value, PercentChange(base.value, value), value - base.value});
    }
    row.insert(row.end(), {base.table->At(own, "Unit"), name});
    if (weight > 0) weighed.emplace_back(weight, std::move(row));
  }
  std::ranges::stable_sort(weighed, std::greater(), [](const auto& entry) { return entry.first; });
  for (auto& [weight, row] : weighed) table.rows.push_back(std::move(row));
  table.shown_rows = kShownDifferences;
  table.hidden = readings[0].order.empty();
  table.note = table.rows.empty()
                   ? "No metric that the sources share differs by 5% or more."
                   : "First come the units that one source keeps busy and another does not.";
}

}  // namespace purlin
