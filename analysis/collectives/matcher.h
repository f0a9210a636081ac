// Finds which kernels of different ranks are one collective.
//
//   rank 0   |allreduce...............|     arrived first, and waited
//   rank 1          |allreduce........|
//   rank 2                 |allreduce.|     arrived last: its duration is the latency
//
// The members of a process group call its collectives in the same order, so the i-th kernel of the
// group on each member is one collective. Recordings that begin at different calls are first lined
// up (alignment.h). A kernel whose name, type or size contradicts the others' stays unmatched.
//
// The last rank to arrive waits for nobody, so the shortest duration is the collective's latency,
// and what a rank takes beyond that is its wait. Only durations and intervals within a rank are
// used, so the nodes' clocks need not agree.
//
//   CollectiveMatcher matcher;
//   for (const auto& member : RankCollectives::Of(job, rank, activity)) matcher.Add(member);
//   ASSIGN_OR_RETURN(const MatchedCollectives matched, std::move(matcher).Finish());
//
// Each kernel becomes a Part, which leads from a rank's event (`call.event`) to its Collective. The
// parts wait in a temporary file, so memory follows the collectives and not ranks times
// collectives.
#pragma once

#include <cmath>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/collectives/rank_collectives.h"
#include "analysis/collectives/transfers.h"
#include "analysis/operators/spill.h"

namespace purlin {

inline constexpr int32_t kUnmatched = -1;

struct MatchedCollectives {
  // A rank, or one GPU of a rank that drives several.
  struct Member {
    std::string job;
    double weight = 1;
    int rank = 0;
    std::string host;
    int64_t gpu = kNullInt;
  };
  // Times are nanoseconds. `shortest`, `longest` and `total` are of its members' durations.
  struct Collective {
    uint32_t kind = 0;  // the largest member's, where sizes differ
    uint32_t members = 0;
    uint32_t id = 0;  // its position in `order`
    // Into `members`: the last to arrive, with the shortest duration, and the first.
    uint32_t last = 0;
    uint32_t first = 0;
    int64_t shortest = INT64_MAX;
    int64_t longest = -1;
    int64_t total = 0;
    int64_t end = 0;  // on the clock of the first member that was added
  };
  // One rank's kernel.
  struct Part {
    int32_t collective = kUnmatched;  // into `collectives`
    uint32_t member = 0;              // into `members`
    CollectiveCall call;              // its kind is into `kinds`
  };

  std::vector<Member> members;
  std::vector<CollectiveKind> kinds;
  std::vector<Collective> collectives;
  std::vector<int32_t> order;           // of `collectives`: group by group, as they ran
  Spill<Part> parts;                    // by member
  std::vector<Transfers> transfers;     // sends and receives, whose parts are kUnmatched
  bool matched_without_groups = false;  // some were matched by stream, as if among all ranks
  std::vector<std::string> warnings;
};

class CollectiveMatcher {
 public:
  // `keeps_pairs` asks for Transfers::paired_events.
  explicit CollectiveMatcher(bool keeps_pairs = false) : pairer_(keeps_pairs) {}

  // In order of job and rank.
  absl::Status Add(const RankCollectives& rank);
  absl::StatusOr<MatchedCollectives> Finish() &&;

 private:
  struct Group {
    std::deque<int32_t> collectives;  // in the order in which they ran
    size_t min_calls = SIZE_MAX;
    size_t max_calls = 0;
    int64_t disagreeing = 0;
    bool shifted = false;  // some members begin at a later collective than others
  };

  void Match(std::span<MatchedCollectives::Part* const> parts, Group& group);
  int64_t OffsetOf(std::span<MatchedCollectives::Part* const> parts, const Group& group) const;
  bool CanJoin(uint32_t kind, uint32_t other) const;
  bool Join(MatchedCollectives::Part& part, int32_t collective);

  MatchedCollectives out_;
  TransferPairer pairer_;
  std::map<CollectiveKind, uint32_t> kinds_;
  std::vector<int64_t> common_elements_;                         // for each kind
  std::map<std::pair<std::string, std::string>, Group> groups_;  // by job and key
};

}  // namespace purlin
