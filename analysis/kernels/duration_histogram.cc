#include "analysis/kernels/duration_histogram.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/merge/spread_scan.h"

namespace purlin {
namespace {

// Whole nanoseconds, from the shortest duration to one past the longest.
std::vector<int64_t> EdgesFor(double shortest, double longest, bool logarithmic) {
  constexpr int kBins = 20;
  const double low = std::max(shortest, 1.0);
  std::vector<int64_t> edges = {static_cast<int64_t>(shortest)};
  for (int i = 1; i < kBins; ++i) {
    const double share = static_cast<double>(i) / kBins;
    const int64_t edge = std::llround(logarithmic ? low * std::pow(longest / low, share)
                                                  : std::lerp(shortest, longest, share));
    if (edge > edges.back()) edges.push_back(edge);
  }
  edges.push_back(static_cast<int64_t>(longest) + 1);
  return edges;
}

struct DurationScan {
  static constexpr std::string_view kName = "durations";
  using Part = std::vector<DurationHistogram::Bin>;

  absl::StatusOr<Part> Reduce(const JobShards& job, const Rank& rank) const {
    Part bins(edges.size() - 1);
    if (rank.timing == Rank::Timing::kNone) return bins;
    std::vector<bool> chosen(rank.kernels.size());
    for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = names.contains(rank.kernels[i]);
    for (const Launch& launch : rank.launches) {
      if (!chosen[rank.ShapeOf(launch).kernel] || !filter.Keeps(rank, launch)) continue;
      DurationHistogram::Bin& bin =
          bins[std::upper_bound(edges.begin() + 1, edges.end() - 1, launch.duration) -
               edges.begin() - 1];
      ++bin.launches;
      bin.total_ns += job.weight * static_cast<double>(launch.duration);
    }
    return bins;
  }

  LaunchFilter filter;
  std::set<std::string> names;
  std::vector<int64_t> edges;
};

}  // namespace

absl::StatusOr<DurationHistogram> MeasureDurations(const Workload& workload, const TopKernels& top,
                                                   const LaunchChoice& choice) {
  using Bin = DurationHistogram::Bin;
  std::set<std::string> names;
  double shortest = kNullDouble;
  double longest = kNullDouble;
  for (const PickedKernel& kernel : choice.kernels) {
    names.insert(kernel.name);
    shortest = std::fmin(shortest, top.kernels[kernel.index].shortest);
    longest = std::fmax(longest, top.kernels[kernel.index].longest);
  }
  if (std::isnan(shortest)) return DurationHistogram();
  const bool logarithmic = longest > 10 * shortest;
  const std::vector<int64_t> edges = EdgesFor(shortest, longest, logarithmic);

  std::vector<Bin> bins(edges.size() - 1);
  double time = 0;
  const DurationScan scan = {choice.filter, std::move(names), edges};
  RETURN_IF_ERROR(
      SpreadScan(workload, nullptr, scan, [&](const ScanPiece&, const std::vector<Bin>& part) {
        for (size_t i = 0; i < bins.size(); ++i) {
          bins[i].launches += part[i].launches;
          bins[i].total_ns += part[i].total_ns;
          time += part[i].total_ns;
        }
        return absl::OkStatus();
      }));
  return DurationHistogram{bins, edges, time, logarithmic};
}

}  // namespace purlin
