#include "shard/replica.h"

#include <algorithm>

#include "shard/workload.h"

namespace purlin {

Replica ReplicaOf(int rank, const pb::ShardInfo& info) {
  const int size = std::min(info.world_size(), kMaxRanks);
  if (size <= 0) return {};
  const int first_rank = rank - (info.has_rank() ? std::max(info.rank(), 0) : rank) % size;
  // Any other difference only means that a scheduler or the user numbers the ranks another way.
  const bool fits = first_rank % size == 0 || FindProperty(info.properties(), kReplicaProperty);
  return {first_rank > 0 && fits ? first_rank : 0, size};
}

}  // namespace purlin
