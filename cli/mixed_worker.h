// Sends local sources to the worker in this process, and stored ones to the server.
#pragma once

#include <algorithm>

#include "commands/remote_worker.h"

namespace purlin {

class MixedWorker : public WorkerApi {
 public:
  // `server` may be null if no source is stored.
  MixedWorker(WorkerApi& local, ServerApi* server) : local_(local), server_(server) {}

  absl::StatusOr<Report> Analyze(const Query& query) override {
    const size_t stored = std::ranges::count_if(query.sources, &Source::is_stored);
    if (stored == 0) return local_.Analyze(query);
    if (stored == query.sources.size()) return RemoteWorker(*server_).Analyze(query);
    return InvalidArgument(
        "%s takes its sources as one workload, so all must be local or all stored; push the local "
        "ones first",
        query.command);
  }

  absl::StatusOr<v1::SourceSummary> Summarize(const Source& source, const Flags& flags) override {
    return source.is_stored() ? RemoteWorker(*server_).Summarize(source, flags)
                              : local_.Summarize(source, flags);
  }

 private:
  WorkerApi& local_;
  ServerApi* server_;
};

}  // namespace purlin
