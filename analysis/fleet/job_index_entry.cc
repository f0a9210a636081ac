#include "analysis/fleet/job_index_entry.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <optional>

#include "analysis/compare/kernel_counters.h"
#include "analysis/diagnose/diagnosis_message.h"
#include "analysis/ranks/imbalance.h"
#include "gpu/kernel_names.h"
#include "shard/rank_coverage.h"

namespace purlin {
namespace {

constexpr double kNanosecondsPerHour = 3.6e12;
// Bounds the index's memory; the value is judgement. The work of a kernel with more shapes is
// counted in launches of any shape.
constexpr int kMaxIndexedShapes = 16;

// Weighted by each rank's kernel time.
double MeanFraction(const pb::SourceSummary::Job& job) {
  double weighted = 0;
  double total = 0;
  for (const pb::RankRow& rank : job.summary().ranks()) {
    weighted += static_cast<double>(rank.kernel_ns()) * FractionOfGpu(rank.gpu(), job.arch());
    total += static_cast<double>(rank.kernel_ns());
  }
  return total > 0 ? weighted / total : 1;
}

void AddKernels(const ComparedRun& run, NamePool& names, JobIndexEntry& entry) {
  const pb::SourceSummary::Job& job = run.source->jobs(0);
  const KernelCounters counters(job);
  const double to_hours = MeanFraction(job) / kNanosecondsPerHour;
  double counted = 0;
  double best = 0;
  entry.kernels.reserve(job.summary().kernels_size());
  for (const pb::KernelSummary& kernel : job.summary().kernels()) {
    IndexedKernel& each = entry.kernels.emplace_back(IndexedKernel{names.Intern(kernel.name())});
    each.position = kernel.position();
    each.communicates = WorkOfKernel(kernel.name()) == KernelWork::kCommunication;
    each.is_copy_or_fill = IsCopyOrFill(kernel.name());
    each.absence = static_cast<float>(AbsenceOf(kernel, job.summary(), run.timed_ranks));
    each.hours = static_cast<double>(kernel.total_ns()) * to_hours;
    if (const auto timed = run.kernels.find(kernel.name()); timed != run.kernels.end()) {
      each.launches = static_cast<float>(timed->second.launches);
      each.per_launch_ns = static_cast<float>(timed->second.per_launch);
      each.samples = static_cast<float>(timed->second.samples);
    }
    const std::optional<KernelRoof> roof = counters.Roof(kernel);
    if (!roof || roof->impossible) continue;
    each.recoverable_hours = (roof->time - roof->best_time) * to_hours;
    counted += roof->time;
    best += roof->best_time;
    for (int level = 0; level < kMemoryLevels; ++level)
      entry.peak_shares[level] += roof->memory_times[level];
    entry.peak_shares[kMemoryLevels] += roof->vector_time;
    entry.peak_shares[kMemoryLevels + 1] += roof->matrix_time;
  }
  if (counted > 0) entry.roofline_share = best / counted;
  for (double& share : entry.peak_shares) share = counted > 0 ? share / counted : kNullDouble;
}

void AddRanks(const pb::Summary& summary, NamePool& names, JobIndexEntry& entry) {
  const std::vector<RankVerdict> ranks = JudgeRanks(summary);
  entry.straggler_loss = StragglerLoss(ranks);
  const int timed_ranks = std::max(1, TimedRanks(summary));
  std::map<std::string_view, IndexedHost> hosts;
  for (const RankVerdict& rank : ranks) {
    entry.elapsed_ns += TimesOf(*rank.row, false).elapsed() / timed_ranks;
    if (rank.row->host().empty() || rank.peers == 0) continue;
    const auto slowdown = static_cast<float>(rank.excess_percent[kSlowerHardware]);
    IndexedHost& host =
        hosts.try_emplace(rank.row->host(), IndexedHost{.slowdown_percent = slowdown})
            .first->second;
    host.slowdown_percent = std::max(host.slowdown_percent, slowdown);
    host.slow |= rank.stands_out[kSlowerHardware];
  }
  for (const auto& [name, host] : hosts)
    entry.hosts.push_back({names.Intern(name), host.slowdown_percent, host.slow});
  for (const pb::RankRow& rank : summary.ranks()) {
    if (!rank.host().empty() && hosts.try_emplace(rank.host()).second)
      entry.unjudged_hosts.push_back(names.Intern(rank.host()));
  }
  entry.missing_rank_list = RankCoverage::Of(summary).ListMissing();
}

// Without its synchronising call, a host would wait for a slow loader while the GPU is still busy.
// Nearly every training loop has such a call, so it would head the causes of any fleet. It keeps
// only the gain that long stretches of the host do not account for.
void ChargeWaitsToTheirCauses(IndexedLosses& losses) {
  constexpr double kMinSyncShare = 0.01;  // a diagnosis reports no less, either
  double& sync = losses.by_cause[static_cast<size_t>(StepCause::kSync)];
  for (const StepCause cause : {StepCause::kInput, StepCause::kHost, StepCause::kAllocator})
    sync -= losses.by_cause[static_cast<size_t>(cause)];
  if (sync < kMinSyncShare) sync = 0;
}

std::optional<IndexedLosses> LossesOf(const pb::Summary& summary, NamePool& names) {
  const std::optional<Diagnosis> found = DiagnosisIn(summary);
  if (!found || found->step_ns <= 0 || found->gaps.no_kernels ||
      !(std::abs(found->replay_error_percent) <= Diagnosis::kMaxReplayErrorPercent)) {
    return std::nullopt;
  }
  IndexedLosses losses = {
      .joint = found->joint_gain_ns / found->step_ns,
      .has_steps = !found->gaps.no_steps,
      .lacks_ranks = found->gaps.missing_ranks > 0 || found->gaps.untied_communication};
  for (size_t i = 0; i < kStepCauses; ++i)
    losses.by_cause[i] = found->cause_gain_ns[i] / found->step_ns;
  ChargeWaitsToTheirCauses(losses);
  double gains = 0;
  for (const StepFinding& finding : found->findings) {
    if (finding.cause != StepCause::kKernel || finding.subjects.empty()) continue;
    losses.by_kernel.emplace_back(names.Intern(finding.subjects[0].name), finding.gain_ns);
    gains += finding.gain_ns;
  }
  for (auto& [name, share] : losses.by_kernel)
    share *= losses.by_cause[static_cast<size_t>(StepCause::kKernel)] / gains;
  return losses;
}

}  // namespace

const std::string* NamePool::Intern(std::string_view name) {
  const std::lock_guard lock(mutex_);
  auto found = names_.find(name);
  if (found == names_.end()) found = names_.emplace(name).first;
  ++found->uses;
  return &*found;
}

const std::string* NamePool::Share(const std::string* name) {
  const std::lock_guard lock(mutex_);
  ++static_cast<const Name*>(name)->uses;
  return name;
}

void NamePool::Release(const std::string* name) {
  const std::lock_guard lock(mutex_);
  if (--static_cast<const Name*>(name)->uses == 0) names_.erase(names_.find(*name));
}

size_t NamePool::size() const {
  const std::lock_guard lock(mutex_);
  return names_.size();
}

JobIndexEntry IndexEntryOf(pb::Summary summary, const pb::JobSettings& settings, NamePool& names) {
  const auto source = std::make_shared<pb::SourceSummary>();
  pb::SourceSummary::Job& job = *source->add_jobs();
  job.set_weight(1);
  job.set_arch(settings.arch());
  job.set_windowed(settings.windowed());
  job.mutable_summary()->Swap(&summary);
  const ComparedRun run = RunOf("", source, HasSteps(*source));
  JobIndexEntry entry = {.conditions = run.conditions,
                         .missing_ranks = run.conditions.world_size - run.ranks,
                         .untimed_ranks = run.ranks - run.timed_ranks,
                         .lost_records = run.lost_too_many(),
                         .by_steps = run.by_steps,
                         .times = run.times,
                         .observed_hours = ObservedGpuHours(job),
                         .edges = EdgesOf(job)};
  if (!run.by_steps) entry.shapes = ShapeLoadsOf(job.summary(), 2, kMaxIndexedShapes);
  AddKernels(run, names, entry);
  AddRanks(job.summary(), names, entry);
  if (run.conditions.host_only) entry.elapsed_ns = RunOf("", source, false).times.elapsed();
  // The gap that a lost kernel leaves would count as lost time.
  if (!entry.lost_records) entry.losses = LossesOf(job.summary(), names);
  return entry;
}

}  // namespace purlin
