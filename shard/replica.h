// The replicas of a serving job each form a world of their own, so their files repeat rank numbers,
// group names and member lists. The job numbers them one after another: with replicas of two ranks,
// the process that calls itself rank 1 of the second replica is the job's rank 3.
#pragma once

#include <cstdint>
#include <string_view>

#include "proto/messages.h"

namespace purlin {

// Frozen: a property of a shard whose replica need not begin at a multiple of its size, because the
// replicas before it have other sizes.
inline constexpr std::string_view kReplicaProperty = "replica";

struct Replica {
  int first_rank = 0;  // in the job; add it to the ranks and peers that the replica's files state
  int size = 0;        // 0 if no file states it

  // Whether a collective of that many ranks (0 or less if unknown) stays within the replica. A
  // world of one that communicates does so with other worlds.
  bool Holds(int64_t group_size) const { return group_size > 0 ? group_size <= size : size > 1; }
};

// Of the job's rank `rank`, from a shard of its launches. A job without replicas is one replica.
Replica ReplicaOf(int rank, const pb::ShardInfo& info);

}  // namespace purlin
