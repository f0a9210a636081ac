#include "analysis/fleet/windows.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "analysis/compare/noise.h"
#include "base/statistics.h"

namespace purlin {
namespace {

RecordedWork RecordedWorkOf(const Brief& brief) {
  RecordedWork recording = {.edges = brief.edges, .shapes = brief.shapes};
  recording.kernels.reserve(brief.kernels.size());
  for (const KernelBrief& kernel : brief.kernels) {
    recording.kernels.push_back(
        {*kernel.name, kernel.launches, kernel.per_launch, kernel.absence, kernel.is_copy_or_fill});
  }
  return recording;
}

// The latest window, unless it lacks most kernels of the one before, as when the job failed early.
const Brief* ReferenceWindow(const Series& series, std::span<const size_t> runs) {
  const Brief* latest = nullptr;
  for (const size_t run : std::views::reverse(runs)) {
    const Brief& brief = *series.runs[run].brief;
    if (!brief.by_rate()) continue;
    if (latest != nullptr)
      return 2 * latest->kernels.size() < brief.kernels.size() ? &brief : latest;
    latest = &brief;
  }
  return latest;
}

}  // namespace

std::shared_ptr<const Brief> ScaledToWork(const Brief& brief, const Brief& reference) {
  const std::optional<WorkRatio> work =
      MeasureWork(RecordedWorkOf(brief), RecordedWorkOf(reference));
  if (!work) return nullptr;
  auto scaled = std::make_shared<Brief>(brief);
  scaled->times = {};
  scaled->times.Add(brief.times, 1 / work->ratio);
  scaled->elapsed /= work->ratio;
  scaled->edge_error = work->edge_error;
  for (size_t i = 0; i < brief.kernels.size(); ++i) {
    scaled->kernels[i].launches *= static_cast<float>(work->kernels[i].mix / work->ratio);
    scaled->kernels[i].per_launch /= static_cast<float>(work->kernels[i].mix);
  }
  return scaled;
}

Series WithEqualWork(const Series& series, std::vector<size_t>& runs) {
  Series equal = series;
  const Brief* reference = ReferenceWindow(series, runs);
  if (reference == nullptr) return equal;
  std::vector<size_t> kept;
  for (const size_t run : runs) {
    const Brief& brief = *series.runs[run].brief;
    auto scaled = brief.by_steps ? series.runs[run].brief : ScaledToWork(brief, *reference);
    if (scaled == nullptr) continue;
    equal.runs[run].brief = std::move(scaled);
    kept.push_back(run);
  }
  runs = std::move(kept);
  return equal;
}

double UsualEdgeError(const Series& series, std::span<const size_t> runs) {
  std::vector<double> errors;
  errors.reserve(runs.size());
  for (const size_t run : runs) errors.push_back(series.runs[run].brief->edge_error);
  return errors.empty() ? 0 : Median(std::move(errors));
}

}  // namespace purlin
