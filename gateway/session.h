// What a server does for one caller: each call checked against the caller's rights, and confined to
// the caller's team.
#pragma once

#include <memory>

#include "analysis/sql/limits.h"
#include "commands/workers.h"
#include "gateway/access.h"
#include "proto/server_api.h"
#include "store/store.h"

namespace purlin {

class FleetIndex;

// The parts of a server. They outlive every session.
struct ServerParts {
  const Store& store;
  Access& access;
  Workers& nearest;  // for calls that are addressed to a worker
  Workers& routed;   // for the analyses behind a query
  FleetIndex& fleet;
  SqlLimits sql_limits = kDefaultServerSqlLimits;
  struct {
    std::string address;
    bool uses_tls = false;
  } grpc;  // by which clients reach it
};

std::unique_ptr<ServerApi> OpenSession(const ServerParts& parts, Caller caller);

// What a session's Answer does, without turning the report into messages.
absl::StatusOr<Report> AnswerInProcess(const ServerParts& parts, Caller caller, const Query& query);

// The jobs that the caller's team may see, whatever the caller's role.
std::unique_ptr<JobDirectory> DirectoryFor(const ServerParts& parts, Caller caller);

}  // namespace purlin
