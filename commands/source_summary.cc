#include "commands/source_summary.h"

#include <algorithm>

#include "analysis/compare/run.h"
#include "analysis/wording.h"
#include "base/queue_ticket.h"
#include "base/strings.h"
#include "commands/common_flags.h"
#include "shard/keep_member.h"
#include "shard/rank_coverage.h"
#include "shard/skips.h"

namespace purlin {
namespace {

// A server gives the stored summaries of all of a bundle's jobs, unless a rank is chosen.
absl::Status KeepSummaryOfMember(const std::string& name, pb::SourceSummary& summary) {
  std::vector<std::string> names;
  names.reserve(summary.jobs_size());
  for (const pb::SourceSummary::Job& job : summary.jobs()) names.push_back(job.name());
  ASSIGN_OR_RETURN(const size_t position, FindMember(name, names));
  auto& jobs = *summary.mutable_jobs();
  jobs.SwapElements(0, static_cast<int>(position));
  jobs.DeleteSubrange(1, jobs.size() - 1);
  jobs[0].set_weight(1);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const pb::SourceSummary>> HoldSummary(pb::SourceSummary summary) {
  // What a command makes of a summary takes about as much again.
  constexpr int64_t kMemoryPerSummaryByte = 2;
  RETURN_IF_ERROR(CheckCancelled());
  ASSIGN_OR_RETURN(
      std::shared_ptr<void> held,
      HoldMemory(kMemoryPerSummaryByte * static_cast<int64_t>(summary.SpaceUsedLong())));
  const auto both = std::make_shared<std::pair<pb::SourceSummary, std::shared_ptr<void>>>(
      std::move(summary), std::move(held));
  return std::shared_ptr<const pb::SourceSummary>(both, &both->first);
}

absl::StatusOr<std::shared_ptr<const pb::SourceSummary>> SummaryOf(const Query& query,
                                                                   size_t source,
                                                                   const QueryContext& context,
                                                                   bool windowed) {
  const Query one = query.ForSource(source);
  ASSIGN_OR_RETURN(const SourceOptions options, kSourceFlags.Read(one.flags));
  ASSIGN_OR_RETURN(pb::SourceSummary summary, context.worker.Summarize(one.sources[0], one.flags));
  if (!options.member.empty()) RETURN_IF_ERROR(KeepSummaryOfMember(options.member, summary));
  for (pb::SourceSummary::Job& job : *summary.mutable_jobs()) {
    if (!options.arch.empty()) job.set_arch(options.arch);
    if (windowed) job.set_windowed(true);
  }
  return HoldSummary(std::move(summary));
}

void AddSummaryWarnings(const pb::SourceSummary& source, const std::string& prefix,
                        std::vector<std::string>& warnings) {
  constexpr int kMaxSkips = 10;  // for each job, so that warnings do not bury the answer
  for (const std::string& warning : source.warnings()) warnings.push_back(prefix + warning);
  for (const pb::SourceSummary::Job& job : source.jobs()) {
    const std::string place = prefix + JobPrefix(job.name());
    const pb::Summary& summary = job.summary();
    for (int i = 0; i < std::min(summary.skips_size(), kMaxSkips); ++i)
      warnings.push_back(place + DescribeSkip(summary.skips(i)));
    if (summary.skips_size() > kMaxSkips)
      warnings.push_back(StrCat(place, summary.skips_size() - kMaxSkips,
                                " more problems; `purlin analyze` lists them"));
    if (const auto missing = RankCoverage::Of(job).Warning()) warnings.push_back(place + *missing);
    std::vector<int64_t> untimed;
    for (const pb::RankRow& rank : summary.ranks()) {
      if (rank.timing() == pb::RankRow::NONE && rank.launches() > 0) untimed.push_back(rank.rank());
    }
    if (!untimed.empty() && TimedRanks(summary) > 0) {
      warnings.push_back(StrCat(place, "no timing for ", RankOrRanks(untimed)));
    }
  }
}

}  // namespace purlin
