#include "worker/intake.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "base/random_id.h"
#include "base/times.h"
#include "base/utf8.h"
#include "proto/names.h"
#include "store/keys.h"
#include "worker/agent_limits.h"
#include "worker/dropped_shards.h"
#include "worker/push_plan.h"
#include "worker/shard_records.h"
#include "worker/stored_shards.h"

namespace purlin {
namespace {

// Refuses a wrong size before the disk fills. By judgement it is far above one rank's recording.
constexpr int64_t kMaxShardBytes = int64_t{64} << 30;
// A push that goes on with an open job notes its time, but no more often than this.
constexpr int64_t kMicrosBetweenNotes = 10'000'000;

bool Same(const pb::JobSettings& a, const pb::JobSettings& b) {
  return a.SerializeAsString() == b.SerializeAsString();
}

// One attempt at opening a job.
class Opening {
 public:
  Opening(const Store& store, const TeamJobs& jobs, const pb::OpenJobRequest& request,
          std::chrono::milliseconds quiet_time, Transaction& transaction)
      : store_(store),
        jobs_(jobs),
        request_(request),
        quiet_time_(quiet_time),
        transaction_(transaction) {}

  absl::StatusOr<pb::OpenJobResponse> Run() {
    ASSIGN_OR_RETURN(pb::OpenJobResponse response, Open());
    if (request_.server_seals() && response.changed()) {
      pb::JobRecord job;
      job.set_team(jobs_.team());
      job.set_id(response.target().job_id());
      transaction_.Put(keys::kQuiet + job.id(), TaskFor(job));
    }
    return response;
  }

  // To be recorded once the transaction has committed.
  const TraceOffers& offers() const { return offers_; }

 private:
  struct Known {
    pb::JobRecord record;
    std::vector<pb::ShardRecord> shards;
  };

  absl::StatusOr<pb::OpenJobResponse> Open() {
    const std::string name_key = keys::Name(jobs_.team(), request_.name());
    const bool adding = request_.existing() == pb::ADD;
    std::optional<Known> job;
    if (adding) {
      ASSIGN_OR_RETURN(job, ReplacementToAddTo());
    }
    if (!job) {
      ASSIGN_OR_RETURN(job, Read(name_key));
    }
    if (!job) return Create(name_key);
    if (request_.existing() == pb::REPLACE) return Replace(*job);

    ASSIGN_OR_RETURN(const PushPlan plan, PlanPush(request_, job->shards, adding));
    const pb::JobSettings settings =
        adding && request_.server_seals()
            ? MergeAgentsSettings(job->record, request_.settings())
            : MergeSettings(job->record.settings(), request_.settings());
    if (!adding && job->record.first_push() != digest_ &&
        (plan.job_has_more || !plan.wanted.empty())) {
      return Taken("other data; give --add to add ranks or passes to it, or --replace");
    }
    if (!adding && !Same(settings, job->record.settings())) {
      return Taken("other labels or settings; give --add to change them, or --replace");
    }
    RETURN_IF_ERROR(CheckAgentsPush(request_, job->record, job->shards, plan.wanted));
    if (request_.agent_token() && !BegunByAgents(job->record)) return LeaveAlone(job->record, plan);
    ASSIGN_OR_RETURN(
        offers_, PlanOffers(jobs_.catalogue(), request_, job->record, job->shards, plan.wanted));
    return Continue(*job, plan, settings);
  }

  // The answer to a repeated delivery that may change nothing, not even a label.
  pb::OpenJobResponse LeaveAlone(const pb::JobRecord& job, const PushPlan& plan) {
    transaction_ = {.expected = std::move(transaction_.expected)};
    pb::OpenJobResponse response;
    response.mutable_target()->set_job_id(job.id());
    response.mutable_target()->set_epoch(std::max<int64_t>(plan.last_epoch, 1));
    return response;
  }

  // What was added to the old job would be deleted with it once the replacement is merged.
  absl::StatusOr<std::optional<Known>> ReplacementToAddTo() {
    const std::string key = keys::Replacement(jobs_.team(), request_.name());
    ASSIGN_OR_RETURN(std::optional<Known> begun, Read(key));
    if (!begun) return begun;
    const pb::JobRecord& job = begun->record;
    if (job.error().empty()) {
      if (job.sealed_epoch() > 0) return begun;
      ASSIGN_OR_RETURN(const bool active, ChangedWithin(jobs_.catalogue(), job, quiet_time_));
      if (active) {
        return absl::UnavailableError(
            StrCat("job '", job.name(), "' is being replaced; add to it when that push has ended"));
      }
    }
    RETURN_IF_ERROR(jobs_.Drop(job.id(), transaction_.Delete(key)));
    return std::nullopt;
  }

  absl::Status Taken(std::string_view what) const {
    return absl::AlreadyExistsError(StrCat("job '", request_.name(), "' exists with ", what));
  }

  // Thousands of agents each add one rank, and none of them need look at the others.
  std::optional<RankSpan> OnlyRank() const {
    if (request_.existing() != pb::ADD || !request_.ranks_given() || request_.files().empty())
      return std::nullopt;
    const int rank = request_.files(0).rank();
    const auto same = [&](const pb::SourceFile& file) { return file.rank() == rank; };
    return std::ranges::all_of(request_.files(), same) ? std::optional(RankSpan::Only(rank))
                                                       : std::nullopt;
  }

  // The job whose id is the value of `key`.
  absl::StatusOr<std::optional<Known>> Read(const std::string& key) {
    for (int64_t tried = 0;;) {
      ASSIGN_OR_RETURN(const Entry pointer, jobs_.catalogue().Get(key));
      if (!pointer.exists()) {
        transaction_.Expect(pointer);
        return std::nullopt;
      }
      const JobFiles::Pin pin = store_.files->PinJob(pointer.value);
      absl::StatusOr<StoredJob> job = jobs_.FindById(pointer.value);
      if (absl::IsNotFound(job.status()) &&
          std::exchange(tried, pointer.version) != pointer.version) {
        continue;
      }
      RETURN_IF_ERROR(job.status());
      auto shards = ReadShards(store_, job->record, job->record.sealed_epoch() + 1, OnlyRank());
      // A damaged job must not stand in the way of its own replacement.
      if (absl::IsDataLoss(shards.status()) && request_.existing() == pb::REPLACE) {
        shards = std::vector<pb::ShardRecord>();
      }
      RETURN_IF_ERROR(shards.status());
      // A merge that took shard keys away meanwhile has changed the record, so a push never acts on
      // what it missed.
      transaction_.Expect(pointer).Expect(job->entry);
      return Known{std::move(job->record), *std::move(shards)};
    }
  }

  absl::Status SetSettings(const pb::JobSettings& settings, pb::JobRecord& job) {
    RETURN_IF_ERROR(CheckSettings(settings));
    for (const pb::Property& label : job.settings().labels()) {
      transaction_.Delete(keys::Label(job.team(), label, job.id()));
    }
    for (const pb::Property& label : settings.labels()) {
      transaction_.Put(keys::Label(job.team(), label, job.id()), job.name());
    }
    *job.mutable_settings() = settings;
    job.set_begun_by_agents(BegunByAgents(job));
    if (!request_.server_seals()) job.clear_set_by_agents();
    job.set_settings_epoch(job.sealed_epoch() + 1);
    return absl::OkStatus();
  }

  pb::JobSettings FreshSettings(int64_t default_time) const {
    pb::JobSettings settings;
    settings.set_time(default_time);
    return MergeSettings(settings, request_.settings());
  }

  absl::StatusOr<pb::OpenJobResponse> Create(const std::string& key) {
    if (request_.files().empty()) return InvalidArgument("a new job needs at least one file");
    pb::JobRecord job;
    job.set_id(RandomId());
    job.set_team(jobs_.team());
    job.set_name(request_.name());
    job.set_created(NowMicros());
    job.set_replacement(key != keys::Name(job.team(), job.name()));
    job.set_first_push(digest_);
    job.set_set_by_agents(request_.server_seals());
    RETURN_IF_ERROR(SetSettings(FreshSettings(job.created()), job));
    transaction_.Put(key, job.id());
    std::vector<uint32_t> all(request_.files_size());
    std::iota(all.begin(), all.end(), 0);
    ASSIGN_OR_RETURN(offers_, PlanOffers(jobs_.catalogue(), request_, job, {}, all));
    return OpenEpoch(job, all, /*changed=*/true);
  }

  pb::OpenJobResponse OpenEpoch(pb::JobRecord& job, std::span<const uint32_t> wanted,
                                bool changed) {
    // Writing the record makes every shard that is being committed try again.
    if (const int64_t now = NowMicros();
        changed || !job.open() ||
        (!request_.server_seals() && now - job.changed() > kMicrosBetweenNotes)) {
      job.set_open(true);
      job.set_changed(now);
      transaction_.Put(keys::Job(job.team(), job.id()), job.SerializeAsString());
    }
    pb::OpenJobResponse response;
    response.mutable_target()->set_job_id(job.id());
    response.mutable_target()->set_epoch(job.sealed_epoch() + 1);
    response.mutable_wanted()->Add(wanted.begin(), wanted.end());
    response.set_changed(true);
    return response;
  }

  absl::StatusOr<pb::OpenJobResponse> Continue(Known& known, const PushPlan& plan,
                                               const pb::JobSettings& settings) {
    pb::JobRecord& job = known.record;
    const bool same_settings = Same(settings, job.settings());
    if (plan.wanted.empty() && same_settings) {
      pb::OpenJobResponse response;
      response.mutable_target()->set_job_id(job.id());
      response.mutable_target()->set_epoch(std::max(plan.last_epoch, job.settings_epoch()));
      response.set_changed(response.target().epoch() > job.sealed_epoch());
      return response;
    }
    if (job.revision().has_shards_dropped()) return Relabel(job, plan, settings);
    // An epoch has one shard under each name.
    if (plan.clashing_epoch > job.sealed_epoch()) CloseEpoch(job, transaction_);
    if (!same_settings) RETURN_IF_ERROR(SetSettings(settings, job));
    return OpenEpoch(job, plan.wanted, !same_settings);
  }

  // A job without shards cannot be merged again, so it takes only changes that need no merge.
  absl::StatusOr<pb::OpenJobResponse> Relabel(pb::JobRecord& job, const PushPlan& plan,
                                              const pb::JobSettings& settings) {
    pb::JobSettings allowed = job.settings();
    *allowed.mutable_labels() = settings.labels();
    allowed.set_gpu_hours(settings.gpu_hours());
    if (!plan.wanted.empty() || !Same(allowed, settings)) return RefuseToAddTo(job);
    RETURN_IF_ERROR(SetSettings(settings, job));
    job.set_settings_epoch(job.sealed_epoch());
    transaction_.Put(keys::Job(job.team(), job.id()), job.SerializeAsString());
    pb::OpenJobResponse response;
    response.mutable_target()->set_job_id(job.id());
    response.mutable_target()->set_epoch(job.sealed_epoch());
    response.set_changed(true);
    return response;
  }

  // The plan that finishes the job, if this same push began it and nothing else has touched it.
  std::optional<PushPlan> PlanToFinish(const Known& known) const {
    const pb::JobRecord& job = known.record;
    if (job.revision().has_shards_dropped()) return std::nullopt;
    const absl::StatusOr<PushPlan> plan = PlanPush(request_, known.shards, false);
    if (!plan.ok() || job.first_push() != digest_ || plan->job_has_more || plan->last_epoch > 1 ||
        (!plan->wanted.empty() && job.sealed_epoch() > 0) ||
        !Same(FreshSettings(job.settings().time()), job.settings()) ||
        !ShardsAreIntact(store_, job, known.shards)) {
      return std::nullopt;
    }
    return *plan;
  }

  absl::StatusOr<pb::OpenJobResponse> Replace(Known& current) {
    const std::string key = keys::Replacement(jobs_.team(), request_.name());
    ASSIGN_OR_RETURN(std::optional<Known> begun, Read(key));
    if (begun) {
      if (const std::optional<PushPlan> plan = PlanToFinish(*begun)) {
        return Continue(*begun, *plan, begun->record.settings());
      }
      RETURN_IF_ERROR(jobs_.Drop(begun->record.id(), transaction_.Delete(key)));
    }
    const std::optional<PushPlan> plan = PlanToFinish(current);
    return plan ? Continue(current, *plan, current.record.settings()) : Create(key);
  }

  const Store& store_;
  const TeamJobs& jobs_;
  const pb::OpenJobRequest& request_;
  const std::chrono::milliseconds quiet_time_;
  Transaction& transaction_;
  const std::string digest_ = DigestOfPush(request_);
  TraceOffers offers_;
};

// A shard whose size the client does not state has at least one byte.
int64_t BytesToCome(const pb::OpenJobRequest& request, const pb::OpenJobResponse& response) {
  int64_t bytes = 0;
  for (const uint32_t file : response.wanted()) {
    const bool stated = std::cmp_less(file, request.shard_bytes_size());
    bytes += std::clamp<int64_t>(stated ? request.shard_bytes(static_cast<int>(file)) : 0, 1,
                                 kMaxShardBytes);
  }
  return bytes;
}

// False if the shard is there already.
absl::StatusOr<bool> ExpectRoom(const Store& store, const TeamJobs& jobs,
                                const pb::ShardHeader& header, const std::string& key,
                                Transaction& transaction) {
  ASSIGN_OR_RETURN(const StoredJob job, jobs.FindById(header.target().job_id()));
  if (header.target().agent_token()) RETURN_IF_ERROR(RequireBegunByAgents(job.record));
  if (!job.record.open() || header.target().epoch() != job.record.sealed_epoch() + 1) {
    return absl::AbortedError("the job has been sealed meanwhile; open it again");
  }
  ASSIGN_OR_RETURN(const Entry entry, jobs.catalogue().Get(key));
  transaction.Expect(job.entry).Expect(entry);
  if (!entry.exists()) {
    if (!header.target().agent_token()) return true;
    return AdmitAgentsShard(store, job.record, header.source(), transaction);
  }
  ASSIGN_OR_RETURN(const pb::ShardRecord kept, ParseEntry<pb::ShardRecord>(entry));
  if (kept.source().digest() == header.source().digest()) return false;
  return absl::AbortedError("another push has sent a file of that name; open the job again");
}

absl::Status Receive(const Store& store, const pb::ShardHeader& header, const std::string& file,
                     const NextBytes& next) {
  const std::string& id = header.target().job_id();
  int64_t left = header.bytes();
  RETURN_IF_ERROR(store.files->Write(id, file, [&]() -> absl::StatusOr<std::string_view> {
    ASSIGN_OR_RETURN(const std::string_view bytes, next());
    left -= std::ssize(bytes);
    if (left < 0 || (bytes.empty() && left > 0)) {
      return InvalidArgument("the shard does not have the %d bytes announced", header.bytes());
    }
    return bytes;
  }));
  absl::Status verified = store.files->Check(id, file);
  if (verified.ok() && header.target().agent_token())
    verified = CheckStatedRole(*store.files, id, file, header.source());
  if (!verified.ok()) store.files->Remove(id, file).IgnoreError();
  return verified;
}

}  // namespace

void CloseEpoch(pb::JobRecord& job, Transaction& transaction) {
  job.set_sealed_epoch(job.sealed_epoch() + 1);
  job.set_open(false);
  job.set_changed(NowMicros());
  job.clear_error();
  transaction.Put(keys::kMerges + job.id(), TaskFor(job));
}

absl::StatusOr<pb::OpenJobResponse> OpenStoredJob(const Store& store, const TeamJobs& jobs,
                                                  const pb::OpenJobRequest& request,
                                                  std::chrono::milliseconds quiet_time,
                                                  QuotaGuard* quotas) {
  RETURN_IF_ERROR(CheckPush(request));
  absl::StatusOr<pb::OpenJobResponse> response;
  TraceOffers offers;
  RETURN_IF_ERROR(jobs.catalogue().Update([&](Transaction& transaction) {
    Opening opening(store, jobs, request, quiet_time, transaction);
    response = opening.Run();
    offers = opening.offers();
    if (quotas != nullptr && response.ok() && !response->wanted().empty()) {
      const absl::Status room = quotas->Check(jobs.team(), BytesToCome(request, *response));
      if (!room.ok()) response = room;
    }
    // A refusal, too, holds only if what it rests on has not changed.
    if (!response.ok()) transaction = {.expected = std::move(transaction.expected)};
    return absl::OkStatus();
  }));
  if (response.ok()) RETURN_IF_ERROR(RecordOffers(jobs, response->target().job_id(), offers));
  return response;
}

absl::StatusOr<bool> KeepShard(const Store& store, const TeamJobs& jobs,
                               const pb::ShardHeader& header, const NextBytes& next) {
  RETURN_IF_ERROR(CheckFile(header.source()));
  if (header.bytes() <= 0 || header.bytes() > kMaxShardBytes) {
    return InvalidArgument("a shard has 1 to %d bytes, not %d", kMaxShardBytes, header.bytes());
  }
  const std::string& id = header.target().job_id();
  const std::string key = keys::Shard(id, header.target().epoch(), header.source());
  const JobFiles::Pin pin = store.files->PinJob(id);
  Transaction trial;
  // This also shows that the id is one of ours, before it becomes a path.
  absl::StatusOr<bool> room = ExpectRoom(store, jobs, header, key, trial);
  if (!room.ok() || !*room) return room;

  pb::ShardRecord record;
  *record.mutable_source() = header.source();
  record.set_epoch(header.target().epoch());
  record.set_file(JobFiles::NewStem(record.epoch()) + ".shard");
  record.set_bytes(header.bytes());
  RETURN_IF_ERROR(
      WithContext(Receive(store, header, record.file(), next), Printable(header.source().path())));
  record.set_stored(NowMicros());
  // If the commit fails it may have happened all the same, so the file stays for a sweep to judge.
  RETURN_IF_ERROR(jobs.catalogue().Update([&](Transaction& transaction) {
    room = ExpectRoom(store, jobs, header, key, transaction);
    if (room.ok() && *room) transaction.Put(key, record.SerializeAsString());
    return absl::OkStatus();
  }));
  if (!room.ok() || !*room) store.files->Remove(id, record.file()).IgnoreError();
  return room;
}

absl::Status SealEpoch(const TeamJobs& jobs, const pb::JobEpoch& target) {
  return jobs.catalogue().Update([&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(StoredJob stored, jobs.FindById(target.job_id()));
    pb::JobRecord& job = stored.record;
    if (job.open() && target.epoch() == job.sealed_epoch() + 1) {
      CloseEpoch(job, transaction);
    } else if (target.epoch() < 1 || target.epoch() > job.sealed_epoch()) {
      return InvalidArgument("job '%s' has no epoch %d", job.name(), target.epoch());
    } else if (!job.error().empty()) {
      job.clear_error();
      transaction.Put(keys::kMerges + job.id(), TaskFor(job));
    } else {
      return absl::OkStatus();
    }
    if (target.agent_token()) RETURN_IF_ERROR(RequireBegunByAgents(job));
    transaction.Expect(stored.entry).Put(stored.entry.key, job.SerializeAsString());
    return absl::OkStatus();
  });
}

}  // namespace purlin
