#include "gateway/session.h"

#include "base/queue_ticket.h"
#include "base/times.h"
#include "commands/common_flags.h"
#include "commands/registry.h"
#include "commands/run_query.h"
#include "commands/sql/sql_command.h"
#include "gateway/accept_regression.h"
#include "gateway/fleet_index.h"
#include "gateway/listings.h"
#include "proto/wire.h"
#include "report/parts.h"
#include "store/backup.h"
#include "store/bundles.h"
#include "store/capture_board.h"
#include "store/quotas.h"
#include "store/tokens.h"

namespace purlin {
namespace {

class Session : public ServerApi {
 public:
  Session(const ServerParts& parts, Caller caller)
      : parts_(parts), caller_(std::move(caller)), jobs_(*parts.store.catalogue, caller_.team) {}

  absl::StatusOr<Report> ReportFor(Query query) {
    if (query.command != "whoami") RETURN_IF_ERROR(AllowQuery());
    if (IsListing(query.command)) return AnswerListing(query, parts_, caller_);
    for (const Source& source : query.sources) {
      if (!source.is_stored()) return NotStored(source);
    }
    RETURN_IF_ERROR(ApplySqlLimits(parts_.sql_limits, query));
    const std::unique_ptr<TeamWorker> worker = parts_.routed.ForTeam(caller_.team);
    Session site(parts_, {.team = caller_.team, .sees_all_teams = true});
    return RunQuery(query, {*worker, this, &parts_.fleet, &site});
  }

  absl::StatusOr<DeferredParts> Answer(const pb::QueryRequest& request,
                                       const PartSink& sink) override {
    ASSIGN_OR_RETURN(const Query query, FromWire(request));
    ASSIGN_OR_RETURN(Report report, ReportFor(query));
    return ToParts(std::move(report), request.defer(), sink);
  }

  absl::StatusOr<DeferredParts> Analyze(const pb::QueryRequest& request,
                                        const PartSink& sink) override {
    ASSIGN_OR_RETURN(Query query, FromWire(request));
    RETURN_IF_ERROR(AllowQuery());
    const Command* command = FindReportCommand(query.command);
    if (command == nullptr) return NotFound("there is no command '%s'", query.command);
    RETURN_IF_ERROR(ValidateQuery(command->spec, query));
    // `analyze` may have none, but a gateway answers those queries itself.
    if (query.sources.empty() && query.command != "simulate")
      return InvalidArgument("an analysis needs a source");
    RETURN_IF_ERROR(ApplySqlLimits(parts_.sql_limits, query));
    ASSIGN_OR_RETURN(Report report, Nearest()->Analyze(query));
    return ToParts(std::move(report), request.defer(), sink);
  }

  absl::StatusOr<pb::SourceSummary> Summarize(const pb::QueryRequest& request) override {
    ASSIGN_OR_RETURN(Query query, FromWire(request));
    if (query.sources.size() != 1) return InvalidArgument("a summary is of one source");
    RETURN_IF_ERROR(AllowQuery());
    static const CommandSpec summary = CommandSpec{.name = "a summary"}.With(kSourceFlags.specs());
    RETURN_IF_ERROR(ValidateQuery(summary, query));
    return Nearest()->Summarize(query.sources[0], query.flags);
  }

  absl::StatusOr<pb::OpenJobResponse> OpenJob(const pb::OpenJobRequest& request) override {
    // An agent's token lies on every node, so it must not be able to destroy anything.
    RETURN_IF_ERROR(
        caller_.Require(request.existing() == pb::REPLACE ? Right::kChange : Right::kPush));
    pb::OpenJobRequest marked = Marked(request);
    // An agent's push overwrites no setting. The caller may still seal the job itself.
    if (marked.agent_token()) marked.set_server_seals(true);
    return Nearest()->OpenJob(marked);
  }

  absl::Status PutShard(const pb::ShardHeader& header, const NextBytes& next) override {
    RETURN_IF_ERROR(caller_.Require(Right::kPush));
    pb::ShardHeader marked = header;
    *marked.mutable_target() = Marked(header.target());
    return Nearest()->PutShard(marked, next);
  }

  absl::Status SealJob(const pb::JobEpoch& target) override {
    RETURN_IF_ERROR(caller_.Require(Right::kPush));
    return Nearest()->SealJob(Marked(target));
  }

  absl::Status FinishRanks(const pb::FinishRanksRequest& request) override {
    RETURN_IF_ERROR(caller_.Require(Right::kPush));
    return Nearest()->FinishRanks(Marked(request));
  }

  absl::StatusOr<pb::WaitJobResponse> WaitJob(const pb::JobEpoch& target) override {
    RETURN_IF_ERROR(caller_.Require(Right::kPush));
    ASSIGN_OR_RETURN(pb::WaitJobResponse response, Nearest()->WaitJob(target));
    if (!caller_.Require(Right::kRead).ok()) response.clear_job();
    return response;
  }

  absl::StatusOr<std::vector<pb::JobRecord>> ListJobs(const pb::JobFilter& filter) override {
    RETURN_IF_ERROR(caller_.Require(Right::kRead));
    pb::JobFilter allowed = filter;
    allowed.set_all_teams(filter.all_teams() && caller_.sees_all_teams);
    return jobs_.Matching(allowed);
  }

  absl::StatusOr<pb::Summary> ReadSummary(const pb::JobRecord& job) override {
    RETURN_IF_ERROR(caller_.Require(Right::kRead));
    if (job.team() != caller_.team && !caller_.sees_all_teams)
      return NotFound("there is no such job");
    return parts_.nearest.ReadSummary(job);
  }

  absl::Status AcceptJob(const pb::AcceptJobRequest& request) override {
    RETURN_IF_ERROR(caller_.Require(Right::kChange));
    if (request.has_regression())
      return AcceptRegression(request.regression(), request.accepted(), jobs_, *this, parts_.fleet);
    return jobs_.Accept(request.name(), request.accepted());
  }

  absl::Status RemoveJob(const pb::RemoveJobRequest& request) override {
    RETURN_IF_ERROR(caller_.Require(Right::kChange));
    return jobs_.Remove(request.name());
  }

  absl::StatusOr<std::vector<pb::BundleRecord>> ListBundles() override {
    RETURN_IF_ERROR(caller_.Require(Right::kRead));
    return purlin::ListBundles(jobs_);
  }

  absl::Status PutBundle(const pb::PutBundleRequest& request) override {
    RETURN_IF_ERROR(caller_.Require(Right::kChange));
    return purlin::PutBundle(jobs_, request);
  }

  absl::Status RemoveBundle(const pb::RemoveBundleRequest& request) override {
    RETURN_IF_ERROR(caller_.Require(Right::kChange));
    return purlin::RemoveBundle(jobs_, request);
  }

  absl::StatusOr<pb::CheckInResponse> CheckIn(const pb::CheckInRequest& request) override {
    RETURN_IF_ERROR(caller_.Require(Right::kPush));
    return Board().CheckIn(request);
  }

  absl::StatusOr<pb::CaptureRequest> RequestCapture(const pb::CaptureRequest& wanted) override {
    RETURN_IF_ERROR(caller_.Require(Right::kChange));
    return Board().Request(wanted);
  }

  absl::StatusOr<pb::CaptureRequest> ReadCaptureRequest(const pb::CaptureRequest& id) override {
    RETURN_IF_ERROR(caller_.Require(Right::kRead));
    return Board().Find(id.id());
  }

  absl::StatusOr<pb::CreateTokenResponse> CreateToken(const pb::TokenRecord& wanted) override {
    RETURN_IF_ERROR(caller_.Require(Right::kAdminister));
    pb::TokenRecord record = wanted;
    if (record.team().empty()) record.set_team(caller_.team);
    return purlin::CreateToken(jobs_.catalogue(), std::move(record));
  }

  absl::Status RevokeToken(const pb::RevokeTokenRequest& request) override {
    RETURN_IF_ERROR(caller_.Require(Right::kAdminister));
    return purlin::RevokeToken(jobs_.catalogue(), request.id());
  }

  absl::Status SetQuota(const pb::Quota& quota) override {
    RETURN_IF_ERROR(caller_.Require(Right::kAdminister));
    pb::Quota record = quota;
    if (record.team().empty()) record.set_team(caller_.team);
    return purlin::SetQuota(jobs_.catalogue(), record);
  }

  absl::Status Backup(const BackupSink& sink) override {
    RETURN_IF_ERROR(caller_.Require(Right::kAdminister));
    return SendBackup(parts_.store, sink);
  }

 private:
  absl::Status AllowQuery() const {
    RETURN_IF_ERROR(caller_.Require(Right::kRead));
    if (QueryControl* query = QueryControl::Current()) query->SetTeam(caller_.team);
    RETURN_IF_ERROR(CheckCancelled());
    // A request that starts again after a wait has been counted.
    const QueueTicket* ticket = QueueTicket::Current();
    return ticket == nullptr || ticket->is_first_attempt() ? parts_.access.CountQuery(caller_)
                                                           : absl::OkStatus();
  }

  // Tells the worker to apply the limits of an agent's token. The mark is never taken off, since a
  // gateway passes a call on with the admin's token.
  template <typename Request>
  Request Marked(Request request) const {
    if (!caller_.Require(Right::kChange).ok()) request.set_agent_token(true);
    return request;
  }

  std::unique_ptr<TeamWorker> Nearest() const { return parts_.nearest.ForTeam(caller_.team); }

  CaptureBoard Board() const { return {*parts_.store.catalogue, caller_.team, NowMicros()}; }

  const ServerParts parts_;
  const Caller caller_;
  const TeamJobs jobs_;
};

}  // namespace

std::unique_ptr<ServerApi> OpenSession(const ServerParts& parts, Caller caller) {
  return std::make_unique<Session>(parts, std::move(caller));
}

absl::StatusOr<Report> AnswerInProcess(const ServerParts& parts, Caller caller,
                                       const Query& query) {
  return Session(parts, std::move(caller)).ReportFor(query);
}

std::unique_ptr<JobDirectory> DirectoryFor(const ServerParts& parts, Caller caller) {
  caller.role = pb::TokenRecord::READ;
  return OpenSession(parts, std::move(caller));
}

}  // namespace purlin
