// Sends local sources to the worker in this process, and stored ones to the server.
#pragma once

#include <algorithm>

#include "proto/worker_api.h"

namespace purlin {

class MixedWorker : public WorkerApi {
 public:
  // `server` may be null if no source is stored.
  MixedWorker(WorkerApi& local, WorkerApi* server) : local_(local), server_(server) {}

  absl::StatusOr<Report> Analyze(const Query& query) override {
    const size_t stored = std::ranges::count_if(query.sources, &Source::is_stored);
    if (stored == 0) return local_.Analyze(query);
    if (stored == query.sources.size()) return server_->Analyze(query);
    return InvalidArgument(
        "%s takes its sources as one workload, so all must be local or all stored; push the local "
        "ones first",
        query.command);
  }

  absl::StatusOr<v1::SourceSummary> Summarize(const Source& source, const Flags& flags) override {
    return (source.is_stored() ? *server_ : local_).Summarize(source, flags);
  }

 private:
  WorkerApi& local_;
  WorkerApi* server_;
};

}  // namespace purlin
