#include "analysis/merge/overruns.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <tuple>

namespace purlin {
namespace {

// One stream's work, by start.
using Lane = std::span<const StreamWork>;

// A launch of up to twice its kernel's median is ordinary; late stamps add orders of magnitude.
// These keep a kernel that really ran long from being cut, and their values are judgement.
constexpr int64_t kOrdinaryFactor = 2;
constexpr int64_t kGrossFactor = 10;
// Twice may be chance, in a trace with a regular beat.
constexpr size_t kMinRepeats = 3;

int64_t LengthOf(const StreamWork& work) { return work.end - work.start; }

// rocprofv3 gives copies no queue. They join their stream's kernels if those all use one.
void LendQueuesToCopies(std::vector<StreamWork>& work) {
  if (std::ranges::all_of(work, &StreamWork::is_kernel)) return;
  std::map<std::pair<int64_t, int64_t>, int64_t> queues;
  for (const StreamWork& kernel : work) {
    if (!kernel.is_kernel || kernel.queue == kNullInt) continue;
    int64_t& queue = queues.try_emplace({kernel.gpu, kernel.stream}, kernel.queue).first->second;
    if (queue != kernel.queue) queue = kNullInt;
  }
  for (StreamWork& copy : work) {
    if (copy.is_kernel) continue;
    if (const auto found = queues.find({copy.gpu, copy.stream}); found != queues.end()) {
      copy.queue = found->second;
    }
  }
}

// The positions of the events that outlast two later ones, in order.
std::vector<size_t> FindOutlasting(Lane lane) {
  std::vector<size_t> found;
  std::array<int64_t, 2> earliest_ends = {INT64_MAX, INT64_MAX};
  for (size_t i = lane.size(); i-- > 0;) {
    if (earliest_ends[1] < lane[i].end) found.push_back(i);
    earliest_ends[1] = std::min(earliest_ends[1], lane[i].end);
    if (earliest_ends[1] < earliest_ends[0]) std::swap(earliest_ends[0], earliest_ends[1]);
  }
  std::ranges::reverse(found);
  return found;
}

// Judges an event by the others of its lane.
class LaneEvidence {
 public:
  explicit LaneEvidence(Lane lane) : lane_(lane), runs_into_next_(lane.size()) {
    std::map<Alike, int64_t> next_starts;
    for (size_t i = lane.size(); i-- > 0;) {
      const StreamWork& work = lane[i];
      int64_t& next = next_starts.try_emplace(AlikeOf(work), work.end).first->second;
      runs_into_next_[i] = work.end - next > LengthOf(work) / kGrossFactor;
      if (!runs_into_next_[i]) lengths_[AlikeOf(work)].push_back(LengthOf(work));
      next = work.start;
      ends_.push_back(work.end);
    }
    for (auto& [alike, lengths] : lengths_) std::ranges::sort(lengths);
    std::ranges::sort(ends_);
  }

  bool HasPeers(size_t i) const {
    return runs_into_next_[i] || lengths_.at(AlikeOf(lane_[i])).size() > 1;
  }

  bool IsOrdinary(size_t i) const {
    if (runs_into_next_[i] || !HasPeers(i)) return false;
    const std::vector<int64_t>& lengths = lengths_.at(AlikeOf(lane_[i]));
    // The lower median, so that of two launches the long one does not vouch for itself.
    const int64_t half = LengthOf(lane_[i]) / kOrdinaryFactor;
    if (half <= lengths[(lengths.size() - 1) / 2]) return true;
    // One kernel may serve small and large work, as NCCL's does.
    const auto as_long =
        static_cast<size_t>(lengths.end() - std::ranges::lower_bound(lengths, half));
    return as_long >= std::max(kMinRepeats, lengths.size() / kGrossFactor);
  }

  // Whether the lane's other work was over before this event's end, and went on promptly after it.
  bool IsAwaited(size_t i) const {
    const int64_t end = lane_[i].end;
    const size_t next = FirstAfter(i);
    const size_t ended = std::ranges::lower_bound(ends_, end) - ends_.begin();
    if (next == lane_.size() || ended + 1 != next) return false;
    return lane_[next].start - end <
           std::min(end - ends_[ended - 1], LengthOf(lane_[i]) / kGrossFactor);
  }

  // The first event that starts once this one has ended.
  size_t FirstAfter(size_t i) const {
    return std::ranges::lower_bound(lane_, lane_[i].end, {}, &StreamWork::start) - lane_.begin();
  }

 private:
  using Alike = std::tuple<bool, uint32_t, int64_t>;
  static Alike AlikeOf(const StreamWork& work) { return {work.is_kernel, work.name, work.bytes}; }

  Lane lane_;
  // An event that runs far into the next launch of its kernel says nothing of the usual length.
  std::vector<bool> runs_into_next_;
  std::map<Alike, std::vector<int64_t>> lengths_;  // of the other events, sorted
  std::vector<int64_t> ends_;                      // sorted
};

// Those of `outlasting` that show the lane to hold several streams, in order.
std::vector<size_t> FindRealOverlaps(Lane lane, std::span<const size_t> outlasting) {
  const LaneEvidence evidence(lane);
  size_t awaited = 0;
  size_t within_awaited = 0;
  for (const size_t i : outlasting) {
    if (!evidence.IsAwaited(i)) continue;
    ++awaited;
    within_awaited += evidence.FirstAfter(i) - i;
  }
  const bool regular = awaited >= kMinRepeats && 2 * within_awaited >= lane.size();
  std::vector<size_t> real;
  for (const size_t i : outlasting) {
    if (evidence.IsOrdinary(i) || (evidence.IsAwaited(i) && (regular || !evidence.HasPeers(i)))) {
      real.push_back(i);
    }
  }
  return real;
}

void JudgeLane(Lane lane, Overruns& overruns) {
  const std::vector<size_t> outlasting = FindOutlasting(lane);
  if (outlasting.empty()) return;
  const std::vector<size_t> real = FindRealOverlaps(lane, outlasting);
  int64_t longest_real = 0;
  for (const size_t i : real) longest_real = std::max(longest_real, LengthOf(lane[i]));
  for (const size_t i : outlasting) {
    // Among several streams overlap proves nothing, and a collective may wait for any time. But the
    // program does not go on to its next iteration meanwhile.
    const auto next_real = std::ranges::upper_bound(real, i);
    const bool gross = LengthOf(lane[i]) / kGrossFactor > longest_real && next_real != real.end() &&
                       lane[*next_real].end < lane[i].end;
    if (real.empty() || gross) {
      overruns.ended.emplace_back(lane[i]).end = lane[i + 1].start;
    } else {
      ++overruns.kept;
    }
  }
}

}  // namespace

Overruns FindOverruns(std::vector<StreamWork> work) {
  LendQueuesToCopies(work);
  const auto lane_of = [](const StreamWork& w) { return std::tie(w.gpu, w.queue, w.stream); };
  const auto order = [](const StreamWork& w) {
    return std::tie(w.gpu, w.queue, w.stream, w.start, w.end, w.is_kernel, w.index);
  };
  if (!std::ranges::is_sorted(work, {}, order)) std::ranges::sort(work, {}, order);
  Overruns overruns;
  for (auto first = work.begin(); first != work.end();) {
    const auto last = std::find_if(
        first, work.end(), [&](const StreamWork& w) { return lane_of(w) != lane_of(*first); });
    JudgeLane(Lane(first, last), overruns);
    first = last;
  }
  return overruns;
}

}  // namespace purlin
