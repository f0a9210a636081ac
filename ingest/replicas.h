// Gives the PyTorch traces of replicas, which repeat rank numbers, ranks of their own in the job.
//
// Traces that state one rank are windows of one process, or of its restarts, unless something shows
// that they are not: their names, their hosts, their GPUs, or that they ran at the same time. Where
// a rank then has several processes, these are grouped into replicas by what separates them (the
// data-parallel rank, folder, host or name), and the replicas are numbered one after another.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/scratch.h"
#include "base/status.h"
#include "ingest/read_files.h"

namespace purlin {

// Sets ReadShard::rank to the rank in the job. A shard keeps the rank within its replica, from
// which shard/replica.h tells the replica again. Returns a note, or nothing if there is one
// replica.
absl::StatusOr<std::string> NumberReplicas(std::vector<ReadShard>& shards,
                                           const std::shared_ptr<ScratchSpace>& scratch);

}  // namespace purlin
