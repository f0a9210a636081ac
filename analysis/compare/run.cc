#include "analysis/compare/run.h"

#include <algorithm>
#include <limits>
#include <set>

#include "analysis/compare/work_rate.h"
#include "analysis/diagnose/diagnosis_message.h"
#include "base/strings.h"
#include "gpu/kernel_classes.h"
#include "gpu/kernel_transfers.h"
#include "gpu/specs.h"
#include "shard/rank_coverage.h"
#include "shard/skip_kinds.h"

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

// Shapes with fewer than `min_launches` launches belong to set-up, and count only if there are no
// others.
double RobustTimePerLaunch(const pb::KernelSummary& kernel, int64_t min_launches) {
  double total = 0;
  double count = 0;
  for (const pb::ShapeSummary& shape : kernel.shapes()) {
    if (shape.count() < min_launches) continue;
    total += shape.capped_total_ns();
    count += static_cast<double>(shape.count());
  }
  return count > 0 ? total / count : min_launches > 0 ? RobustTimePerLaunch(kernel, 0) : 0;
}

// The diagnosis of a job that has marked steps, and no times but the host's.
std::optional<Diagnosis> HostStepsOf(const pb::Summary& summary) {
  if (!summary.kernels().empty()) return std::nullopt;
  std::optional<Diagnosis> found = DiagnosisIn(summary);
  return found && !found->gaps.no_steps ? found : std::nullopt;
}

// `work` is null unless the run is taken by its rate.
void AddJob(const pb::SourceSummary::Job& job, const WorkRatio* work, ComparedRun& run) {
  const pb::Summary& summary = job.summary();
  const int ranks = std::max(1, TimedRanks(summary));
  const int64_t units = run.by_steps ? std::max<int64_t>(1, summary.steady_steps().count()) : ranks;
  const double scale =
      job.weight() / static_cast<double>(units) / (work != nullptr ? work->ratio : 1);
  run.job_weights.push_back(job.weight() / (work != nullptr ? work->ratio : 1));
  if (const std::optional<Diagnosis> host = HostStepsOf(summary)) {
    run.conditions.host_only = run.conditions.timed = true;
    const auto steps = static_cast<double>(run.by_steps ? 1 : host->steps);
    run.times.idle += job.weight() * steps * host->step_ns;
    return;
  }
  run.times.Add(TimesOf(run.by_steps ? summary.steady_steps().timeline() : summary.timeline(), 1,
                        std::ranges::any_of(summary.ranks(), UnderCounters)),
                scale);
  for (int i = 0; i < summary.kernels_size(); ++i) {
    const pb::KernelSummary& kernel = summary.kernels(i);
    const int64_t count = run.by_steps ? kernel.step_launches() : kernel.count();
    if (count == 0) continue;
    const double mix = work != nullptr ? work->kernels[i].mix : 1;
    const double launches = scale * mix * static_cast<double>(count);
    const double total =
        scale * static_cast<double>(run.by_steps ? kernel.step_total_ns() : kernel.total_ns());
    const int64_t every_other_step = units * kernel.ranks() / ranks / 2;
    RunKernel& entry = run.kernels[kernel.name()];
    if (total >= entry.total) {
      entry.summary = &kernel;
      entry.job = &job;
      if (work != nullptr) {
        entry.absence = AbsenceOf(kernel, summary, ranks);
        entry.count_error = work->kernels[i].count_error;
      }
    }
    entry.launches += launches;
    entry.per_launch += (RobustTimePerLaunch(kernel, run.by_steps ? every_other_step : 0) / mix -
                         entry.per_launch) *
                        launches / entry.launches;
    entry.total += total;
    entry.samples += kernel.count();
  }
}

std::optional<WorkRatio> MeasureJob(const pb::SourceSummary::Job& job,
                                    const pb::SourceSummary::Job& reference) {
  const auto recording = [](const pb::SourceSummary::Job& each, std::span<const ShapeLoad> shapes) {
    const pb::Summary& summary = each.summary();
    const int ranks = std::max(1, TimedRanks(summary));
    RecordedWork made = {.edges = EdgesOf(each), .shapes = shapes};
    for (const pb::KernelSummary& kernel : summary.kernels()) {
      made.kernels.push_back({kernel.name(), static_cast<double>(kernel.count()) / ranks,
                              RobustTimePerLaunch(kernel, 0), AbsenceOf(kernel, summary, ranks),
                              IsCopyOrFill(kernel.name())});
    }
    return made;
  };
  constexpr int kAll = std::numeric_limits<int>::max();
  const std::vector<ShapeLoad> shapes = ShapeLoadsOf(job.summary(), 1, kAll);
  const std::vector<ShapeLoad> reference_shapes = ShapeLoadsOf(reference.summary(), 1, kAll);
  return MeasureWork(recording(job, shapes), recording(reference, reference_shapes));
}

// The members of two bundles pair by name, or else by position.
const pb::SourceSummary::Job* CounterpartOf(const pb::SourceSummary& source, int member,
                                            const pb::SourceSummary& other) {
  const auto named =
      std::ranges::find(other.jobs(), source.jobs(member).name(), &pb::SourceSummary::Job::name);
  if (named != other.jobs().end()) return &*named;
  return source.jobs_size() == other.jobs_size() ? &other.jobs(member) : nullptr;
}

void CountLostLaunches(ComparedRun& run) {
  int64_t launches = 0;
  for (const pb::SourceSummary::Job& job : run.source->jobs()) {
    for (const pb::RankRow& rank : job.summary().ranks()) launches += rank.launches();
    for (const pb::Skip& skip : job.summary().skips())
      run.lost_launches += skip.kind() == skips::kLostKernels.name ? skip.count() : 0;
  }
  run.lost_share = static_cast<double>(run.lost_launches) /
                   static_cast<double>(std::max<int64_t>(1, launches + run.lost_launches));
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
  return std::ranges::all_of(source.jobs(), [](const auto& job) {
    return job.summary().steady_steps().count() > 0 || HostStepsOf(job.summary());
  });
}

RunTimes TimesOf(const pb::RankRow& rank, bool by_steps) {
  if (!by_steps) return TimesOf(rank.timeline(), 1, UnderCounters(rank));
  const pb::StepTotals& steps = rank.steady_steps();
  return TimesOf(steps.timeline(), static_cast<double>(std::max<int64_t>(1, steps.count())),
                 UnderCounters(rank));
}

ComparedRun RunOf(std::string name, std::shared_ptr<const pb::SourceSummary> source, bool by_steps,
                  bool from_label) {
  ComparedRun run = {.name = std::move(name),
                     .source = std::move(source),
                     .by_steps = by_steps,
                     .from_label = from_label};
  run.marks_steps = HasSteps(*run.source);
  std::set<std::string> gpus;
  for (const pb::SourceSummary::Job& job : run.source->jobs()) {
    const auto& ranks = job.summary().ranks();
    run.ranks += ranks.size();
    run.timed_ranks += TimedRanks(job.summary());
    run.conditions.world_size += RankCoverage::Of(job).world_size;
    run.windowed |= job.windowed();
    for (const pb::RankRow& rank : ranks) {
      gpus.insert(NameOfGpu(rank.gpu(), job.arch()));
      run.conditions.under_counters |= UnderCounters(rank);
      run.conditions.timed |= rank.timing() != pb::RankRow::NONE;
    }
    AddJob(job, nullptr, run);
  }
  CountLostLaunches(run);
  gpus.erase("");
  run.conditions.gpu = Join(std::vector<std::string>(gpus.begin(), gpus.end()), " and ");
  return run;
}

std::optional<ComparedRun> ScaledToWork(const ComparedRun& run, const ComparedRun& reference) {
  ComparedRun scaled = run;
  scaled.times = {};
  scaled.kernels.clear();
  scaled.job_weights.clear();
  ComparedRun::Rate rate = {.reference = reference.name, .length = run.times.elapsed()};
  for (int i = 0; i < run.source->jobs_size(); ++i) {
    const pb::SourceSummary::Job& job = run.source->jobs(i);
    const pb::SourceSummary::Job* other = CounterpartOf(*run.source, i, *reference.source);
    const std::optional<WorkRatio> work = other != nullptr ? MeasureJob(job, *other) : std::nullopt;
    if (!work) return std::nullopt;
    const double before = scaled.times.elapsed();
    AddJob(job, &*work, scaled);
    rate.edge_error += work->edge_error * (scaled.times.elapsed() - before);
    rate.ambiguous |= work->ambiguous;
  }
  const double elapsed = std::max(1.0, scaled.times.elapsed());
  rate.edge_error /= elapsed;
  rate.work_ratio = rate.length / elapsed;
  scaled.rate = std::move(rate);
  return scaled;
}

bool IsCopyOrFill(std::string_view kernel) {
  const std::string_view transfer = TransferOfKernel(kernel);
  return transfer == kCopyClass || transfer == kFillClass;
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
