#include "commands/remote_worker.h"

#include "commands/common_flags.h"
#include "report/parts.h"

namespace purlin {
namespace {

absl::StatusOr<Report> FetchReport(ServerApi& server, decltype(&ServerApi::Answer) call,
                                   const Query& query) {
  ASSIGN_OR_RETURN(pb::QueryRequest request, ToWire(query));
  request.set_defer(true);
  return FromParts([&](const PartSink& sink) { return (server.*call)(request, sink); });
}

}  // namespace

absl::StatusOr<Report> AskServer(ServerApi& server, const Query& query) {
  return FetchReport(server, &ServerApi::Answer, query);
}

absl::StatusOr<Report> RemoteWorker::Analyze(const Query& query) {
  return FetchReport(server_, &ServerApi::Analyze, query);
}

absl::StatusOr<pb::SourceSummary> RemoteWorker::Summarize(const Source& source,
                                                          const Flags& flags) {
  ASSIGN_OR_RETURN(const SourceOptions given, kSourceFlags.Read(flags));
  Query query = {.sources = {{source.kind, source.name}}};
  RETURN_IF_ERROR(kSourceFlags.Edit(query.flags, [&](SourceOptions& sent) {
    sent.rank = given.rank;
    sent.member = given.member;
  }));
  ASSIGN_OR_RETURN(const pb::QueryRequest request, ToWire(query));
  return server_.Summarize(request);
}

}  // namespace purlin
