#include "worker/stored_answers.h"

#include <absl/cleanup/cleanup.h>

#include <array>
#include <set>
#include <utility>

#include "analysis/summary/summary.h"
#include "base/digest.h"
#include "base/parallel.h"
#include "base/retry.h"
#include "base/strings.h"
#include "commands/common_flags.h"
#include "commands/computing_worker.h"
#include "commands/registry.h"
#include "worker/dropped_shards.h"
#include "worker/report_cache.h"
#include "worker/revisions.h"

namespace purlin {
namespace {

// With its length, so that no two lists of fields give the same text.
void AppendField(std::string_view field, std::string& text) {
  StrAppend(&text, field.size(), ":", field);
}

absl::StatusOr<bool> IsCurrent(const TeamJobs& jobs, const pb::JobRecord& job) {
  const absl::StatusOr<StoredJob> now = jobs.FindById(job.id());
  if (absl::IsNotFound(now.status())) return false;
  RETURN_IF_ERROR(now.status());
  return now->record.revision().stem() == job.revision().stem();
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

}  // namespace

StoredAnswers::StoredAnswers(const Store& store, std::string build, WorkerCounters& counters)
    : store_(store),
      build_(std::move(build)),
      counters_(counters),
      scan_slots_(static_cast<ptrdiff_t>(ThreadCount()) + 2) {}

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
  for (const ResolvedSource::Member& member : pinned.sources[source].members) {
    ASSIGN_OR_RETURN(const Manifest manifest, ReadCheckedManifest(store_, member.job));
    JobShards& job =
        workload.jobs.emplace_back(ShardsOf(store_, member.job, manifest, pinned.access));
    job.name = member.name;
    job.weight = member.weight;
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
  scan_slots_.acquire();
  const absl::Cleanup release = [this] { scan_slots_.release(); };
  size_t next = 0;
  absl::StatusOr<Report> report =
      ComputingWorker([&](const Source&) { return Load(pinned, next++); }).Analyze(query);
  RETURN_IF_ERROR(pinned.access->Outage());
  if (absl::IsDataLoss(report.status())) AnyIsDamaged(store_, *pinned.access);
  RETURN_IF_ERROR(report.status());
  // These read further columns, later on.
  const auto watch = [&](auto& stream) {
    if (!stream) return;
    stream = [this, access = pinned.access, inner = std::move(stream)](const auto& sink) {
      absl::Status status = inner(sink);
      if (absl::IsDataLoss(status)) AnyIsDamaged(store_, *access);
      return status;
    };
  };
  for (Table& table : report->tables) watch(table.stream);
  for (Attachment& attachment : report->attachments) watch(attachment.stream);
  return report;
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
  // Such as a simulated shape, which belongs to no job.
  if (query.sources.empty()) return Compute(pinned, query);
  const Command* command = FindReportCommand(query.command);
  if (command != nullptr && !command->is_cached) {
    ASSIGN_OR_RETURN(Report report, Compute(pinned, query));
    MetDamage(store_, *pinned.access, report);
    return report;
  }
  const std::string key = KeyOf(pinned, query);
  if (const std::optional<std::string> bytes = store_.results->Get(key)) {
    const auto remake = [this, pinned, query]() -> absl::StatusOr<Report> {
      absl::StatusOr<Report> report = Compute(pinned, query);
      // Its rows would not be those that the kept part of the report describes.
      if (report.ok() && MetDamage(store_, *pinned.access, *report))
        return DataLoss("a stored shard can no longer be read");
      return report;
    };
    if (absl::StatusOr<Report> report = DecodeReport(*bytes, remake); report.ok()) {
      ++counters_.report_hits;
      return report;
    }
  }
  if (std::optional<Report> report = FromSummary(pinned, query)) {
    ++counters_.report_hits;
    return *std::move(report);
  }
  ++counters_.report_misses;
  absl::StatusOr<Report> report = Compute(pinned, query);
  if (!report.ok()) {
    // What the analysis found lacking may have been in a shard that was left out.
    if (verify_on_failure && pinned.access->opened && !MayPass(report.status()) &&
        !absl::IsDataLoss(report.status())) {
      AnyIsDamaged(store_, *pinned.access);
    }
    return report;
  }
  const bool incomplete = MetDamage(store_, *pinned.access, *report);
  // The answer is good whether or not it can be kept.
  if (const absl::StatusOr<std::string> bytes = EncodeReport(*report); bytes.ok() && !incomplete)
    store_.results->Put(key, *bytes);
  return report;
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
    scan_slots_.acquire();
    const absl::Cleanup release = [this] { scan_slots_.release(); };
    ComputingWorker worker([&](const Source&) { return Load(pinned, 0); });
    absl::StatusOr<pb::SourceSummary> made = worker.Summarize(source, flags);
    RETURN_IF_ERROR(pinned.access->Outage());
    if (absl::IsDataLoss(made.status())) AnyIsDamaged(store_, *pinned.access);
    ASSIGN_OR_RETURN(result, std::move(made));
    for (const pb::SourceSummary::Job& job : result.jobs()) {
      if (MetDamage(store_, *pinned.access, job.summary())) break;
    }
  } else {
    result.mutable_warnings()->Add(resolved.warnings.begin(), resolved.warnings.end());
    for (const ResolvedSource::Member& member : resolved.members) {
      pb::SourceSummary::Job& job = *result.add_jobs();
      job.set_name(member.name);
      job.set_weight(member.weight);
      job.set_arch(member.job.revision().settings().arch());
      job.set_windowed(member.job.revision().settings().windowed());
      ASSIGN_OR_RETURN(*job.mutable_summary(), summaries_.Read(member.job));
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
