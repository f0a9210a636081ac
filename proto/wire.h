// Queries to and from their messages (wire.proto), and the form in which a report travels.
#pragma once

#include <functional>

#include "proto/messages.h"
#include "proto/query.h"
#include "proto/wire.pb.h"

namespace purlin {

// The refusal of a local path by a server.
absl::Status NotStored(const Source& source);

// Both refuse a source that is not stored.
absl::StatusOr<pb::QueryRequest> ToWire(const Query& query);
absl::StatusOr<Query> FromWire(const pb::QueryRequest& request);

using PartSink = std::function<absl::Status(const pb::ReportPart&)>;

// Gives the parts of a table or attachment that a report only announced (report/parts.h). It is for
// one thread at a time, and null if nothing was deferred.
using DeferredParts = std::function<absl::Status(const pb::DeferredRequest&, const PartSink&)>;

}  // namespace purlin
