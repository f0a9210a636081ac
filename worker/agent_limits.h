// What an agent may do to a job. Its token lies on every node and serves all teams, so it adds only
// to jobs that agents began, never replaces a shard, and gives each rank its traces only once.
//
// A rank may have several traces, which arrive one by one and perhaps across a crash. Opening the
// job therefore records the traces that are offered together. A trace is kept only if the offer
// names it and every trace that the rank has by then.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "proto/wire.pb.h"
#include "store/jobs.h"
#include "store/store.h"

namespace purlin {

bool BegunByAgents(const pb::JobRecord& job);
// PermissionDenied unless they did.
absl::Status RequireBegunByAgents(const pb::JobRecord& job);

// AlreadyExists if the files at the positions `wanted` may not join the job, whose shards of their
// ranks are among `known`. An agent that runs with a stronger token is only kept from replacing
// shards, and anybody else passes.
absl::Status CheckAgentsPush(const pb::OpenJobRequest& request, const pb::JobRecord& job,
                             std::span<const pb::ShardRecord> known,
                             std::span<const uint32_t> wanted);

using TraceOffers = std::map<int, pb::OfferedTraces>;  // by rank

// What such a push offers; nothing unless it has an agent's token. AlreadyExists if it would give a
// rank a further trace.
absl::StatusOr<TraceOffers> PlanOffers(Catalogue& catalogue, const pb::OpenJobRequest& request,
                                       const pb::JobRecord& job,
                                       std::span<const pb::ShardRecord> known,
                                       std::span<const uint32_t> wanted);
// Follows the opening, in transactions of its own, since one cannot hold a key for every rank.
absl::Status RecordOffers(const TeamJobs& jobs, const std::string& id, const TraceOffers& offers);

// For a shard of the job's open epoch. False if an earlier epoch has it, and Aborted if it may not
// join. The answer holds if `transaction`, which must expect the job's record, commits.
absl::StatusOr<bool> AdmitAgentsShard(const Store& store, const pb::JobRecord& job,
                                      const pb::SourceFile& source, Transaction& transaction);

// The limits go by the role in `source` and analyses by the one in the file, so the two must agree.
absl::Status CheckStatedRole(const JobFiles& files, const std::string& id, const std::string& file,
                             const pb::SourceFile& source);

}  // namespace purlin
