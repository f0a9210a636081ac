#include "worker/service/stored_answers.h"

#include <absl/cleanup/cleanup.h>

#include <array>
#include <set>
#include <utility>

#include "base/digest.h"
#include "base/parallel.h"
#include "base/strings.h"
#include "worker/analyses.h"
#include "worker/merge/summary.h"
#include "worker/service/report_cache.h"
#include "worker/service/revisions.h"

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

}  // namespace

StoredAnswers::StoredAnswers(const Store& store, std::string build, WorkerCounters& counters)
    : store_(store),
      build_(std::move(build)),
      counters_(counters),
      turns_(static_cast<ptrdiff_t>(ThreadCount()) + 2) {}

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
    ASSIGN_OR_RETURN(const Manifest manifest, store_.files->ReadManifest(member.job));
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
  turns_.acquire();
  const absl::Cleanup release = [this] { turns_.release(); };
  size_t next = 0;
  return ComputingWorker([&](const Source&) { return Load(pinned, next++); }).Analyze(query);
}

absl::StatusOr<Report> StoredAnswers::Analyze(const TeamJobs& jobs, const Query& query) {
  ASSIGN_OR_RETURN(const Pinned pinned, Pin(jobs, query.sources));
  // Such as a simulated shape, which belongs to no job.
  if (query.sources.empty()) return Compute(pinned, query);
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
  ++counters_.report_misses;
  ASSIGN_OR_RETURN(Report report, Compute(pinned, query));
  const absl::StatusOr<std::string> bytes = EncodeReport(report);
  // The answer is good whether or not it can be kept.
  if (bytes.ok() && !MetDamage(store_, *pinned.access, report))
    store_.results->Put(key, *bytes).IgnoreError();
  return report;
}

absl::StatusOr<pb::Summary> StoredAnswers::SummaryOf(const pb::JobRecord& job) {
  pb::Summary summary;
  const std::optional<std::string> kept = store_.results->Get(SummaryKey(job));
  if (kept && summary.ParseFromString(*kept)) return summary;

  absl::StatusOr<pb::Summary> filed = store_.files->ReadSummary(job);
  const auto access = std::make_shared<ShardAccess>();
  if (filed.ok() && filed->version() == kSummaryVersion) {
    summary = *std::move(filed);
  } else {
    turns_.acquire();
    const absl::Cleanup release = [this] { turns_.release(); };
    ASSIGN_OR_RETURN(const Manifest manifest, store_.files->ReadManifest(job));
    ASSIGN_OR_RETURN(summary, SummarizeStored(store_, job, manifest, access));
  }
  if (!MetDamage(store_, *access, summary)) {
    store_.results->Put(SummaryKey(job), summary.SerializeAsString()).IgnoreError();
  }
  return summary;
}

absl::StatusOr<pb::Summary> StoredAnswers::ReadSummary(const TeamJobs& jobs,
                                                       const std::string& id) {
  const JobFiles::Pin pin = store_.files->PinJob(id);
  ASSIGN_OR_RETURN(const StoredJob job, jobs.FindById(id));
  RETURN_IF_ERROR(CheckMerged(job.record));
  return SummaryOf(job.record);
}

absl::StatusOr<pb::SourceSummary> StoredAnswers::Summarize(const TeamJobs& jobs,
                                                           const Source& source,
                                                           const Flags& flags) {
  ASSIGN_OR_RETURN(const Pinned pinned, Pin(jobs, {source}));
  const ResolvedSource& resolved = pinned.sources[0];
  pb::SourceSummary result;
  if (flags.Has("rank")) {
    turns_.acquire();
    const absl::Cleanup release = [this] { turns_.release(); };
    ComputingWorker worker([&](const Source&) { return Load(pinned, 0); });
    ASSIGN_OR_RETURN(result, worker.Summarize(source, flags));
  } else {
    result.mutable_warnings()->Add(resolved.warnings.begin(), resolved.warnings.end());
    for (const ResolvedSource::Member& member : resolved.members) {
      pb::SourceSummary::Job& job = *result.add_jobs();
      job.set_name(member.name);
      job.set_weight(member.weight);
      job.set_arch(member.job.revision().settings().arch());
      job.set_windowed(member.job.revision().settings().windowed());
      ASSIGN_OR_RETURN(*job.mutable_summary(), SummaryOf(member.job));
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
  Analyze(jobs, {.command = analysis, .sources = {{Source::Kind::kJob, name}}}).IgnoreError();
}

}  // namespace purlin
