// A few lines that name the bottleneck, give the evidence and say what to look at next.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "commands/analyze/engine_tables.h"
#include "commands/analyze/tables.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

// These four keep the verdict to a few lines. Their values are judgements.
constexpr size_t kMaxKernelsListed = 3;
constexpr size_t kMaxLimitsListed = 4;
constexpr size_t kMaxLoadsListed = 4;
constexpr double kMinListedPercent = 5;

struct LimitWords {
  std::string_view name;
  std::string_view sentence;  // for a unit, empty: it is "The limit is" and its name
  std::string_view next;
  std::string_view next_for_second_metric;
};

// In the order of KernelLimit.
// clang-format off
constexpr auto kLimitWords = std::to_array<LimitWords>({
    {"memory bandwidth", "",
     "Move fewer bytes or reuse them more; -b l2 shows the hit rate and where the traffic goes.",
     "Move fewer bytes or reuse them more; -b gl2 gcea show the traffic."},
    {"L2 bandwidth", "",
     "Reuse data in LDS or registers; -b vl1d l2_per_channel show L1 misses and uneven channels.",
     "Reuse data in LDS or registers; -b gl1 gl2 show what misses."},
    {"L1 bandwidth", "", "Use wider, coalesced accesses; -b vl1d tatd show coalescing and stalls.",
     "Use wider, coalesced accesses; -b gl0 shows requests and stalls."},
    {"LDS", "", "-b lds shows bank conflicts and the bandwidth used."},
    {"matrix cores", "",
     "Only fewer or narrower operations will help; -b cu_ins roof show the precisions in use."},
    {"vector ALUs", "", "-b cu_ins cu_pipe show which instructions run, and how many lanes take part.",
     "-b wgp shows which instructions run."},
    {"scalar ALUs", "", "-b cu_ins shows the share of scalar work and branches."},
    {"short launches", "Launches are too short to keep any unit busy",
     "Give each launch more work, or fuse kernels; -b wavefront shows their sizes."},
    {"too little work at once", "Too little work at once",
     "Launch more workgroups, or make them more even; -b wavefront spi shows their sizes."},
    {"latency", "Latency: no unit is near its peak, and waves wait for data",
     "Keep more waves or more loads in flight; -b spi memchart show what limits them."},
    {"no unit near its peak", "No unit is near its peak", "-b sol memchart show how the work is spread."},
    {"unclear", "Unclear: a peak or the input is wrong",
     "Check table 1.1 against the GPU (--specs-correction mends it), or profile again."},
    {"not known", "Not known, for lack of counters",
     "A verdict needs the counters of block 2, timing, and the GPU's clocks."},
});
// clang-format on
static_assert(kLimitWords.size() == static_cast<size_t>(KernelLimit::kUnknown) + 1);

const LimitWords& WordsFor(KernelLimit limit) { return kLimitWords[static_cast<size_t>(limit)]; }

// "7.8%", "83%".
std::string VerdictPercent(double percent) {
  return absl::StrFormat("%.*f%%", percent < 10 ? 1 : 0, percent);
}

std::string AtShare(const UnitLoad& load) {
  return StrCat(WordsFor(load.unit).name, ", at ", VerdictPercent(load.percent), " of peak");
}

std::string WhyUnclear(const KernelVerdict& verdict, const GpuProfile& gpu) {
  if (gpu.model_in_doubt) {
    return StrCat("sysinfo.csv gives ", gpu.Figure("cu_per_gpu"),
                  " compute units, which do not fit the ", gpu.name, " that it describes");
  }
  if (verdict.impossible_load)
    return StrCat(AtShare(*verdict.impossible_load), ", so that peak or the input is wrong");
  return StrCat("waves wait ", VerdictPercent(verdict.waiting_percent),
                " of the time, so the input is wrong");
}

std::string BottleneckOfKernel(const KernelVerdict& verdict, const GpuProfile& gpu) {
  const std::string busiest = AtShare(verdict.loads.front());
  const std::string_view sentence = WordsFor(verdict.limit).sentence;
  switch (verdict.limit) {
    case KernelLimit::kShortLaunches:
      return StrCat("Launches of ", HumanDuration(verdict.launch_ns),
                    " are too short to keep any unit busy.");
    case KernelLimit::kTooLittleWork:
      return StrCat(sentence, ": the CUs have waves for only ",
                    VerdictPercent(verdict.cu_busy_percent), " of the time.");
    case KernelLimit::kLatency:
      return StrCat(sentence, " ", VerdictPercent(verdict.waiting_percent), " of the time.");
    case KernelLimit::kNoSingleLimit:
      return StrCat("No single limit; the busiest is ", busiest, ".");
    case KernelLimit::kUnclear:
      return StrCat("Unclear: ", WhyUnclear(verdict, gpu), ".");
    case KernelLimit::kUnknown:
      return StrCat("Not known. Of the units that were measured, the busiest is ", busiest, ".");
    default:
      return StrCat(
          "The limit is ", busiest, ".",
          verdict.leaves_matrix_cores_unused ? " It leaves the matrix cores unused." : "");
  }
}

std::string NextStep(const KernelVerdict& verdict, const GpuProfile& gpu) {
  if (gpu.model_in_doubt)
    return "Give the true figure, even if it is the file's, with --specs-correction cu_per_gpu:N.";
  const UnitLoad& busiest = verdict.loads.front();
  const LimitWords& words = WordsFor(verdict.limit);
  const bool second = verdict.limit == busiest.unit && busiest.from_second_metric;
  return StrCat(verdict.leaves_matrix_cores_unused
                    ? "If it is a dense matrix product, use the matrix cores. "
                    : "",
                second ? words.next_for_second_metric : words.next);
}

std::string EvidenceOfKernel(const KernelVerdict& verdict) {
  std::string text = "Of their peaks: ";
  for (size_t i = 0; i < std::min(verdict.loads.size(), kMaxLoadsListed); ++i) {
    const UnitLoad& load = verdict.loads[i];
    StrAppend(&text, i > 0 ? ", " : "", WordsFor(load.unit).name, " ", VerdictPercent(load.percent),
              load.of_measured_peak ? " (of its measured peak)" : "",
              load.estimated ? " (estimated)" : "");
  }
  text += ".";
  if (verdict.occupancy_percent >= 0) {
    StrAppend(&text, " Occupancy is ", VerdictPercent(verdict.occupancy_percent),
              verdict.occupancy_limit.empty() ? "" : ", held back by ", verdict.occupancy_limit,
              ".");
  }
  if (verdict.lds_conflicts_per_access) {
    absl::StrAppendFormat(&text, " Bank conflicts cost LDS %.1f cycles for each useful one.",
                          *verdict.lds_conflicts_per_access);
  }
  if (verdict.active_lanes) {
    absl::StrAppendFormat(&text, " Only %.0f of 64 lanes take part in a vector instruction.",
                          *verdict.active_lanes);
  }
  return text;
}

std::string ListLimits(std::span<const LimitShare> shares) {
  std::vector<std::string> parts;
  for (const LimitShare& share : shares.first(std::min(shares.size(), kMaxLimitsListed))) {
    if (share.percent >= kMinListedPercent)
      parts.push_back(StrCat(WordsFor(share.limit).name, " ", VerdictPercent(share.percent)));
  }
  return Join(parts, ", ");
}

std::string BottleneckOfJob(std::span<const LimitShare> shares) {
  const LimitWords& words = WordsFor(shares.front().limit);
  const std::string sentence =
      words.sentence.empty() ? StrCat("The limit is ", words.name) : std::string(words.sentence);
  if (shares.size() == 1) return sentence + ".";
  if (shares.front().percent <= 50)
    return StrCat("The kernels have different limits. By time: ", ListLimits(shares), ".");
  const std::string rest = ListLimits(shares.subspan(1));
  return StrCat(sentence, ", in kernels that take ", VerdictPercent(shares.front().percent),
                " of the time.", rest.empty() ? "" : StrCat(" The rest: ", rest, "."));
}

Row RowOfKernel(const PickedKernel& kernel, const KernelVerdict& verdict, const GpuProfile& gpu) {
  const std::string name = FitKernelNames(std::array{ShortKernelName(kernel.name)}, 32).front();
  const std::string share = std::isnan(kernel.percent)
                                ? ""
                                : StrCat(", ", VerdictPercent(kernel.percent), " of GPU time");
  return {StrCat("Kernel ", kernel.index),
          StrCat(name, share, ". ", BottleneckOfKernel(verdict, gpu))};
}

}  // namespace

Table& AddVerdictTable(const CounterMetrics& metrics, Report& report) {
  Table& table =
      AddModelTable(metrics, report, "verdict", "Verdict", {{"Topic"}, {"Text", Style::kProse}});
  table.view = "labelled";
  const std::string balance = DescribeEngineBalance(metrics);
  if (!metrics.verdict) {
    table.rows = {{"Bottleneck", StrCat(WordsFor(KernelLimit::kUnknown).sentence, ".")},
                  {"Engines", balance}};
    return table;
  }
  const JobVerdict& job = *metrics.verdict;
  const KernelVerdict& chosen = job.kernels[job.main_kernel];
  const GpuProfile& gpu = metrics.gpu;
  std::string next = NextStep(chosen, gpu);
  if (job.kernels.size() == 1) {
    table.rows = {{"Bottleneck", BottleneckOfKernel(chosen, gpu)},
                  {"Evidence", EvidenceOfKernel(chosen)}};
  } else {
    const int64_t index = metrics.kernels[job.main_kernel].index;
    table.rows = {{"Bottleneck", BottleneckOfJob(job.shares)},
                  {"Evidence", StrCat("From kernel ", index, ". ", EvidenceOfKernel(chosen))}};
    for (size_t i = 0; i < job.kernels.size(); ++i) {
      const bool is_costly =
          i == 0 || (i < kMaxKernelsListed && !(metrics.kernels[i].percent < kMinListedPercent));
      if (!job.kernels[i].loads.empty() && (is_costly || i == job.main_kernel))
        table.rows.push_back(RowOfKernel(metrics.kernels[i], job.kernels[i], gpu));
    }
    next = StrCat("The tables mix ", job.kernels.size(), " kernels; -k ", index, " keeps kernel ",
                  index, " alone. ", next);
  }
  if (!balance.empty()) table.rows.push_back({"Engines", balance});
  std::vector<std::string> figures;
  for (const auto& [name, value] : gpu.model_figures) figures.push_back(StrCat(name, " ", value));
  if (!figures.empty()) {
    table.rows.push_back(
        {"GPU",
         StrCat("Unlike the tables, this verdict does not follow sysinfo.csv, but takes the ",
                gpu.name, "'s ", Join(figures, ", "), ".")});
  }
  table.rows.push_back({"Next", next});
  return table;
}

}  // namespace purlin
