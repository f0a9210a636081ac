#include "analysis/kernels/top_kernels.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/merge/untimed_ranks.h"
#include "base/exact_quantiles.h"

namespace purlin {
namespace {

struct RankKernel {
  std::string name;
  int64_t count = 0;
  int64_t covered = 0;
  std::vector<double> durations;  // empty if the rank has no timing
  long double total = 0;
  bool timing_lost = false;
};

// Counters that come from the same passes are there, or missing, together.
std::set<std::vector<uint32_t>> AlternativePasses(const Rank& rank) {
  std::set<std::vector<uint32_t>> alternatives;
  for (const std::vector<CounterColumn>& columns : rank.counter_columns) {
    std::vector<uint32_t> passes;
    passes.reserve(columns.size());
    for (const CounterColumn& column : columns) passes.push_back(column.pass);
    alternatives.insert(std::move(passes));
  }
  return alternatives;
}

std::vector<RankKernel> KernelsOfRank(const Rank& rank, const KeepsLaunch& keeps) {
  const std::set<std::vector<uint32_t>> alternatives = AlternativePasses(rank);
  std::vector<RankKernel> kernels(rank.kernels.size(), {.timing_lost = LostItsTiming(rank)});
  for (size_t i = 0; i < rank.launches.size(); ++i) {
    const Launch& launch = rank.launches[i];
    if (keeps && !keeps(launch)) continue;
    RankKernel& kernel = kernels[rank.shapes[launch.shape].kernel];
    if (kernel.count++ == 0) kernel.name = rank.KernelOf(launch);
    const auto has_launch = [&](uint32_t pass) { return rank.passes[pass].rows[i] != kNoRow; };
    const auto any_has_launch = [&](const std::vector<uint32_t>& passes) {
      return std::ranges::any_of(passes, has_launch);
    };
    if (std::ranges::all_of(alternatives, any_has_launch)) ++kernel.covered;
    if (rank.timing == Rank::Timing::kNone) continue;
    kernel.durations.push_back(static_cast<double>(launch.duration));
    kernel.total += launch.duration;
  }
  std::erase_if(kernels, [](const RankKernel& kernel) { return kernel.count == 0; });
  return kernels;
}

class KernelTotals {
 public:
  explicit KernelTotals(size_t median_budget) : medians_({0.5}, median_budget) {}

  void AddRank(const JobShards& job, const std::vector<std::string>& counters,
               const std::vector<RankKernel>& kernels) {
    job_counters_[&job].insert(counters.begin(), counters.end());
    for (const RankKernel& kernel : kernels) {
      const uint32_t id = names_.Intern(kernel.name);
      if (id == totals_.size()) totals_.emplace_back();
      Total& total = totals_[id];
      total.count += kernel.count;
      total.timed += std::ssize(kernel.durations);
      ++total.ranks;
      total.timing_lost |= kernel.timing_lost;
      total.plain += kernel.total;
      total.weighted += kernel.total * job.weight;
      total.covered[{&job, counters.size()}] += kernel.covered;
      for (const double duration : kernel.durations) {
        total.shortest = std::fmin(total.shortest, duration);
        total.longest = std::fmax(total.longest, duration);
      }
    }
    AddDurations(kernels);
  }

  void AddDurations(const std::vector<RankKernel>& kernels) {
    for (const RankKernel& kernel : kernels) {
      medians_.Add(names_.Intern(kernel.name), kernel.durations);
    }
  }

  bool NeedsAnotherPass() { return medians_.NeedsAnotherPass(); }

  std::vector<KernelTimes> Finish() const {
    long double whole = 0;
    for (const Total& total : totals_) whole += total.weighted;
    std::vector<KernelTimes> kernels;
    kernels.reserve(totals_.size());
    for (size_t id = 0; id < totals_.size(); ++id) {
      const Total& total = totals_[id];
      // Rounded timestamps say that a launch ends as it starts. Absent ones say nothing.
      const double untimed = total.timing_lost ? 0 : kNullDouble;
      const long double sum = total.timed > 0 ? total.weighted : untimed;
      kernels.push_back({
          .name = names_[id],
          .count = total.count,
          .ranks = total.ranks,
          .total = sum,
          .mean = total.timed > 0
                      ? static_cast<double>(total.plain) / static_cast<double>(total.timed)
                      : untimed,
          .median = total.timed > 0 ? medians_.Get(id, 0) : untimed,
          .shortest = total.shortest,
          .longest = total.longest,
          .percent = 100 * static_cast<double>(sum) / static_cast<double>(whole),
          .coverage = CoverageOf(total),
      });
    }
    const auto order = [](const KernelTimes& kernel) {
      return std::pair(std::isnan(kernel.total) ? 0 : -kernel.total, std::string_view(kernel.name));
    };
    std::ranges::sort(kernels, {}, order);
    return kernels;
  }

 private:
  struct Total {
    int64_t count = 0;
    int64_t timed = 0;
    int64_t ranks = 0;
    bool timing_lost = false;
    long double plain = 0;
    long double weighted = 0;
    double shortest = kNullDouble;
    double longest = kNullDouble;
    // By job and by how many counters the rank has: one with fewer than its job lacks a pass.
    std::map<std::pair<const JobShards*, size_t>, int64_t> covered;
  };

  double CoverageOf(const Total& total) const {
    const auto has_none = [](const auto& job) { return job.second.empty(); };
    if (std::ranges::all_of(job_counters_, has_none)) return kNullDouble;
    int64_t covered = 0;
    for (const auto& [place, launches] : total.covered) {
      const auto& [job, counters] = place;
      if (counters > 0 && counters == job_counters_.at(job).size()) covered += launches;
    }
    return 100 * static_cast<double>(covered) / static_cast<double>(total.count);
  }

  StringPool names_;
  std::vector<Total> totals_;
  std::map<const JobShards*, std::set<std::string>> job_counters_;
  ExactQuantiles medians_;
};

}  // namespace

absl::StatusOr<TopKernels> FindTopKernels(const Workload& workload,
                                          const TopKernelsOptions& options,
                                          Diagnostics& diagnostics) {
  struct Part {
    const JobShards* job;
    Rank::Timing timing;
    std::vector<RankKernel> kernels;
    std::vector<std::string> counters;
    MergeStep also;
  };
  const auto reduce = [&](const JobShards& job, const Rank& rank) -> absl::StatusOr<Part> {
    Part part = {&job, rank.timing, KernelsOfRank(rank, options.keeps)};
    for (size_t i = 0; i < rank.counters.size(); ++i) part.counters.push_back(rank.counters[i]);
    if (options.also) {
      ASSIGN_OR_RETURN(part.also, options.also(job, rank));
    }
    return part;
  };
  TopKernels top;
  KernelTotals totals(options.median_budget);
  RETURN_IF_ERROR(ScanRanks<Part>(workload, &diagnostics, reduce, [&](const Part& part) {
    totals.AddRank(*part.job, part.counters, part.kernels);
    top.timed_under_counters |= part.timing == Rank::Timing::kUnderCounters;
    return part.also ? part.also() : absl::OkStatus();
  }));
  while (totals.NeedsAnotherPass()) {
    RETURN_IF_ERROR(ScanRanks<std::vector<RankKernel>>(
        workload, nullptr,
        [&](const JobShards&, const Rank& rank) { return KernelsOfRank(rank, options.keeps); },
        [&](const std::vector<RankKernel>& kernels) {
          totals.AddDurations(kernels);
          return absl::OkStatus();
        }));
  }
  top.kernels = totals.Finish();
  for (const KernelTimes& kernel : top.kernels) top.launches += kernel.count;
  return top;
}

}  // namespace purlin
