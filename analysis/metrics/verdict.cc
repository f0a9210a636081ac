#include "analysis/metrics/verdict.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "analysis/metrics/kernel_verdict.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

// These three keep the verdict to a few lines.
constexpr size_t kMaxKernelsListed = 3;
constexpr size_t kMaxLimitsListed = 4;
constexpr double kMinListedPercent = 5;

// The measures of a kernel's time, best first. Every unit's utilisation needs one of them.
const std::array<MetricCell, 2>& TimeMeasures() {
  static const std::array<MetricCell, 2> cells = {
      MetricCell{.formula = ParseFormula("SUM(End_Timestamp - Start_Timestamp)").value()},
      MetricCell{.formula = ParseFormula("SUM(GRBM_GUI_ACTIVE)").value()}};
  return cells;
}

// For each of the run's kernels, its percent of their time.
std::vector<double> PercentsOfTime(const MetricRun& run) {
  std::vector<double> times(run.kernels.size());
  for (const MetricCell& measure : TimeMeasures()) {
    for (size_t i = 0; i < times.size(); ++i)
      times[i] = std::fmax(run.judged.Of(i, measure).value, 0);
    const double total = std::accumulate(times.begin(), times.end(), 0.0);
    if (total == 0) continue;
    for (double& time : times) time *= 100 / total;
    break;
  }
  return times;
}

// The kernels that have one limit.
struct LimitShare {
  Limit limit;
  double percent = 0;
  std::optional<size_t> heaviest;  // of those that have a verdict
};

// The largest first.
std::vector<LimitShare> ShareByLimit(std::span<const std::optional<KernelVerdict>> verdicts,
                                     std::span<const double> percents) {
  std::vector<LimitShare> shares;
  for (size_t i = 0; i < verdicts.size(); ++i) {
    const Limit limit = verdicts[i] ? verdicts[i]->limit : UnknownLimit();
    auto share = std::ranges::find(shares, limit.name,
                                   [](const LimitShare& each) { return each.limit.name; });
    if (share == shares.end()) share = shares.insert(share, {limit});
    share->percent += percents[i];
    if (verdicts[i] && (!share->heaviest || percents[i] > percents[*share->heaviest]))
      share->heaviest = i;
  }
  std::ranges::stable_sort(shares, std::greater(), &LimitShare::percent);
  return shares;
}

std::string ListLimits(std::span<const LimitShare> shares) {
  std::vector<std::string> parts;
  for (const LimitShare& share : shares.first(std::min(shares.size(), kMaxLimitsListed))) {
    if (share.percent >= kMinListedPercent)
      parts.push_back(StrCat(share.limit.name, " ", RoundedPercent(share.percent)));
  }
  return Join(parts, ", ");
}

std::string BottleneckOfJob(std::span<const LimitShare> shares) {
  const LimitShare& first = shares.front();
  if (shares.size() == 1) return StrCat(first.limit.sentence, ".");
  if (first.percent <= 50)
    return StrCat("The kernels have different limits. By time: ", ListLimits(shares), ".");
  const std::string rest = ListLimits(shares.subspan(1));
  return StrCat(first.limit.sentence, ", in kernels that take ", RoundedPercent(first.percent),
                " of the time.", rest.empty() ? "" : StrCat(" The rest: ", rest, "."));
}

Row RowOfKernel(const PickedKernel& kernel, const KernelVerdict& verdict) {
  const std::string name = FitKernelNames(std::array{ShortKernelName(kernel.name)}, 32).front();
  const std::string share = std::isnan(kernel.percent)
                                ? ""
                                : StrCat(", ", RoundedPercent(kernel.percent), " of GPU time");
  return {StrCat("Kernel ", kernel.index), StrCat(name, share, ". ", verdict.bottleneck)};
}

Row RowOfMends(const GpuProfile& gpu) {
  std::vector<std::string> figures;
  for (const auto& [name, value] : gpu.mends) figures.push_back(StrCat(name, " ", value));
  return {"GPU",
          StrCat("Unlike the tables, this verdict does not follow sysinfo.csv, but takes the ",
                 gpu.name, "'s ", Join(figures, ", "), ".")};
}

}  // namespace

void WantVerdict(MetricRun& run) {
  WantKernelVerdicts(run);
  for (const MetricCell& measure : TimeMeasures()) run.judged.Want(measure);
}

void AddVerdict(const MetricRun& run, Report& report) {
  std::vector<std::optional<KernelVerdict>> verdicts;
  verdicts.reserve(run.kernels.size());
  for (size_t i = 0; i < run.kernels.size(); ++i) verdicts.push_back(JudgeKernel(run, i));
  const std::vector<LimitShare> shares = ShareByLimit(verdicts, PercentsOfTime(run));
  const auto judged = std::ranges::find_if(
      shares, [](const LimitShare& share) { return share.heaviest.has_value(); });
  if (judged == shares.end()) return;
  // The kernel that stands for the job.
  const size_t chief = *judged->heaviest;
  const KernelVerdict& verdict = *verdicts[chief];

  Table& table = run.AddTable(report, "verdict", "Verdict", {{"Topic"}, {"Text", Style::kProse}});
  table.view = "labelled";
  std::string next = verdict.next;
  if (run.kernels.size() == 1) {
    table.rows = {{"Bottleneck", verdict.bottleneck}, {"Evidence", EvidenceOfKernel(run, chief)}};
  } else {
    const int64_t index = run.kernels[chief]->index;
    table.rows = {{"Bottleneck", BottleneckOfJob(shares)},
                  {"Evidence", StrCat("From kernel ", index, ". ", EvidenceOfKernel(run, chief))}};
    for (size_t i = 0; i < verdicts.size(); ++i) {
      const bool is_heavy =
          i == 0 || (i < kMaxKernelsListed && !(run.kernels[i]->percent < kMinListedPercent));
      if (verdicts[i] && (is_heavy || i == chief))
        table.rows.push_back(RowOfKernel(*run.kernels[i], *verdicts[i]));
    }
    next = StrCat("The tables mix ", run.kernels.size(), " kernels; -k ", index, " keeps kernel ",
                  index, " alone. ", next);
  }
  const GpuProfile& gpu = run.group.gpu;
  if (!gpu.mends.empty()) table.rows.push_back(RowOfMends(gpu));
  table.rows.push_back({"Next", next});
}

}  // namespace purlin
