// Synthetic runs of a small solver, summarised as the product does it, for tests of comparisons.
//
//   RunMaker make;
//   const ComparedRun slow = make.Job(Changed(Solver(), kFlux, 1.25));
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "analysis/compare/compare.h"
#include "analysis/summary/summary.h"
#include "base/strings.h"
#include "tests/support/shard_builder.h"

namespace purlin::compared_runs {

struct Kernel {
  std::string name;
  double ns = 0;
  int launches = 1;  // in a round
  int64_t grid = 65536;
  double gap_ns = 2000;  // before each launch
  std::map<std::string, double> counters;
};
// One round, which a run repeats.
using Program = std::vector<Kernel>;

enum TimedKernel { kFlux, kSmooth, kRestrict, kProlong, kNorm, kPack };
inline Program Solver() {
  return {{"flux", 400e3},   {"smooth", 150e3, 2}, {"restrict", 60e3},
          {"prolong", 50e3}, {"norm", 20e3},       {"pack", 8e3, 3}};
}
inline constexpr double kSolverKernelNs = 854e3;
inline constexpr double kSolverRoundNs = kSolverKernelNs + 9 * 2000;

inline Program Changed(Program program, size_t kernel, double factor, int launches = 0) {
  program[kernel].ns *= factor;
  if (launches > 0) program[kernel].launches = launches;
  return program;
}

inline Program Scaled(Program program, double factor) {
  for (Kernel& kernel : program) kernel.ns *= factor;
  return program;
}

// With this pause at the start of each round.
inline Program Paused(Program program, double gap_ns) {
  program[0].gap_ns = gap_ns;
  return program;
}

inline Program Joined(const Program& repeated, int times, const Program& rest) {
  Program all;
  for (int i = 0; i < times; ++i) all.insert(all.end(), repeated.begin(), repeated.end());
  all.insert(all.end(), rest.begin(), rest.end());
  return all;
}

struct JobShape {
  int ranks = 4;
  int rounds = 12;
  double drift = 0.004;            // of each kernel, from run to run
  std::map<int, Program> special;  // for some ranks
};

struct WindowShape {
  double ms = 20;
  std::optional<double> phase;  // how far into a round it opens; random if not given
  bool clip = false;            // a kernel across an edge is cut short, and not left out
  bool marked = true;
};

// Each run gets its own noise, and the next of the names run0, run1 and so on.
class RunMaker {
 public:
  // Two ranks share each host.
  ComparedRun Job(const Program& program, const JobShape& shape = {}) {
    const auto drift_seed = random_();
    std::vector<RankShards> ranks;
    for (int rank = 0; rank < shape.ranks; ++rank) {
      Program own = shape.special.contains(rank) ? shape.special.at(rank) : program;
      std::mt19937 drift(drift_seed);
      for (Kernel& kernel : own) kernel.ns *= Noise(drift, shape.drift);
      ranks.push_back(RankOf(rank, {TraceShard(Launches(own, shape.rounds, 0.01))}));
      ranks.back().host = StrCat("node", rank / 2);
    }
    return Summarized(std::move(ranks), false);
  }

  ComparedRun Window(const Program& program, const WindowShape& shape = {}) {
    double round_ns = 0;
    for (const Kernel& kernel : program) round_ns += kernel.launches * (kernel.gap_ns + kernel.ns);
    const double phase = shape.phase.value_or(std::uniform_real_distribution<>()(random_));
    const auto opens = static_cast<int64_t>(phase * round_ns);
    const auto closes = opens + static_cast<int64_t>(shape.ms * 1e6);
    std::vector<TestLaunch> seen;
    for (TestLaunch launch :
         Launches(program, static_cast<int>(shape.ms * 1e6 / round_ns) + 3, 0.005)) {
      const int64_t whole = launch.duration;
      const int64_t end = std::min(launch.start + whole, closes);
      launch.start = std::max(launch.start, opens);
      launch.duration = end - launch.start;
      if (launch.duration == whole || (shape.clip && launch.duration > 0)) seen.push_back(launch);
    }
    return Summarized({RankOf(0, {TraceShard(seen)})}, shape.marked);
  }

  // A run of the solver for each factor on its kernels' times.
  std::vector<ComparedRun> Jobs(const std::vector<double>& factors, const JobShape& shape = {}) {
    std::vector<ComparedRun> runs;
    runs.reserve(factors.size());
    for (const double factor : factors) runs.push_back(Job(Scaled(Solver(), factor), shape));
    return runs;
  }

  std::vector<ComparedRun> Windows(int count, const Program& program,
                                   const WindowShape& shape = {}) {
    std::vector<ComparedRun> runs(count);
    for (ComparedRun& run : runs) run = Window(program, shape);
    return runs;
  }

 private:
  static double Noise(std::mt19937& random, double deviation) {
    return deviation == 0 ? 1 : std::lognormal_distribution<>(0, deviation)(random);
  }

  std::vector<TestLaunch> Launches(const Program& program, int rounds, double jitter) {
    std::vector<TestLaunch> launches;
    int64_t now = 0;
    for (const Kernel& kernel : Joined(program, rounds, {})) {
      for (int i = 0; i < kernel.launches; ++i) {
        const int64_t start = now + static_cast<int64_t>(kernel.gap_ns);
        now = start + static_cast<int64_t>(kernel.ns * Noise(random_, jitter));
        launches.push_back({kernel.name, start, now - start, kernel.counters, kernel.grid});
      }
    }
    return launches;
  }

  ComparedRun Summarized(std::vector<RankShards> ranks, bool windowed) {
    auto source = std::make_shared<pb::SourceSummary>(
        SummarizeWorkload(WorkloadOf(std::move(ranks))).value());
    source->mutable_jobs(0)->set_windowed(windowed);
    return RunOf(StrCat("run", made_++), source, /*by_steps=*/false);
  }

  std::mt19937 random_ = std::mt19937(1);
  int made_ = 0;
};

// The run with what the launches above cannot say, such as its GPU or its labels.
inline ComparedRun Edited(const ComparedRun& run,
                          const std::function<void(pb::SourceSummary::Job&)>& edit) {
  auto source = std::make_shared<pb::SourceSummary>(*run.source);
  edit(*source->mutable_jobs(0));
  return RunOf(run.name, source, /*by_steps=*/false);
}

inline std::vector<ComparedRun> FromLabel(std::vector<ComparedRun> runs) {
  for (ComparedRun& run : runs) run.from_label = true;
  return runs;
}

inline ComparisonResult Compared(std::vector<ComparedRun> baseline, const ComparedRun& run) {
  return CompareRuns({std::move(baseline), {run}, "the baseline"}, {}).value();
}

inline CheckResult Checked(std::vector<ComparedRun> baseline, const ComparedRun& run,
                           const CheckOptions& options = {}) {
  return CheckRun({std::move(baseline), {run}, "the baseline"}, options);
}

inline const Comparison& Only(const ComparisonResult& result) { return result.comparisons.at(0); }
inline const Comparison& Only(const CheckResult& check) { return Only(check.compared); }

inline const KernelChange& KernelNamed(const Comparison& comparison, std::string_view name) {
  const auto found = std::ranges::find(comparison.kernels, name, &KernelChange::name);
  return comparison.kernels.at(found - comparison.kernels.begin());
}

using Verdicts = std::map<std::string, Verdict>;
inline Verdicts ChangedKernels(const Comparison& comparison) {
  Verdicts verdicts;
  for (const KernelChange& kernel : comparison.kernels) {
    if (kernel.change.verdict != Verdict::kSame)
      verdicts.emplace(kernel.name, kernel.change.verdict);
  }
  return verdicts;
}

inline double SumOf(const ChangeBreakdown& parts) {
  return parts.launch_time_ns + parts.launch_count_ns + parts.new_kernels_ns +
         parts.vanished_kernels_ns + parts.overlap_ns + parts.exposed_communication_ns +
         parts.exposed_copy_ns + parts.idle_ns;
}

// Two runs of the solver. In the second, flux is slower, spills and misses L2; smooth is just
// slower.
inline ComparisonResult ComparedWithCounters() {
  Program before = Solver();
  for (const size_t kernel : {kFlux, kSmooth})
    before[kernel].counters = {
        {"TCC_HIT_sum", 900}, {"TCC_MISS_sum", 100}, {"SQ_INSTS_VALU", 5000}};
  Program after = Changed(Changed(before, kFlux, 1.5), kSmooth, 1.2);
  after[kFlux].counters["TCC_MISS_sum"] = 900;
  RunMaker make;
  const auto built = [&](const Program& program, int registers, int scratch) {
    return Edited(make.Job(program, {.ranks = 1}), [&](pb::SourceSummary::Job& job) {
      job.mutable_summary()->mutable_ranks(0)->mutable_gpu()->set_gfx("gfx942");
      pb::LaunchShape& flux =
          *job.mutable_summary()->mutable_kernels(0)->mutable_shapes(0)->mutable_shape();
      flux.set_vgprs(registers);
      flux.set_scratch_bytes(scratch);
    });
  };
  const ComparedRun first = built(before, 32, 0);
  return Compared({first}, built(after, 200, 64));
}

}  // namespace purlin::compared_runs
