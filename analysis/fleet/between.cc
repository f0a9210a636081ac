#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/compare/attribution.h"
#include "analysis/compare/comparison.h"
#include "analysis/compare/noise.h"
#include "analysis/fleet/fleet.h"
#include "analysis/fleet/tracks.h"
#include "analysis/fleet/windows.h"
#include "base/statistics.h"
#include "commands/sentences.h"
#include "proto/names.h"

namespace purlin {
namespace {

// One bad run is no finding.
constexpr size_t kMinAfter = 2;
constexpr std::array<std::string_view, 5> kVerdicts = {"slower", "faster", "within noise",
                                                       "too few runs", "not run"};
enum Outcome { kSlower, kFaster, kWithinNoise, kTooFew, kNotRun };

struct Sides {
  std::vector<size_t> before;
  std::vector<size_t> after;
};

struct Difference {
  double log_ratio = 0;
  Spread before;  // with the noise of both sides
  int runs_after = 0;

  bool Stands(double chance) const {
    return std::abs(log_ratio) >
           std::max(Margin(before, runs_after, chance), kMinKernelPercent / 100);
  }
};

struct Judged {
  Outcome outcome = kNotRun;
  double percent = kNullDouble;  // the figure on which the outcome rests
  double elapsed_percent = kNullDouble;
  std::string_view by;
  const std::string* kernel = nullptr;
  double kernel_percent = kNullDouble;
};

// A kernel whose time per launch changed beyond noise.
struct MovedKernel {
  const std::string* name = nullptr;
  double percent = 0;
  double added_ns = 0;
};

// Of the runs that can be compared with the latest new one. The label may stand for another GPU, so
// each side keeps to its own latest.
Sides SidesOf(const Series& series, const pb::Property& old_label, const pb::Property& new_label) {
  const auto has = [&](size_t run, const pb::Property& label) {
    return FindProperty(series.runs[run].record->settings().labels(), label.name()) ==
           label.value();
  };
  Sides sides;
  for (size_t run = 0; run < series.runs.size(); ++run) {
    if (series.runs[run].incomplete) continue;
    if (has(run, new_label)) {
      sides.after.push_back(run);
    } else if (has(run, old_label)) {
      sides.before.push_back(run);
    }
  }
  if (sides.after.empty()) return sides;
  const Brief& latest = *series.runs[sides.after.back()].brief;
  for (std::vector<size_t>* side : {&sides.before, &sides.after}) {
    std::erase_if(*side, [&](size_t run) {
      const Brief& brief = *series.runs[run].brief;
      return brief.by_steps != latest.by_steps ||
             brief.conditions.under_counters != latest.conditions.under_counters ||
             brief.conditions.world_size != latest.conditions.world_size;
    });
    if (side->empty()) continue;
    const std::string& gpu = series.runs[side->back()].brief->conditions.gpu;
    std::erase_if(*side, [&](size_t run) { return series.runs[run].brief->conditions.gpu != gpu; });
  }
  return sides;
}

Difference DifferenceOf(std::span<const double> before, std::span<const double> after) {
  Spread both = SpreadOf(before, 0.01);
  const Spread later = SpreadOf(after, 0.01);
  both.variance = (both.variance * both.degrees + later.variance * later.degrees) /
                  (both.degrees + later.degrees);
  both.degrees += later.degrees;
  return {later.mean - both.mean, both, later.runs};
}

std::vector<MovedKernel> MovedKernels(const Series& series, const Sides& sides) {
  std::vector<size_t> runs = sides.before;
  runs.insert(runs.end(), sides.after.begin(), sides.after.end());
  std::vector<const KernelBrief*> kernels;
  std::vector<Difference> differences;
  std::vector<Spread> spreads;
  std::vector<double> launches;
  for (const KernelTrack& track : TracksOf(series, runs)) {
    const auto split = std::ranges::count_if(
        track.runs, [&](size_t run) { return std::ranges::binary_search(sides.before, run); });
    const auto before = std::span(track.logs).first(split);
    const auto after = std::span(track.logs).subspan(split);
    if (before.size() < kMinRuns || after.size() < kMinAfter) continue;
    const Difference difference = DifferenceOf(before, after);
    if (IsRegrouping(difference.log_ratio, track.CountChangeAt(split))) continue;
    kernels.push_back(track.latest);
    spreads.push_back(differences.emplace_back(difference).before);
    launches.push_back(track.latest->samples);
  }
  PoolNoise(spreads, launches);
  std::vector<MovedKernel> moved;
  for (size_t i = 0; i < kernels.size(); ++i) {
    differences[i].before = spreads[i];
    if (!differences[i].Stands(kFalseAlarm / 2 / static_cast<double>(kernels.size()))) continue;
    const double added =
        -std::expm1(-differences[i].log_ratio) * kernels[i]->per_launch * kernels[i]->launches;
    moved.push_back({kernels[i]->name, 100 * std::expm1(differences[i].log_ratio), added});
  }
  return moved;
}

// If any run is a window without steps, scales all to the same work. A whole run has a start-up
// that windows lack, so it is left out where both sides have enough of one kind.
Series WithEqualWork(const Series& series, Sides& sides) {
  for (const bool windows : {false, true}) {
    Sides alike = sides;
    for (std::vector<size_t>* side : {&alike.before, &alike.after})
      std::erase_if(*side,
                    [&](size_t run) { return series.runs[run].brief->by_rate() != windows; });
    if (alike.before.size() >= kMinRuns && alike.after.size() >= kMinAfter) {
      sides = std::move(alike);
      break;
    }
  }
  std::vector<size_t> runs = sides.before;
  runs.insert(runs.end(), sides.after.begin(), sides.after.end());
  std::ranges::sort(runs);
  Series equal = WithEqualWork(series, runs);
  for (std::vector<size_t>* side : {&sides.before, &sides.after})
    std::erase_if(*side, [&](size_t run) { return !std::ranges::binary_search(runs, run); });
  return equal;
}

Judged Judge(const Series& series, const Sides& sides) {
  if (sides.after.empty()) return {};
  std::array<std::vector<double>, 2> logs;
  for (size_t side = 0; side < 2; ++side) {
    for (const size_t run : side == 0 ? sides.before : sides.after)
      logs[side].push_back(LogOf(series.runs[run].brief->times.elapsed()));
  }
  if (sides.before.size() < kMinRuns || sides.after.size() < kMinAfter) {
    const double percent = 100 * std::expm1(Median(logs[1]) - Median(logs[0]));
    return {kTooFew, percent, percent};
  }
  const Difference whole = DifferenceOf(logs[0], logs[1]);
  const double percent = 100 * std::expm1(whole.log_ratio);
  Judged judged = {kWithinNoise, percent, percent};
  std::vector<MovedKernel> moved = MovedKernels(series, sides);
  double net = 0;
  double gross = 0;
  for (const MovedKernel& kernel : moved) {
    net += kernel.added_ns;
    gross += std::abs(kernel.added_ns);
  }
  const double edge_error =
      std::max(UsualEdgeError(series, sides.before), UsualEdgeError(series, sides.after));
  if (whole.Stands(kFalseAlarm) && std::abs(whole.log_ratio) > edge_error) {
    judged.by = "elapsed time";
  } else if (std::abs(net) > gross / 2) {
    judged.by = "kernels";
    judged.percent = 100 * net / std::exp(whole.before.mean);
  }
  if (!judged.by.empty()) {
    judged.outcome = judged.percent > 0 ? kSlower : kFaster;
    // A kernel that went the other way does not explain the verdict.
    std::erase_if(moved,
                  [&](const MovedKernel& each) { return each.percent * judged.percent < 0; });
  }
  const auto largest = std::ranges::max_element(
      moved, {}, [](const MovedKernel& each) { return std::abs(each.added_ns); });
  if (largest != moved.end()) {
    judged.kernel = largest->name;
    judged.kernel_percent = largest->percent;
  }
  return judged;
}

}  // namespace

absl::Status AddBetween(std::span<const Series> all, const std::string& pair, Report& report) {
  // A value may hold a comma, so the second label is found by its name if it can be.
  const std::string name = pair.substr(0, pair.find('='));
  size_t comma = pair.find(StrCat(",", name, "="));
  if (comma == std::string::npos) comma = pair.find(',');
  if (comma == std::string::npos)
    return InvalidArgument("--between takes LABEL=OLD,LABEL=NEW, not '%s'", pair);
  ASSIGN_OR_RETURN(const pb::Property old_label, ParseLabel(pair.substr(0, comma)));
  ASSIGN_OR_RETURN(const pb::Property new_label, ParseLabel(pair.substr(comma + 1)));

  Table& table = report.AddTable(
      "between", StrCat("From ", pair.substr(0, comma), " to ", pair.substr(comma + 1)),
      {{"Series"},
       {"Team", Style::kPlain, all.empty() || all.front().team == all.back().team},
       {"Verdict"},
       {"Change(%)", Style::kChange},
       {"Runs_Before"},
       {"Runs_After"},
       {"Kernel_Name", Style::kName},
       {"Kernel_Change(%)", Style::kChange},
       {"Judged_By"},
       {"Elapsed_Change(%)", Style::kChange, true}});
  table.note =
      "Where only kernels changed beyond noise, Change(%) is what they add to the job's time.";
  std::array<int64_t, kVerdicts.size()> counts{};
  for (const Series& series : all) {
    Sides sides = SidesOf(series, old_label, new_label);
    const Series equal = WithEqualWork(series, sides);
    const Judged judged = Judge(equal, sides);
    ++counts[judged.outcome];
    if (!sides.before.empty() && !sides.after.empty()) {
      const std::string& old_gpu = series.runs[sides.before[0]].brief->conditions.gpu;
      const std::string& new_gpu = series.runs[sides.after[0]].brief->conditions.gpu;
      if (old_gpu != new_gpu && !old_gpu.empty() && !new_gpu.empty())
        report.warnings.push_back(
            StrCat("series '", series.name, "' also moved from ", old_gpu, " to ", new_gpu));
    }
    table.rows.push_back({series.name, series.team, kVerdicts[judged.outcome], judged.percent,
                          sides.before.size(), sides.after.size(),
                          judged.kernel != nullptr ? Cell(*judged.kernel) : Cell(),
                          judged.kernel_percent, TextOrNull(judged.by), judged.elapsed_percent});
  }
  std::ranges::stable_sort(table.rows, {}, [](const Row& row) {
    return std::pair(std::ranges::find(kVerdicts, row[2].text()),
                     -std::fmax(std::abs(row[3].number()), 0));
  });
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (size_t i = 0; i < counts.size(); ++i) parts.push_back(StrCat(counts[i], " ", kVerdicts[i]));
  report.FindTable("findings")
      ->rows.push_back({"Between", StrCat("Of ", all.size(), " series: ", Join(parts, ", "), ".")});
  return absl::OkStatus();
}

}  // namespace purlin
