#include "analysis/kernels/top_kernels.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/merge/spread_scan.h"
#include "analysis/merge/untimed_ranks.h"
#include "base/cancellation.h"

namespace purlin {
namespace {

// Counters that come from the same passes are there, or missing, together.
std::set<std::vector<uint32_t>> AlternativePasses(const Rank& rank) {
  std::set<std::vector<uint32_t>> alternatives;
  std::vector<uint32_t> passes;
  for (const std::vector<CounterColumn>& columns : rank.counter_columns) {
    passes.clear();
    for (const CounterColumn& column : columns) passes.push_back(column.pass);
    alternatives.insert(passes);
  }
  return alternatives;
}

struct KernelScan {
  static constexpr std::string_view kName = "kernels";
  using Part = RankKernels;

  absl::StatusOr<Part> Reduce(const JobShards& /*job*/, const Rank& rank) const {
    return RankKernels::Of(rank, filter);
  }

  LaunchFilter filter;
};

}  // namespace

RankKernels RankKernels::Of(const Rank& rank, const LaunchFilter& filter) {
  const std::set<std::vector<uint32_t>> alternatives = AlternativePasses(rank);
  std::vector<Kernel> kernels(rank.kernels.size());
  if (filter.KeepsAll() && rank.timing != Rank::Timing::kNone) {
    // Lists that grew by doubling would leave as much memory behind as they take.
    std::vector<size_t> counts(kernels.size());
    for (const Launch& launch : rank.launches) ++counts[rank.ShapeOf(launch).kernel];
    for (size_t i = 0; i < counts.size(); ++i) kernels[i].durations.reserve(counts[i]);
  }
  for (size_t i = 0; i < rank.launches.size(); ++i) {
    UnwindIfCancelled();
    const Launch& launch = rank.launches[i];
    if (!filter.Keeps(rank, launch)) continue;
    Kernel& kernel = kernels[rank.ShapeOf(launch).kernel];
    if (kernel.count++ == 0) kernel.name = rank.KernelOf(launch);
    const auto has_launch = [&](uint32_t pass) { return rank.passes[pass].rows[i] != kNoRow; };
    const auto any_has_launch = [&](const std::vector<uint32_t>& passes) {
      return std::ranges::any_of(passes, has_launch);
    };
    if (std::ranges::all_of(alternatives, any_has_launch)) ++kernel.covered;
    if (rank.timing == Rank::Timing::kNone) continue;
    const auto ns = static_cast<double>(launch.duration);
    if (launch.duration <= UINT32_MAX) {
      kernel.durations.push_back(launch.duration);
    } else {
      kernel.long_durations.push_back(ns);
    }
    if (!(kernel.shortest <= ns)) kernel.shortest = ns;
    if (!(kernel.longest >= ns)) kernel.longest = ns;
    kernel.total += launch.duration;
  }
  std::erase_if(kernels, [](const Kernel& kernel) { return kernel.count == 0; });
  return {.kernels = std::move(kernels),
          .counters = CounterNamesOf(rank),
          .timed_under_counters = rank.timing == Rank::Timing::kUnderCounters,
          .timing_lost = LostItsTiming(rank)};
}

void KernelTotals::AddToMedian(uint32_t id, const RankKernels::Kernel& kernel) {
  medians_.Add(id, std::vector<double>(kernel.durations.begin(), kernel.durations.end()));
  medians_.Add(id, kernel.long_durations);
}

void KernelTotals::Add(const JobShards& job, const RankKernels& rank) {
  job_counters_[&job].Add(rank.counters);
  timed_under_counters_ |= rank.timed_under_counters;
  for (const RankKernels::Kernel& kernel : rank.kernels) {
    const uint32_t id = names_.Intern(kernel.name);
    if (id == totals_.size()) totals_.emplace_back();
    Total& total = totals_[id];
    total.count += kernel.count;
    total.timed += std::ssize(kernel.durations) + std::ssize(kernel.long_durations);
    ++total.ranks;
    total.timing_lost |= rank.timing_lost;
    total.plain += kernel.total;
    total.weighted += kernel.total * job.weight;
    total.covered[{&job, rank.counters.size()}] += kernel.covered;
    total.shortest = std::fmin(total.shortest, kernel.shortest);
    total.longest = std::fmax(total.longest, kernel.longest);
    AddToMedian(id, kernel);
  }
}

absl::StatusOr<TopKernels> KernelTotals::Finish(const Workload& workload) && {
  const auto add_durations = [this](const ScanPiece&, const RankKernels& rank) {
    for (const RankKernels::Kernel& kernel : rank.kernels) {
      AddToMedian(names_.Intern(kernel.name), kernel);
    }
    return absl::OkStatus();
  };
  while (medians_.NeedsAnotherPass())
    RETURN_IF_ERROR(SpreadScan(workload, nullptr, KernelScan{filter_}, add_durations));
  TopKernels top = {.kernels = Kernels(), .timed_under_counters = timed_under_counters_};
  for (const KernelTimes& kernel : top.kernels) top.launches += kernel.count;
  return top;
}

std::vector<KernelTimes> KernelTotals::Kernels() const {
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

double KernelTotals::CoverageOf(const Total& total) const {
  const auto has_none = [](const auto& job) { return job.second.all().empty(); };
  if (std::ranges::all_of(job_counters_, has_none)) return kNullDouble;
  int64_t covered = 0;
  for (const auto& [place, launches] : total.covered) {
    const auto& [job, counters] = place;
    if (counters > 0 && counters == job_counters_.at(job).all().size()) covered += launches;
  }
  return 100 * static_cast<double>(covered) / static_cast<double>(total.count);
}

absl::StatusOr<TopKernels> FindTopKernels(const Workload& workload,
                                          const TopKernelsOptions& options,
                                          Diagnostics& diagnostics) {
  KernelTotals totals(options);
  RETURN_IF_ERROR(SpreadScan(workload, &diagnostics, KernelScan{options.filter},
                             [&](const ScanPiece& piece, const RankKernels& rank) {
                               totals.Add(*piece.job, rank);
                               return absl::OkStatus();
                             }));
  return std::move(totals).Finish(workload);
}

}  // namespace purlin
