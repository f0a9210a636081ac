#include "gateway/compare/run.h"

#include <set>

#include "base/strings.h"
#include "gpu/specs.h"

namespace purlin {
namespace {

RunTimes TimesOf(const pb::Timeline& timeline, double units, bool under_counters) {
  const auto per_unit = [&](int64_t nanoseconds) {
    return static_cast<double>(nanoseconds) / units;
  };
  const int64_t exposed = timeline.exposed_communication_ns() + timeline.exposed_copy_ns();
  return {per_unit(timeline.busy_ns() - exposed), per_unit(timeline.exposed_communication_ns()),
          per_unit(timeline.exposed_copy_ns()),
          under_counters ? 0 : per_unit(timeline.elapsed_ns() - timeline.busy_ns())};
}

bool UnderCounters(const pb::RankRow& rank) { return rank.timing() == pb::RankRow::UNDER_COUNTERS; }

// Shapes with fewer than `fewest` launches belong to set-up, and count only if there are no others.
double RobustTimePerLaunch(const pb::KernelSummary& kernel, int64_t fewest) {
  double total = 0;
  double count = 0;
  for (const pb::ShapeSummary& shape : kernel.shapes()) {
    if (shape.count() < fewest) continue;
    total += shape.capped_total_ns();
    count += static_cast<double>(shape.count());
  }
  return count > 0 ? total / count : fewest > 0 ? RobustTimePerLaunch(kernel, 0) : 0;
}

void AddJob(const pb::SourceSummary::Job& job, ComparedRun& run) {
  const pb::Summary& summary = job.summary();
  const int64_t ranks = std::max(1, TimedRanks(summary));
  const int64_t units = run.by_steps ? std::max<int64_t>(1, summary.steady_steps().count()) : ranks;
  const double scale = job.weight() / static_cast<double>(units);
  run.times.Add(TimesOf(run.by_steps ? summary.steady_steps().timeline() : summary.timeline(), 1,
                        std::ranges::any_of(summary.ranks(), UnderCounters)),
                scale);
  for (const pb::KernelSummary& kernel : summary.kernels()) {
    const int64_t count = run.by_steps ? kernel.step_launches() : kernel.count();
    if (count == 0) continue;
    const double launches = scale * static_cast<double>(count);
    const double total =
        scale * static_cast<double>(run.by_steps ? kernel.step_total_ns() : kernel.total_ns());
    const int64_t every_other_step = units * kernel.ranks() / ranks / 2;
    RunKernel& entry = run.kernels[kernel.name()];
    if (total >= entry.total) {
      entry.summary = &kernel;
      entry.job = &job;
    }
    entry.launches += launches;
    entry.per_launch +=
        (RobustTimePerLaunch(kernel, run.by_steps ? every_other_step : 0) - entry.per_launch) *
        launches / entry.launches;
    entry.total += total;
    entry.samples += kernel.count();
  }
}

const GpuModel* ModelOf(const pb::Gpu& gpu, const std::string& arch) {
  const GpuModel* named = arch.empty() ? nullptr : FindGpuModel(arch).value_or(nullptr);
  return named != nullptr ? named : GpuModelInProductName(gpu.product());
}

}  // namespace

void RunTimes::Add(const RunTimes& other, double weight) {
  compute += weight * other.compute;
  exposed_communication += weight * other.exposed_communication;
  exposed_copy += weight * other.exposed_copy;
  idle += weight * other.idle;
}

int TimedRanks(const pb::Summary& summary) {
  return summary.ranks_size() - static_cast<int>(std::ranges::count(
                                    summary.ranks(), pb::RankRow::NONE, &pb::RankRow::timing));
}

bool HasSteps(const pb::SourceSummary& source) {
  return std::ranges::all_of(
      source.jobs(), [](const auto& job) { return job.summary().steady_steps().count() > 0; });
}

RunTimes TimesOf(const pb::RankRow& rank, bool by_steps) {
  if (!by_steps) return TimesOf(rank.timeline(), 1, UnderCounters(rank));
  const pb::StepTotals& steps = rank.steady_steps();
  return TimesOf(steps.timeline(), static_cast<double>(std::max<int64_t>(1, steps.count())),
                 UnderCounters(rank));
}

ComparedRun RunOf(std::string name, std::shared_ptr<const pb::SourceSummary> source,
                  bool by_steps) {
  ComparedRun run = {.name = std::move(name), .source = std::move(source), .by_steps = by_steps};
  std::set<std::string> gpus;
  for (const pb::SourceSummary::Job& job : run.source->jobs()) {
    const auto& ranks = job.summary().ranks();
    run.ranks += ranks.size();
    run.timed_ranks += TimedRanks(job.summary());
    run.conditions.world_size +=
        job.one_rank_chosen() || ranks.empty()
            ? ranks.size()
            : std::max(job.summary().expected_ranks(), ranks.rbegin()->rank() + 1);
    for (const pb::RankRow& rank : ranks) {
      gpus.insert(NameOfGpu(rank.gpu(), job.arch()));
      run.conditions.under_counters |= UnderCounters(rank);
      run.conditions.timed |= rank.timing() != pb::RankRow::NONE;
    }
    AddJob(job, run);
  }
  gpus.erase("");
  run.conditions.gpu = Join(std::vector<std::string>(gpus.begin(), gpus.end()), " and ");
  return run;
}

double FractionOfGpu(const pb::Gpu& gpu, const std::string& arch) {
  const GpuModel* model = ModelOf(gpu, arch);
  if (model == nullptr || gpu.compute_units() <= 0) return 1;
  return std::min(1.0, static_cast<double>(gpu.compute_units()) / model->compute_units);
}

std::string NameOfGpu(const pb::Gpu& gpu, const std::string& arch) {
  const GpuModel* model = ModelOf(gpu, arch);
  if (model == nullptr)
    return !gpu.product().empty() ? gpu.product() : !arch.empty() ? arch : gpu.gfx();
  return FractionOfGpu(gpu, arch) < 1 ? StrCat(model->name, " (", gpu.compute_units(), " CUs)")
                                      : model->name;
}

}  // namespace purlin
