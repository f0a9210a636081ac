#include "worker/service/worker_service.h"

#include <utility>

#include "worker/service/intake.h"

namespace purlin {

class WorkerService::Team : public TeamWorker {
 public:
  Team(WorkerService& service, const std::string& team)
      : service_(service), jobs_(*service.store_.catalogue, team) {}

  absl::StatusOr<Report> Analyze(const Query& query) override {
    return service_.answers_.Analyze(jobs_, query);
  }
  absl::StatusOr<pb::SourceSummary> Summarize(const Source& source, const Flags& flags) override {
    return service_.answers_.Summarize(jobs_, source, flags);
  }

  absl::StatusOr<pb::OpenJobResponse> OpenJob(const pb::OpenJobRequest& request) override {
    return OpenStoredJob(service_.store_, jobs_, request);
  }
  absl::Status PutShard(const pb::ShardHeader& header, const NextBytes& next) override {
    ASSIGN_OR_RETURN(const bool kept, KeepShard(service_.store_, jobs_, header, next));
    if (kept) {
      ++service_.counters_.shards_kept;
      service_.counters_.shard_bytes += header.bytes();
    }
    return absl::OkStatus();
  }
  absl::Status SealJob(const pb::JobEpoch& target) override {
    RETURN_IF_ERROR(SealEpoch(jobs_, target));
    service_.Wake();
    return absl::OkStatus();
  }
  absl::StatusOr<pb::WaitJobResponse> WaitJob(const pb::JobEpoch& target) override {
    return service_.tasks_.Wait(jobs_, target, std::chrono::seconds(2));
  }

 private:
  WorkerService& service_;
  const TeamJobs jobs_;
};

WorkerService::WorkerService(const Store& store, WorkerOptions options)
    : store_(store),
      answers_(store, std::move(options.build), counters_),
      tasks_(store, counters_, std::move(options.log), [this](const pb::JobRecord& job) {
        answers_.StoreDefaults({*store_.catalogue, job.team()}, job.name());
      }) {}

std::unique_ptr<TeamWorker> WorkerService::ForTeam(const std::string& team) {
  return std::make_unique<Team>(*this, team);
}

absl::StatusOr<pb::Summary> WorkerService::ReadSummary(const std::string& team,
                                                       const std::string& id) {
  return answers_.ReadSummary({*store_.catalogue, team}, id);
}

}  // namespace purlin
