#include "analysis/fleet/tracks.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "analysis/compare/attribution.h"
#include "analysis/compare/noise.h"
#include "analysis/compare/renames.h"
#include "base/statistics.h"

namespace purlin {
namespace {

using TrackPositions = absl::flat_hash_map<const std::string*, size_t>;

// Index entries keep no operators, so a renamed kernel must also keep its number of launches. The
// tolerance is judgement.
constexpr double kMaxCountChange = 0.05;

bool IsTracked(const IndexedKernel& kernel) { return kernel.launches > 0 && !kernel.communicates; }

// An entry's kernels as FindRenames takes them.
struct RenameCandidates {
  explicit RenameCandidates(const JobIndexEntry& entry) {
    for (const IndexedKernel& kernel : entry.kernels) {
      if (!IsTracked(kernel) || kernel.is_copy_or_fill) continue;
      pb::KernelSummary& summary = summaries.emplace_back();
      summary.set_position(kernel.position);
      kernels[*kernel.name] = {.launches = kernel.launches,
                               .total = kernel.launches * kernel.per_launch_ns,
                               .summary = &summary};
      names[*kernel.name] = kernel.name;
    }
  }

  std::deque<pb::KernelSummary> summaries;
  std::map<std::string_view, RunKernel> kernels;
  std::map<std::string_view, const std::string*> names;
};

// Files each renamed kernel's track under its new name.
void FollowRenames(const JobIndexEntry& earlier, const JobIndexEntry& later,
                   TrackPositions& places) {
  if (std::ranges::equal(earlier.kernels, later.kernels, {}, &IndexedKernel::name,
                         &IndexedKernel::name))
    return;
  const RenameCandidates before(earlier);
  const RenameCandidates after(later);
  const auto count_log = [&](std::string_view was, std::string_view name) {
    return std::log(after.kernels.at(name).launches / before.kernels.at(was).launches);
  };
  std::vector<double> counts;
  for (const auto& [name, kernel] : after.kernels) {
    if (before.kernels.contains(name)) counts.push_back(count_log(name, name));
  }
  const double usual = UsualCountChange(std::move(counts));
  TrackPositions moved;
  for (const auto& [name, rename] : FindRenames(before.kernels, after.kernels)) {
    if (std::abs(count_log(rename.old_name, name) - usual) > kMaxCountChange) continue;
    moved[after.names.at(name)] = places.extract(before.names.at(rename.old_name)).mapped();
  }
  for (const auto& [name, place] : moved) places[name] = place;
}

}  // namespace

double KernelTrack::CountChangeAt(size_t first_after) const {
  const auto split = count_logs.begin() + static_cast<ptrdiff_t>(first_after);
  return Median<double>({split, split + std::min(kRunsAroundChange, count_logs.end() - split)}) -
         Median<double>({split - std::min(kRunsAroundChange, split - count_logs.begin()), split});
}

std::vector<KernelTrack> TracksOf(const Series& series, std::span<const size_t> runs) {
  TrackPositions places;
  std::vector<KernelTrack> tracks;
  const JobIndexEntry* previous = nullptr;
  std::vector<size_t> present;
  for (const size_t run : runs) {
    const JobIndexEntry& entry = series.entry(run);
    if (previous != nullptr) FollowRenames(*previous, entry, places);
    previous = &entry;
    present.clear();
    std::vector<double> changes;
    for (const IndexedKernel& kernel : entry.kernels) {
      if (!IsTracked(kernel)) continue;
      const auto [place, is_new] = places.try_emplace(kernel.name, tracks.size());
      KernelTrack& track = is_new ? tracks.emplace_back() : tracks[place->second];
      const double count_log = std::log(kernel.launches);
      if (!is_new) changes.push_back(count_log - track.count_logs.back());
      track.runs.push_back(run);
      track.logs.push_back(LogOf(kernel.per_launch_ns));
      track.count_logs.push_back(count_log);
      if (!is_new && track.latest->name != kernel.name)
        track.former_names.push_back(track.latest->name);
      track.latest = &kernel;
      present.push_back(place->second);
    }
    const double usual = UsualCountChange(std::move(changes));
    for (const size_t place : present) tracks[place].count_logs.back() -= usual;
  }
  std::ranges::stable_sort(tracks, {}, [](const KernelTrack& track) -> const std::string& {
    return *track.latest->name;
  });
  return tracks;
}

}  // namespace purlin
