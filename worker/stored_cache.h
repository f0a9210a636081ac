// What analyses derive from a stored job, kept among this worker's results.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "proto/query.h"
#include "shard/result_cache.h"
#include "store/bundles.h"
#include "store/store.h"
#include "worker/stored_shards.h"

namespace purlin {

// For the job's revision and one build. It keeps nothing once `access` has failed to read a shard,
// or the query has been stopped.
std::shared_ptr<ResultCache> CacheOfJob(const Store& store, const pb::JobRecord& job,
                                        const std::string& build,
                                        std::shared_ptr<const ShardAccess> access);

// The answer, if the command `answers_from_caches` and they hold all that it needs. It reads no
// manifest and no shard, so it need not wait for a turn to scan. The caller pins the jobs.
std::optional<Report> AnswerFromCaches(const Store& store, const std::string& build,
                                       std::span<const ResolvedSource> sources, const Query& query);

// After a query has met damage, since the file may be mended.
void DropCaches(const Store& store, std::span<const ResolvedSource> sources);

}  // namespace purlin
