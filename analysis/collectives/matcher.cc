#include "analysis/collectives/matcher.h"

#include <algorithm>

#include "analysis/collectives/alignment.h"
#include "analysis/wording.h"
#include "base/strings.h"

namespace purlin {
namespace {

using Part = MatchedCollectives::Part;

// A job may have hundreds of groups, and one missing call shows in many of them.
constexpr size_t kMaxWarnings = 5;

}  // namespace

bool CollectiveMatcher::CanJoin(uint32_t kind, uint32_t other) const {
  if (kind == other) return true;
  const int64_t ours = common_elements_[kind];
  const int64_t theirs = common_elements_[other];
  return (ours == theirs || ours < 0 || theirs < 0) &&
         out_.kinds[kind].name == out_.kinds[other].name &&
         out_.kinds[kind].element_type == out_.kinds[other].element_type;
}

// Which of the group's collectives the first of `parts` is.
int64_t CollectiveMatcher::OffsetOf(std::span<Part* const> parts, const Group& group) const {
  const auto known = [&](int64_t i) -> const auto& {
    return out_.collectives[group.collectives[i]];
  };
  return AlignCalls(
      {.ours = std::ssize(parts),
       .theirs = std::ssize(group.collectives),
       .our_end = [&](int64_t i) { return parts[i]->call.end; },
       .their_end = [&](int64_t i) { return known(i).end; },
       .alike = [&](int64_t i, int64_t j) { return CanJoin(parts[i]->call.kind, known(j).kind); }});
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
  group.min_calls = std::min(group.min_calls, parts.size());
  group.max_calls = std::max(group.max_calls, parts.size());
  int64_t offset = 0;
  int64_t clock_offset = 0;
  if (!group.collectives.empty()) {
    offset = OffsetOf(parts, group);
    group.shifted |= offset != 0;
    const int64_t shared = std::max<int64_t>(0, -offset);
    clock_offset = WrappingDifference(parts[shared]->call.end,
                                      out_.collectives[group.collectives[shared + offset]].end);
  }
  const auto start_collective = [&](const Part& part) {
    out_.collectives.push_back(
        {.kind = part.call.kind, .end = WrappingDifference(part.call.end, clock_offset)});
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
  pairer_.Add(rank);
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
  out_.transfers = std::move(pairer_).Finish();
  std::vector<std::string>& warnings = out_.warnings;
  for (const auto& [place, group] : groups_) {
    for (const int32_t collective : group.collectives) {
      out_.collectives[collective].id = static_cast<uint32_t>(out_.order.size());
      out_.order.push_back(collective);
    }
    const auto& [job, key] = place;
    const std::string where = StrCat(JobPrefix(job), "in the collectives of ", key);
    std::vector<std::string> unequal;
    if (group.min_calls != group.max_calls) {
      unequal.push_back(StrCat("have from ", group.min_calls, " to ", group.max_calls, " calls"));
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
  if (warnings.size() > kMaxWarnings) {
    const size_t more = warnings.size() - kMaxWarnings;
    warnings.resize(kMaxWarnings);
    StrAppend(&warnings.back(), "; likewise ", more, " more");
  }
  return std::move(out_);
}

}  // namespace purlin
