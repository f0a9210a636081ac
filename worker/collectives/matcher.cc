#include "worker/collectives/matcher.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "base/strings.h"

namespace purlin {
namespace {

using Part = MatchedCollectives::Part;

// How far, and by how many calls, a sequence is tried against the others'.
constexpr int64_t kMostOffset = 256;
constexpr int64_t kMostCompared = 256;
// Fewer shared calls say too little to move a sequence past an end of the others'.
constexpr int64_t kFewestShared = 3;
// How far apart one collective's kernels usually end, and as a share of the gaps, at most.
constexpr double kEndNoiseNs = 5'000;
constexpr double kMostMisfitShare = 0.1;
constexpr double kGainOverAFit = 10;
constexpr size_t kMostWarnings = 5;

// Wraps where a damaged file's timestamps would overflow.
int64_t Minus(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

}  // namespace

bool CollectiveMatcher::CanJoin(uint32_t kind, uint32_t other) const {
  if (kind == other) return true;
  const int64_t ours = common_elements_[kind];
  const int64_t theirs = common_elements_[other];
  return (ours == theirs || ours < 0 || theirs < 0) &&
         out_.kinds[kind].name == out_.kinds[other].name &&
         out_.kinds[kind].element_type == out_.kinds[other].element_type;
}

// Infinite if most of the pairs cannot be one collective.
CollectiveMatcher::Misfit CollectiveMatcher::MisfitAt(std::span<Part* const> parts,
                                                      const Group& group, int64_t offset) const {
  const int64_t first = std::max<int64_t>(0, -offset);
  const int64_t end =
      std::min({std::ssize(parts), std::ssize(group.collectives) - offset, first + kMostCompared});
  std::vector<double> misfits;
  int64_t unlike = 0;
  double previous = 0;
  for (int64_t i = first; i < end; ++i) {
    const auto& theirs = out_.collectives[group.collectives[i + offset]];
    if (!CanJoin(parts[i]->call.kind, theirs.kind)) ++unlike;
    const auto apart = static_cast<double>(Minus(parts[i]->call.end, theirs.end));
    if (i > first) misfits.push_back(std::abs(apart - previous));
    previous = apart;
  }
  if (2 * unlike > end - first) return {};
  if (misfits.empty()) return {0, 0};
  const auto gaps = static_cast<double>(misfits.size());
  const auto middle = misfits.begin() + std::ssize(misfits) / 2;
  const double sum = std::accumulate(misfits.begin(), misfits.end(), 0.0);
  std::ranges::nth_element(misfits, middle);
  return {sum / gaps, *middle,
          static_cast<double>(Minus(parts[end - 1]->call.end, parts[first]->call.end)) / gaps};
}

// Which of the group's collectives the first of `parts` is; negative if it came before them all.
// A collective ends at the same moment everywhere, so where either side lacks some, the right
// offset is the one at which the gaps between ends agree best. Steps that repeat exactly fit at
// many offsets, so only a much better fit moves them.
int64_t CollectiveMatcher::OffsetOf(std::span<Part* const> parts, const Group& group) const {
  const int64_t known = std::ssize(group.collectives);
  const int64_t spare = known - std::ssize(parts);
  int64_t best = 0;
  Misfit least;
  // The shorter sequence lies within the longer.
  for (int64_t distance = 0; distance <= std::min(std::abs(spare), kMostOffset); ++distance) {
    const int64_t offset = spare < 0 ? -distance : distance;
    if (const Misfit misfit = MisfitAt(parts, group, offset); misfit.mean < least.mean / 2) {
      least = misfit;
      best = offset;
    }
  }
  // Each has calls that the other lacks. These offsets compare fewer gaps, so they must also fit
  // well, and gain more than noise or the loss of one odd gap would give.
  const int64_t shorter = std::min(known, std::ssize(parts));
  const int64_t most_beyond = std::min({shorter / 2, shorter - kFewestShared, kMostOffset});
  for (int64_t beyond = 1; beyond <= most_beyond && least.median > 2 * kEndNoiseNs; ++beyond) {
    for (const int64_t offset :
         {std::max<int64_t>(0, spare) + beyond, std::min<int64_t>(0, spare) - beyond}) {
      const Misfit misfit = MisfitAt(parts, group, offset);
      // Among offsets that all fit, one is twice as good by chance.
      const double gain = least.mean < kMostMisfitShare * least.mean_gap ? kGainOverAFit : 2;
      if (misfit.mean < least.mean / gain && misfit.median + kEndNoiseNs < least.median / gain &&
          misfit.mean < kMostMisfitShare * misfit.mean_gap) {
        least = misfit;
        best = offset;
      }
    }
  }
  return best;
}

bool CollectiveMatcher::Join(Part& part, int32_t collective) {
  MatchedCollectives::Collective& all = out_.collectives[collective];
  if (!CanJoin(part.call.kind, all.kind)) return false;
  if (all.kind != part.call.kind &&
      out_.kinds[part.call.kind].FullBytes() > out_.kinds[all.kind].FullBytes()) {
    all.kind = part.call.kind;
  }
  const int64_t duration = part.call.end - part.call.start;
  if (duration < all.shortest) all.last = part.member;
  if (duration > all.longest) all.first = part.member;
  all.shortest = std::min(all.shortest, duration);
  all.longest = std::max(all.longest, duration);
  all.total += duration;
  ++all.members;
  part.collective = collective;
  return true;
}

void CollectiveMatcher::Match(std::span<Part* const> parts, Group& group) {
  group.fewest_calls = std::min(group.fewest_calls, parts.size());
  group.most_calls = std::max(group.most_calls, parts.size());
  int64_t offset = 0;
  int64_t clock_lead = 0;
  if (!group.collectives.empty()) {
    offset = OffsetOf(parts, group);
    group.shifted |= offset != 0;
    const int64_t shared = std::max<int64_t>(0, -offset);
    clock_lead =
        Minus(parts[shared]->call.end, out_.collectives[group.collectives[shared + offset]].end);
  }
  const auto start_collective = [&](const Part& part) {
    out_.collectives.push_back({.kind = part.call.kind, .end = Minus(part.call.end, clock_lead)});
    return static_cast<int32_t>(out_.collectives.size() - 1);
  };
  for (; offset < 0; ++offset) group.collectives.push_front(start_collective(*parts[-offset - 1]));
  for (Part* part : parts) {
    if (offset == std::ssize(group.collectives))
      group.collectives.push_back(start_collective(*part));
    if (!Join(*part, group.collectives[offset++])) ++group.disagreeing;
  }
}

absl::Status CollectiveMatcher::Add(const RankCollectives& rank) {
  if (rank.sequences.empty()) return absl::OkStatus();
  const auto member = static_cast<uint32_t>(out_.members.size());
  out_.members.push_back({rank.job, rank.weight, rank.rank, rank.host, rank.gpu});
  std::vector<uint32_t> kinds;
  std::vector<bool> is_collective;
  for (const CollectiveKind& kind : rank.kinds) {
    const auto [entry, is_new] = kinds_.try_emplace(kind, out_.kinds.size());
    if (is_new) {
      out_.kinds.push_back(kind);
      common_elements_.push_back(kind.CommonElements());
    }
    kinds.push_back(entry->second);
    is_collective.push_back(!kind.IsPointToPoint());
  }
  for (const auto& [key, calls] : rank.sequences) {
    std::vector<Part> parts(calls.size());
    std::vector<Part*> shared;
    for (size_t i = 0; i < calls.size(); ++i) {
      parts[i] = {.member = member, .call = calls[i]};
      parts[i].call.kind = kinds[calls[i].kind];
      if (is_collective[calls[i].kind]) shared.push_back(&parts[i]);
    }
    if (!shared.empty()) Match(shared, groups_[{rank.job, key}]);
    if (key.starts_with("stream")) out_.matched_without_groups = true;
    RETURN_IF_ERROR(out_.parts.Append(parts));
  }
  return absl::OkStatus();
}

absl::StatusOr<MatchedCollectives> CollectiveMatcher::Finish() && {
  RETURN_IF_ERROR(out_.parts.Seal());
  std::vector<std::string>& warnings = out_.warnings;
  for (const auto& [place, group] : groups_) {
    for (const int32_t collective : group.collectives) {
      out_.collectives[collective].id = static_cast<uint32_t>(out_.order.size());
      out_.order.push_back(collective);
    }
    const auto& [job, key] = place;
    const std::string where = StrCat(job, job.empty() ? "" : ": ", "in the collectives of ", key);
    std::vector<std::string> unequal;
    if (group.fewest_calls != group.most_calls) {
      unequal.push_back(
          StrCat("have from ", group.fewest_calls, " to ", group.most_calls, " calls"));
    }
    if (group.shifted) unequal.emplace_back("begin at different calls");
    if (!unequal.empty()) {
      warnings.push_back(StrCat(where, ", ranks ", purlin::Join(unequal, " and "),
                                ", so some are judged on fewer ranks"));
    }
    if (group.disagreeing > 0) {
      warnings.push_back(StrCat(where, ", ranks disagree on name, type or size; left out ",
                                Counted(group.disagreeing, "call")));
    }
  }
  if (warnings.size() > kMostWarnings) {
    const size_t more = warnings.size() - kMostWarnings;
    warnings.resize(kMostWarnings);
    StrAppend(&warnings.back(), "; likewise ", more, " more");
  }
  return std::move(out_);
}

}  // namespace purlin
