#include "worker/stored_answers.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "analysis/summary/summary.h"
#include "base/digest.h"
#include "base/parallel.h"
#include "base/queue_ticket.h"
#include "base/retry.h"
#include "base/strings.h"
#include "commands/common_flags.h"
#include "commands/computing_worker.h"
#include "commands/registry.h"
#include "worker/dropped_shards.h"
#include "worker/peer_scans.h"
#include "worker/report_cache.h"
#include "worker/revisions.h"
#include "worker/scan_memory.h"
#include "worker/stored_cache.h"

namespace purlin {
namespace {

// With its length, so that no two lists of fields give the same text.
void AppendField(std::string_view field, std::string& text) {
  StrAppend(&text, field.size(), ":", field);
}

absl::StatusOr<bool> IsCurrent(const TeamJobs& jobs, const pb::JobRecord& job) {
  ASSIGN_OR_RETURN(const std::optional<StoredJob> now, jobs.FindUnlessGone(job.id()));
  if (!now) return false;
  const pb::Revision& revision = now->record.revision();
  return revision.stem() == job.revision().stem() &&
         revision.has_shards_dropped() == job.revision().has_shards_dropped();
}

// Null unless the query is of one job, has no flags, and may have its answer in the job's summary.
const Command* CommandOfSummary(const Query& query) {
  const Command* command = FindReportCommand(query.command);
  const bool may = command != nullptr && command->from_summary != nullptr &&
                   query.flags.all().empty() && query.sources.size() == 1 &&
                   query.sources[0].kind == Source::Kind::kJob;
  return may ? command : nullptr;
}

// Whichever build made the diagnosis, since no other can be had.
absl::StatusOr<Report> FromLastingSummary(const Command& command, const pb::JobRecord& job,
                                          StoredSummaries& summaries) {
  ASSIGN_OR_RETURN(pb::Summary summary, summaries.Read(job));
  if (summary.diagnosis().empty()) summary.set_diagnosis(summary.last_diagnosis());
  absl::StatusOr<Report> report = command.from_summary(summary);
  if (!absl::IsNotFound(report.status())) return report;
  return FailedPrecondition(
      "the shards of job '%s' were dropped for their age, and it has no stored diagnosis%s%s",
      job.name(), summary.diagnosis_error().empty() ? "" : ": ", summary.diagnosis_error());
}

MemoryNeed MemoryForQuery(std::span<const ResolvedSource> sources, const Query& query) {
  return MemoryForScan(sources,
                       kSourceFlags.Read(query.flags).value_or(SourceOptions()).rank.has_value());
}

bool IsCachedCommand(const Query& query) {
  const Command* command = FindReportCommand(query.command);
  return command == nullptr || command->is_cached;
}

// Has `around(stream)` called in place of each of the report's streams.
template <typename Around>
void WrapStreams(Report& report, const Around& around) {
  const auto wrap = [&](auto& stream) {
    if (!stream) return;
    stream = [around, inner = std::move(stream)](const auto& sink) {
      return around([&] { return inner(sink); });
    };
  };
  for (Table& table : report.tables) wrap(table.stream);
  for (Attachment& attachment : report.attachments) wrap(attachment.stream);
}

}  // namespace

StoredAnswers::StoredAnswers(const Store& store, std::string build, WorkerCounters& counters,
                             CallPeers call_peers)
    : store_(store),
      build_(std::move(build)),
      counters_(counters),
      call_peers_(std::move(call_peers)),
      remake_slots_(static_cast<ptrdiff_t>(ThreadCount())) {}

absl::StatusOr<StoredAnswers::Pinned> StoredAnswers::Pin(const TeamJobs& jobs,
                                                         const std::vector<Source>& sources) const {
  Pinned pinned;
  // Pins stay from round to round, so another is needed only for a job that was not pinned before.
  for (std::set<std::string> ids;;) {
    pinned.sources.clear();
    bool whole = true;
    for (const Source& source : sources) {
      ASSIGN_OR_RETURN(pinned.sources.emplace_back(), ResolveSource(jobs, source));
      for (const ResolvedSource::Member& member : pinned.sources.back().members) {
        if (!ids.insert(member.job.id()).second) continue;
        pinned.access->pins.push_back(store_.files->PinJob(member.job.id()));
        ASSIGN_OR_RETURN(const bool current, IsCurrent(jobs, member.job));
        whole = whole && current;
      }
    }
    if (whole) return pinned;
  }
}

absl::StatusOr<Workload> StoredAnswers::Load(const Pinned& pinned, size_t source) const {
  Workload workload = {.warnings = pinned.sources[source].warnings};
  if (const QueryControl* query = QueryControl::Current()) {
    pinned.access->progress = query->progress();
    workload.progress = query->progress().get();
  }
  for (const ResolvedSource::Member& member : pinned.sources[source].members) {
    ASSIGN_OR_RETURN(const Manifest manifest, ReadCheckedManifest(store_, member.job));
    JobShards& job =
        workload.jobs.emplace_back(ShardsOf(store_, member.job, manifest, pinned.access));
    job.cache = CacheOfJob(store_, member.job, build_, pinned.access);
    job.name = member.name;
    job.weight = member.weight;
    job.origin = OriginOf(member.job, build_, call_peers_);
  }
  return workload;
}

std::string StoredAnswers::KeyOf(const Pinned& pinned, const Query& query) const {
  std::string text;
  AppendField(query.command, text);
  for (const auto& [name, values] : query.flags.all()) {
    AppendField(name, text += "flag");
    for (const std::string& value : values) AppendField(value, text);
  }
  for (size_t i = 0; i < pinned.sources.size(); ++i) {
    AppendField(query.sources[i].ToString(), text += "source");
    for (const std::string& warning : pinned.sources[i].warnings) AppendField(warning, text);
    for (const ResolvedSource::Member& member : pinned.sources[i].members) {
      AppendField(member.name, text += "job");
      AppendField(absl::StrFormat("%s %a", member.job.revision().stem(), member.weight), text);
    }
  }
  return StrCat(ResultPrefix(pinned.sources[0].members[0].job), "report/", build_, "/",
                Digest(text));
}

absl::StatusOr<Report> StoredAnswers::Compute(const Pinned& pinned, const Query& query) {
  size_t next = 0;
  absl::StatusOr<Report> report =
      ComputingWorker([&](const Source&) { return Load(pinned, next++); }).Analyze(query);
  // An analysis may have gone on without the part that it was stopped in.
  RETURN_IF_ERROR(CheckCancelled());
  RETURN_IF_ERROR(pinned.access->Outage());
  if (absl::IsDataLoss(report.status())) AnyIsDamaged(store_, *pinned.access);
  RETURN_IF_ERROR(report.status());
  // These read further columns, later on. Those of SQL only read its finished result.
  const std::optional<MemoryNeed> need =
      IsCachedCommand(query) ? std::optional(MemoryForQuery(pinned.sources, query)) : std::nullopt;
  WrapStreams(*report, [this, access = pinned.access, need](const auto& stream) {
    if (need) RETURN_IF_ERROR(ReserveForScan(*need));
    absl::Status status = stream();
    RETURN_IF_ERROR(CheckCancelled());
    if (absl::IsDataLoss(status)) AnyIsDamaged(store_, *access);
    return status;
  });
  return report;
}

ScanOutcome StoredAnswers::ComputeAndKeep(const Pinned& pinned, const Query& query,
                                          const std::string& key, bool verify_on_failure) {
  ScanOutcome outcome = {Compute(pinned, query)};
  if (const absl::Status& status = outcome.report.status(); !status.ok()) {
    // What the analysis found lacking may have been in a shard that was left out.
    if (verify_on_failure && IsCachedCommand(query) && pinned.access->opened && !MayPass(status) &&
        !WasStopped(status) && !absl::IsDataLoss(status)) {
      if (AnyIsDamaged(store_, *pinned.access)) DropCaches(store_, pinned.sources);
    }
    return outcome;
  }
  const bool incomplete = MetDamage(store_, *pinned.access, *outcome.report);
  if (incomplete) DropCaches(store_, pinned.sources);
  // The answer is good whether or not it can be kept.
  if (IsCachedCommand(query) && !incomplete)
    outcome.encoded = EncodeReport(*outcome.report).value_or("");
  if (absl::Status stopped = CheckCancelled(); !stopped.ok()) return {std::move(stopped)};
  if (!outcome.encoded.empty()) {
    store_.results->Put(key, outcome.encoded);
  } else {
    // Equal queries get copies, and a stream is for one thread at a time.
    WrapStreams(*outcome.report, [mutex = std::make_shared<std::mutex>()](const auto& stream) {
      const std::lock_guard lock(*mutex);
      return stream();
    });
  }
  return outcome;
}

std::optional<Report> StoredAnswers::FromSummary(const Pinned& pinned, const Query& query) {
  const Command* command = CommandOfSummary(query);
  if (command == nullptr) return std::nullopt;
  const pb::JobRecord& job = pinned.sources[0].members[0].job;
  // Making the summary again would take longer than the analysis.
  if (job.revision().summary_version() != kSummaryVersion) return std::nullopt;
  const absl::StatusOr<pb::Summary> summary = summaries_.Read(job);
  // Another build's models of kernels may differ, and the answer must be that of a local run.
  if (!summary.ok() || summary->diagnosed_by() != build_) return std::nullopt;
  absl::StatusOr<Report> report = command->from_summary(*summary);
  return report.ok() ? std::optional(*std::move(report)) : std::nullopt;
}

absl::StatusOr<Report> StoredAnswers::Analyze(const TeamJobs& jobs, const Query& query) {
  return Answer(jobs, query, /*verify_on_failure=*/true);
}

absl::StatusOr<Report> StoredAnswers::Answer(const TeamJobs& jobs, const Query& query,
                                             bool verify_on_failure) {
  ASSIGN_OR_RETURN(Pinned pinned, Pin(jobs, query.sources));
  // Before the results, so that the answer does not depend on what they happen to hold.
  if (AnyLacksShards(pinned.sources)) {
    if (const Command* command = CommandOfSummary(query))
      return FromLastingSummary(*command, pinned.sources[0].members[0].job, summaries_);
    for (size_t i = 0; i < pinned.sources.size(); ++i)
      RETURN_IF_ERROR(RequireShards(query.sources[i].kind, pinned.sources[i]));
  }
  const MemoryNeed need = MemoryForQuery(pinned.sources, query);
  // Such as a simulated shape, which belongs to no job.
  if (query.sources.empty()) {
    RETURN_IF_ERROR(ReserveForScan(need));
    return Compute(pinned, query);
  }
  const std::string key = KeyOf(pinned, query);
  const auto remake = [this, pinned, query, need]() -> absl::StatusOr<Report> {
    RETURN_IF_ERROR(ReserveForScan(need));
    absl::StatusOr<Report> report = Compute(pinned, query);
    // Its rows would not be those that the kept part of the report describes.
    if (report.ok() && MetDamage(store_, *pinned.access, *report))
      return DataLoss("a stored shard can no longer be read");
    return report;
  };
  if (IsCachedCommand(query) && !SharedScans::IsFollowed(key)) {
    std::optional<Report> known;
    if (const std::optional<std::string> bytes = store_.results->Get(key)) {
      if (absl::StatusOr<Report> kept = DecodeReport(*bytes, remake); kept.ok())
        known = *std::move(kept);
    }
    if (!known) known = FromSummary(pinned, query);
    if (!known) known = AnswerFromCaches(store_, build_, pinned.sources, query);
    if (known) {
      ++counters_.report_hits;
      return *std::move(known);
    }
  }

  bool is_own = false;
  const auto compute = [&] {
    if (IsCachedCommand(query)) ++counters_.report_misses;
    return ComputeAndKeep(pinned, query, key, verify_on_failure);
  };
  ASSIGN_OR_RETURN(const std::shared_ptr<ScanOutcome> outcome,
                   scans_.Run(key, need, compute, is_own));
  if (!is_own) ++counters_.reports_shared;
  if (outcome->encoded.empty())
    return is_own && outcome.use_count() == 1 ? std::move(outcome->report) : outcome->report;
  if (!is_own) return DecodeReport(outcome->encoded, remake);
  if (std::ranges::none_of(outcome->report->tables, [](const Table& t) { return !!t.stream; }))
    return std::move(outcome->report);
  // The first rows of its streamed tables have just been made, and are all that most callers read.
  return DecodeReport(outcome->encoded,
                      [made = StreamsOf(*std::move(outcome->report))] { return made; });
}

absl::StatusOr<pb::Summary> StoredAnswers::ReadSummary(const TeamJobs& jobs,
                                                       const std::string& id) {
  const JobFiles::Pin pin = store_.files->PinJob(id);
  ASSIGN_OR_RETURN(const StoredJob job, jobs.FindById(id));
  RETURN_IF_ERROR(CheckMerged(job.record));
  return summaries_.Read(job.record);
}

absl::StatusOr<pb::SourceSummary> StoredAnswers::Summarize(const TeamJobs& jobs,
                                                           const Source& source,
                                                           const Flags& flags) {
  ASSIGN_OR_RETURN(Pinned pinned, Pin(jobs, {source}));
  const ResolvedSource& resolved = pinned.sources[0];
  pb::SourceSummary result;
  ASSIGN_OR_RETURN(const SourceOptions options, kSourceFlags.Read(flags));
  if (options.rank) {
    RETURN_IF_ERROR(RequireShards(source.kind, pinned.sources[0]));
    RETURN_IF_ERROR(ReserveForScan({Lane::kSmallScan, MemoryForScan(pinned.sources, true).bytes}));
    const absl::Cleanup release = [ticket = QueueTicket::Current()] {
      if (ticket == nullptr) return;
      ticket->EndScan();
      ticket->KeepThread();  // since this summary is kept nowhere
    };
    ComputingWorker worker([&](const Source&) { return Load(pinned, 0); });
    absl::StatusOr<pb::SourceSummary> made = worker.Summarize(source, flags);
    RETURN_IF_ERROR(CheckCancelled());
    RETURN_IF_ERROR(pinned.access->Outage());
    if (absl::IsDataLoss(made.status())) AnyIsDamaged(store_, *pinned.access);
    ASSIGN_OR_RETURN(result, std::move(made));
    for (const pb::SourceSummary::Job& job : result.jobs()) {
      if (MetDamage(store_, *pinned.access, job.summary())) break;
    }
  } else {
    result.mutable_warnings()->Add(resolved.warnings.begin(), resolved.warnings.end());
    std::vector<std::shared_ptr<void>> held;
    for (const ResolvedSource::Member& member : resolved.members) {
      pb::SourceSummary::Job& job = *result.add_jobs();
      job.set_name(member.name);
      job.set_weight(member.weight);
      job.set_arch(member.job.revision().settings().arch());
      job.set_windowed(member.job.revision().settings().windowed());
      ASSIGN_OR_RETURN(*job.mutable_summary(), summaries_.Read(member.job));
      if (resolved.members.size() == 1) break;
      RETURN_IF_ERROR(CheckCancelled());
      ASSIGN_OR_RETURN(held.emplace_back(), HoldMemory(static_cast<int64_t>(job.SpaceUsedLong())));
    }
  }
  // --rank may have left some members out.
  auto member = resolved.members.begin();
  for (pb::SourceSummary::Job& job : *result.mutable_jobs()) {
    while (member->name != job.name()) ++member;
    *job.mutable_labels() = member->job.settings().labels();
  }
  return result;
}

void StoredAnswers::StoreDefault(const TeamJobs& jobs, const std::string& name,
                                 const std::string& analysis) {
  // Whoever asks for one that the job cannot answer is told why then.
  const Query query = {.command = analysis, .sources = {{Source::Kind::kJob, name}}};
  Answer(jobs, query, /*verify_on_failure=*/false).IgnoreError();
}

}  // namespace purlin
