#include "analysis/collectives/alignment.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "base/statistics.h"

namespace purlin {
namespace {

// All of these values are judgement.
// These bound the work for one sequence: the offsets that are tried, and the calls compared at
// each.
constexpr int64_t kMaxOffset = 256;
constexpr int64_t kMaxCompared = 256;
// Fewer shared calls say too little to move a sequence past an end of the others'.
constexpr int64_t kMinShared = 3;
// The rest keep noise from moving a sequence. One collective's kernels usually end this far apart.
constexpr double kEndNoiseNs = 5'000;
// An offset fits if the gaps between ends differ by less than this share of their length.
constexpr double kMaxMisfitShare = 0.1;
// An offset that fits gives way only to one that fits this many times better.
constexpr double kGainOverAFit = 10;

// How far the gaps between our calls' ends are from theirs.
struct Misfit {
  double mean = INFINITY;
  double median = INFINITY;
  double mean_gap = 0;
};

// Infinite if most of the pairs cannot be one collective, or if the mean reaches `max_mean`.
Misfit MisfitAt(const TwoSequences& calls, int64_t offset, double max_mean) {
  const int64_t first = std::max<int64_t>(0, -offset);
  const int64_t end = std::min({calls.ours, calls.theirs - offset, first + kMaxCompared});
  std::vector<double> misfits;
  int64_t unlike = 0;
  double previous = 0;
  double sum = 0;
  const auto gaps = static_cast<double>(end - first - 1);
  for (int64_t i = first; i < end; ++i) {
    if (!calls.alike(i, i + offset)) ++unlike;
    const auto apart =
        static_cast<double>(WrappingDifference(calls.our_end(i), calls.their_end(i + offset)));
    if (i > first) {
      sum += misfits.emplace_back(std::abs(apart - previous));
      if (sum / gaps >= max_mean) return {};
    }
    previous = apart;
  }
  if (2 * unlike > end - first) return {};
  if (misfits.empty()) return {0, 0};
  return {
      sum / gaps, MiddleValues(std::move(misfits)).second,
      static_cast<double>(WrappingDifference(calls.our_end(end - 1), calls.our_end(first))) / gaps};
}

}  // namespace

int64_t AlignCalls(const TwoSequences& calls) {
  const int64_t known = calls.theirs;
  const int64_t spare = known - calls.ours;
  int64_t best = 0;
  Misfit least;
  // The shorter sequence lies within the longer.
  for (int64_t distance = 0; distance <= std::min(std::abs(spare), kMaxOffset); ++distance) {
    const int64_t offset = spare < 0 ? -distance : distance;
    if (const Misfit misfit = MisfitAt(calls, offset, least.mean / 2);
        misfit.mean < least.mean / 2) {
      least = misfit;
      best = offset;
    }
  }
  // Each has calls that the other lacks. These offsets compare fewer gaps, so they must also fit
  // well, and gain more than noise or the loss of one odd gap would give.
  const int64_t shorter = std::min(known, calls.ours);
  const int64_t max_beyond = std::min({shorter / 2, shorter - kMinShared, kMaxOffset});
  for (int64_t beyond = 1; beyond <= max_beyond && least.median > 2 * kEndNoiseNs; ++beyond) {
    for (const int64_t offset :
         {std::max<int64_t>(0, spare) + beyond, std::min<int64_t>(0, spare) - beyond}) {
      const Misfit misfit = MisfitAt(calls, offset, least.mean / 2);
      // Among offsets that all fit, one is twice as good by chance.
      const double gain = least.mean < kMaxMisfitShare * least.mean_gap ? kGainOverAFit : 2;
      if (misfit.mean < least.mean / gain && misfit.median + kEndNoiseNs < least.median / gain &&
          misfit.mean < kMaxMisfitShare * misfit.mean_gap) {
        least = misfit;
        best = offset;
      }
    }
  }
  return best;
}

}  // namespace purlin
