#include "analysis/fleet/windows.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "analysis/compare/noise.h"
#include "base/statistics.h"

namespace purlin {
namespace {

RecordedWork RecordedWorkOf(const JobIndexEntry& entry) {
  RecordedWork recording = {.edges = entry.edges, .shapes = entry.shapes};
  recording.kernels.reserve(entry.kernels.size());
  for (const IndexedKernel& kernel : entry.kernels) {
    recording.kernels.push_back({*kernel.name, kernel.launches, kernel.per_launch_ns,
                                 kernel.absence, kernel.is_copy_or_fill});
  }
  return recording;
}

// The latest window, unless it lacks most kernels of the one before, as when the job failed early.
const JobIndexEntry* ReferenceWindow(const Series& series, std::span<const size_t> runs) {
  const JobIndexEntry* latest = nullptr;
  for (const size_t run : std::views::reverse(runs)) {
    const JobIndexEntry& entry = series.entry(run);
    if (!entry.by_rate()) continue;
    if (latest != nullptr)
      return 2 * latest->kernels.size() < entry.kernels.size() ? &entry : latest;
    latest = &entry;
  }
  return latest;
}

}  // namespace

std::shared_ptr<const JobIndexEntry> ScaledToWork(const JobIndexEntry& entry,
                                                  const JobIndexEntry& reference) {
  const std::optional<WorkRatio> work =
      MeasureWork(RecordedWorkOf(entry), RecordedWorkOf(reference));
  if (!work) return nullptr;
  auto scaled = std::make_shared<JobIndexEntry>(entry);
  scaled->times = {};
  scaled->times.Add(entry.times, 1 / work->ratio);
  scaled->elapsed_ns /= work->ratio;
  scaled->edge_error = work->edge_error;
  for (size_t i = 0; i < entry.kernels.size(); ++i) {
    scaled->kernels[i].launches *= static_cast<float>(work->kernels[i].mix / work->ratio);
    scaled->kernels[i].per_launch_ns /= static_cast<float>(work->kernels[i].mix);
  }
  return scaled;
}

Series WithEqualWork(const Series& series, std::vector<size_t>& runs) {
  Series equal = series;
  const JobIndexEntry* reference = ReferenceWindow(series, runs);
  if (reference == nullptr) return equal;
  std::vector<size_t> kept;
  for (const size_t run : runs) {
    const JobIndexEntry& entry = series.entry(run);
    auto scaled = entry.by_steps ? series.runs[run].entry : ScaledToWork(entry, *reference);
    if (scaled == nullptr) continue;
    equal.runs[run].entry = std::move(scaled);
    kept.push_back(run);
  }
  runs = std::move(kept);
  return equal;
}

double UsualEdgeError(const Series& series, std::span<const size_t> runs) {
  std::vector<double> errors;
  errors.reserve(runs.size());
  for (const size_t run : runs) errors.push_back(series.entry(run).edge_error);
  return errors.empty() ? 0 : Median(std::move(errors));
}

}  // namespace purlin
