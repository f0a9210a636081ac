#include "analysis/merge/timing_pass.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "analysis/merge/pairing.h"

namespace purlin {
namespace {

// The profiler copies times through floating point, which moves them by up to a few hundred
// nanoseconds. Launches of one queue start further apart than this.
constexpr int64_t kCopyErrorNs = 1000;

bool StartTogether(const Launch& a, const Launch& b) {
  return a.duration != kBadDuration && b.duration != kBadDuration &&
         std::abs(a.start - b.start) < kCopyErrorNs;
}

// For each counted launch, the launch of the timing pass whose times it has, or kNoRow.
std::vector<int32_t> OwnersOfTimes(const Run& counted, const Run& timing) {
  std::vector<std::pair<int64_t, int32_t>> starts;
  for (size_t i = 0; i < timing.launches.size(); ++i) {
    if (timing.launches[i].duration != kBadDuration)
      starts.emplace_back(timing.launches[i].start, static_cast<int32_t>(i));
  }
  if (!std::ranges::is_sorted(starts)) std::ranges::sort(starts);
  std::vector<int32_t> owners(counted.launches.size(), kNoRow);
  for (size_t i = 0; i < owners.size(); ++i) {
    const Launch& launch = counted.launches[i];
    if (launch.duration == kBadDuration) continue;
    const int64_t before = launch.start - kCopyErrorNs;
    // It is nearly always the one at the same position.
    const bool in_step =
        i > 0 && i < starts.size() && starts[i - 1].first <= before && starts[i].first > before;
    const auto near =
        in_step ? starts.begin() + static_cast<ptrdiff_t>(i)
                : std::ranges::upper_bound(starts, before, {}, &std::pair<int64_t, int32_t>::first);
    if (near != starts.end() && StartTogether(launch, timing.launches[near->second]))
      owners[i] = near->second;
  }
  return owners;
}

bool DifferInSize(const Shape& a, const Shape& b) {
  const auto differ = [](int64_t x, int64_t y) { return x != kNullInt && y != kNullInt && x != y; };
  return differ(a.grid, b.grid) || differ(a.workgroup, b.workgroup);
}

}  // namespace

TimingPassCheck CheckAgainstTimingPass(const Run& counted, const Run& timing,
                                       const ShapePool& shapes) {
  const std::vector<int32_t> owners = OwnersOfTimes(counted, timing);
  const size_t owned = owners.size() - std::ranges::count(owners, kNoRow);
  TimingPassCheck check = {.copied = 2 * owned > counted.timed_launches};
  // The two files may number the same launches differently, so ids are no test of agreement.
  const auto alike = [&](const Launch& a, const Launch& b) {
    const Shape& ours = shapes[counted.SiteOf(a).shape];
    const Shape& theirs = shapes[timing.SiteOf(b).shape];
    return ours.kernel == theirs.kernel && !DifferInSize(ours, theirs) &&
           (StartTogether(a, b) || a.duration == kBadDuration || b.duration == kBadDuration);
  };
  if (!check.copied || std::ranges::equal(counted.launches, timing.launches, alike)) return check;

  const std::vector<int32_t> partners = PairLaunches(counted, timing, shapes);
  std::vector<bool> found(timing.launches.size());
  for (const int32_t partner : partners) {
    if (partner != kNoRow) found[partner] = true;
  }
  for (size_t i = 0; i < owners.size(); ++i) {
    const Launch& launch = counted.launches[i];
    if (owners[i] == kNoRow) continue;
    if (partners[i] != kNoRow) {
      check.misplaced += static_cast<int64_t>(!StartTogether(launch, timing.launches[partners[i]]));
    } else if (found[owners[i]] ||
               DifferInSize(shapes[counted.SiteOf(launch).shape],
                            shapes[timing.SiteOf(timing.launches[owners[i]]).shape])) {
      ++check.misplaced;
    } else {
      // The same launch, whose name only one of the files has demangled.
      found[owners[i]] = true;
    }
  }
  check.dropped = std::ranges::count(found, false);
  return check;
}

}  // namespace purlin
