#include "analysis/kernels/duration_histogram.h"

#include <algorithm>
#include <cmath>

namespace purlin {
namespace {

struct Bin {
  int64_t count = 0;
  double time = 0;
};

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

}  // namespace

absl::Status AddDurationHistogram(const Workload& workload, const TopKernels& top,
                                  const LaunchChoice& choice, Report& report) {
  std::set<std::string_view> names;
  double shortest = kNullDouble;
  double longest = kNullDouble;
  for (const PickedKernel& kernel : choice.kernels) {
    names.insert(kernel.name);
    shortest = std::fmin(shortest, top.kernels[kernel.index].shortest);
    longest = std::fmax(longest, top.kernels[kernel.index].longest);
  }
  Table& table = report.AddTable("duration_histogram", "Launch Durations",
                                 {{"From(ns)"}, {"To(ns)"}, {"Count"}, {"Sum(ns)"}, {"Percent"}});
  table.view = "histogram";
  if (std::isnan(shortest)) {
    table.note = "The launches were not timed.";
    return absl::OkStatus();
  }
  const bool logarithmic = longest > 10 * shortest;
  const std::vector<int64_t> edges = EdgesFor(shortest, longest, logarithmic);

  const auto reduce = [&](const JobShards& job, const Rank& rank) {
    std::vector<Bin> bins(edges.size() - 1);
    if (rank.timing == Rank::Timing::kNone) return bins;
    std::vector<bool> chosen(rank.kernels.size());
    for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = names.contains(rank.kernels[i]);
    for (const Launch& launch : rank.launches) {
      if (!chosen[rank.shapes[launch.shape].kernel] || !choice.keeps(launch)) continue;
      Bin& bin = bins[std::upper_bound(edges.begin() + 1, edges.end() - 1, launch.duration) -
                      edges.begin() - 1];
      ++bin.count;
      bin.time += job.weight * static_cast<double>(launch.duration);
    }
    return bins;
  };
  std::vector<Bin> bins(edges.size() - 1);
  double time = 0;
  RETURN_IF_ERROR(
      ScanRanks<std::vector<Bin>>(workload, nullptr, reduce, [&](const std::vector<Bin>& part) {
        for (size_t i = 0; i < bins.size(); ++i) {
          bins[i].count += part[i].count;
          bins[i].time += part[i].time;
          time += part[i].time;
        }
        return absl::OkStatus();
      }));
  for (size_t i = 0; i < bins.size(); ++i) {
    table.rows.push_back({edges[i], edges[i + 1], bins[i].count, WholeIfExact(bins[i].time),
                          100 * bins[i].time / time});
  }
  table.note = StrCat("Launches of ", Counted(std::ssize(names), "kernel"), " in ",
                      logarithmic ? "growing" : "equal", " steps, with their share of the time.");
  return absl::OkStatus();
}

}  // namespace purlin
