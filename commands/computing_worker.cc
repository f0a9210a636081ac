#include "commands/computing_worker.h"

#include "analysis/summary/diagnosed_summary.h"
#include "base/strings.h"
#include "commands/common_flags.h"
#include "commands/registry.h"
#include "shard/host_schema.h"
#include "shard/keep_member.h"
#include "shard/keep_rank.h"
#include "shard/shard.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// An analysis that fails gives no warnings, so the one that says why there are no kernels is added
// to its error.
absl::Status ExplainMissingKernels(const absl::Status& status, const RankShards& rank) {
  if (!absl::IsFailedPrecondition(status)) return status;
  for (const ShardRef& ref : rank.shards) {
    const auto bytes = ref.open();
    if (!bytes.ok()) continue;
    const auto shard = Shard::Open(*bytes);
    if (shard.ok() && FindProperty((*shard)->info().properties(), schema::kHostOnlyProperty)) {
      std::string advice(skips::kNoKernels.one);
      for (const pb::Skip& skip : (*shard)->info().skips()) {
        if (skip.kind() == skips::kLostKernels.name) advice = DescribeSkip(skip);
      }
      if (Contains(MessageOf(status), advice)) return status;
      return FailedPrecondition("%s (%s: %s)", MessageOf(status), ref.path, advice);
    }
  }
  return status;
}

}  // namespace

absl::StatusOr<Report> RunAnalysis(std::string_view name, Workload workload, const Flags& flags) {
  const Command* command = FindReportCommand(name);
  if (command == nullptr || !command->analyze) {
    return InvalidArgument("there is no analysis called '%s'", name);
  }
  ASSIGN_OR_RETURN(const PagingOptions page, kPagingFlags.Read(flags));
  RETURN_IF_ERROR(SelectRank(flags, workload));
  const bool has_rank = !workload.jobs.empty() && !workload.jobs.front().ranks.empty();
  const RankShards first_rank = has_rank ? workload.jobs.front().ranks.front() : RankShards();
  absl::StatusOr<Report> analysed = command->analyze(std::move(workload), flags);
  if (!analysed.ok()) return ExplainMissingKernels(analysed.status(), first_rank);
  Report report = *std::move(analysed);
  if (page.given()) {
    RETURN_IF_ERROR(KeepPage(report, page.offset.value_or(0), page.limit.value_or(kAllRows)));
  }
  return report;
}

absl::Status SelectRank(const Flags& flags, Workload& workload) {
  ASSIGN_OR_RETURN(const SourceOptions source, kSourceFlags.Read(flags));
  if (workload.jobs.empty()) return absl::OkStatus();
  if (!source.member.empty()) RETURN_IF_ERROR(KeepMember(source.member, workload));
  return source.rank ? KeepRank(*source.rank, workload) : absl::OkStatus();
}

absl::StatusOr<Report> ComputingWorker::Analyze(const Query& query) {
  const Command* command = FindReportCommand(query.command);
  const bool shows_stored_name = command != nullptr && command->shows_stored_name;
  Workload all;
  for (const Source& source : query.sources) {
    ASSIGN_OR_RETURN(Workload part, load_(source));
    for (JobShards& job : part.jobs) {
      if (shows_stored_name && source.kind == Source::Kind::kJob) job.name = source.name;
      if (query.sources.size() > 1 && job.name.empty()) job.name = source.ToString();
      all.jobs.push_back(std::move(job));
    }
    all.warnings.insert(all.warnings.end(), part.warnings.begin(), part.warnings.end());
    all.progress = part.progress;
  }
  return RunAnalysis(query.command, std::move(all), query.flags);
}

absl::StatusOr<v1::SourceSummary> ComputingWorker::Summarize(const Source& source,
                                                             const Flags& flags) {
  ASSIGN_OR_RETURN(Workload workload, load_(source));
  RETURN_IF_ERROR(SelectRank(flags, workload));
  return SummarizeAndDiagnose(workload);
}

}  // namespace purlin
