#include "worker/worker_service.h"

#include <absl/cleanup/cleanup.h>

#include <utility>

#include "worker/intake.h"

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
    ASSIGN_OR_RETURN(
        pb::OpenJobResponse response,
        OpenStoredJob(service_.store_, jobs_, request, service_.quiet_time_, &service_.quotas_));
    // Without it, the ranges are folded when the job is sealed.
    AwaitShards(jobs_, request, response).IgnoreError();
    return response;
  }
  absl::Status PutShard(const pb::ShardHeader& header, const NextBytes& next) override {
    const absl::Cleanup leave = [this] { ++service_.uploads_left_; };
    if (--service_.uploads_left_ < 0) {
      ++service_.counters_.uploads_deferred;
      return absl::ResourceExhaustedError("the worker is taking as many shards as it can");
    }
    // The first bytes are asked for once the header is known to be sound, and the shard wanted.
    bool reserved = false;
    bool kept = false;
    const absl::Cleanup settle = [&] {
      if (reserved) service_.quotas_.Settle(jobs_.team(), header.bytes(), kept);
    };
    const auto next_if_room = [&]() -> absl::StatusOr<std::string_view> {
      if (!reserved) {
        RETURN_IF_ERROR(service_.store_.files->disk().Require(header.bytes() + kDiskHeadroom));
        RETURN_IF_ERROR(service_.quotas_.Reserve(jobs_.team(), header.bytes()));
        reserved = true;
      }
      return next();
    };
    ASSIGN_OR_RETURN(kept, KeepShard(service_.store_, jobs_, header, next_if_room));
    if (kept) {
      service_.tasks_.ranges().Note(jobs_.team(), header.target().job_id(), header.source().rank());
      ++service_.counters_.shards_kept;
      service_.counters_.shard_bytes += header.bytes();
    }
    return absl::OkStatus();
  }
  absl::Status SealJob(const pb::JobEpoch& target) override {
    RETURN_IF_ERROR(SealEpoch(jobs_, target));
    service_.tasks_.Wake();
    return absl::OkStatus();
  }
  absl::StatusOr<pb::WaitJobResponse> WaitJob(const pb::JobEpoch& target) override {
    return service_.tasks_.Wait(jobs_, target, std::chrono::seconds(2));
  }

  absl::Status FinishRanks(const pb::FinishRanksRequest& request) override {
    RETURN_IF_ERROR(purlin::FinishRanks(jobs_, request));
    for (const int rank : request.ranks())
      service_.tasks_.ranges().Note(jobs_.team(), request.job_id(), rank);
    return absl::OkStatus();
  }

 private:
  WorkerService& service_;
  const TeamJobs jobs_;
};

WorkerService::WorkerService(const Store& store, const WorkerOptions& options)
    : store_(store),
      build_(options.build),
      quiet_time_(options.quiet_time),
      uploads_left_(options.max_uploads),
      answers_(store, options.build, counters_, options.call_peers),
      tasks_(store, answers_.summaries(), counters_, options,
             [this](const pb::JobRecord& job, const std::string& analysis) {
               answers_.StoreDefault({*store_.catalogue, job.team()}, job.name(), analysis);
             }) {}

std::unique_ptr<TeamWorker> WorkerService::ForTeam(const std::string& team) {
  return std::make_unique<Team>(*this, team);
}

absl::Status WorkerService::Scan(const std::string& team, Admission* admission,
                                 ScanCaller& caller) {
  return ScanForPeer(store_, {*store_.catalogue, team}, build_, admission, counters_, caller);
}

absl::StatusOr<pb::Summary> WorkerService::ReadSummary(const pb::JobRecord& job) {
  return answers_.ReadSummary({*store_.catalogue, job.team()}, job.id());
}

}  // namespace purlin
