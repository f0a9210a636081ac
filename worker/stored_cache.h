// What analyses derive from a stored job, kept among this worker's results.
#pragma once

#include <memory>
#include <string>

#include "shard/result_cache.h"
#include "store/store.h"
#include "worker/stored_shards.h"

namespace purlin {

// For the job's revision and one build. It keeps nothing once `access` has failed to read a shard,
// or the query has been stopped.
std::shared_ptr<ResultCache> CacheOfJob(const Store& store, const pb::JobRecord& job,
                                        const std::string& build,
                                        std::shared_ptr<const ShardAccess> access);

// After a query has met damage, since the file may be mended.
void DropCacheOfJob(const Store& store, const pb::JobRecord& job);

}  // namespace purlin
