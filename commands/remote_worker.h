// Reports and summaries from a server, whose calls carry only messages.
#pragma once

#include "commands/worker_api.h"
#include "proto/server_api.h"

namespace purlin {

// A whole command on stored sources, or a listing. Streamed tables stay on the server until they
// are read, so the report keeps a call open.
absl::StatusOr<Report> AskServer(ServerApi& server, const Query& query);

class RemoteWorker : public WorkerApi {
 public:
  explicit RemoteWorker(ServerApi& server) : server_(server) {}

  absl::StatusOr<Report> Analyze(const Query& query) override;
  absl::StatusOr<pb::SourceSummary> Summarize(const Source& source, const Flags& flags) override;

 private:
  ServerApi& server_;
};

}  // namespace purlin
