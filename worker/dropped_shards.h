// Jobs that have outlived their shards (--retain-shards). Such a job keeps its record, manifest and
// summary, so whatever is answered from summaries goes on working.
#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "store/bundles.h"
#include "store/store.h"

namespace purlin {

class StoredSummaries;

// The merged jobs that still have their shards and have not changed for `age`, oldest first. Those
// of a bundle are left out.
absl::StatusOr<std::vector<pb::JobRecord>> ListJobsWithOldShards(Catalogue& catalogue,
                                                                 std::chrono::milliseconds age);

// Completes the summary of a listed job, and then gives up its shards, which a sweep deletes. False
// if the job has changed or joined a bundle since it was listed.
absl::StatusOr<bool> DropShards(const Store& store, StoredSummaries& summaries,
                                BundleMembers& members, const pb::JobRecord& listed);

bool AnyLacksShards(std::span<const ResolvedSource> sources);

// For an analysis that reads shards. A label's jobs without shards are left out with a warning, or
// no series could be analysed once its first run is old. Any other gives FailedPrecondition.
absl::Status RequireShards(Source::Kind kind, ResolvedSource& source);

// The answer to a push that would need a new merge of such a job.
absl::Status RefuseToAddTo(const pb::JobRecord& job);

}  // namespace purlin
