// One run judged against the runs of a baseline.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/compare/evidence.h"
#include "analysis/compare/run.h"
#include "base/numbers.h"

namespace purlin {

// With fewer baseline runs than this, noise is unknown.
inline constexpr size_t kMinRuns = 3;
// The chance that an unchanged run is found changed: for the job, and for all its kernels together.
inline constexpr double kFalseAlarm = 0.01;
// No kernel is named for less than this, however steady it is.
inline constexpr double kMinKernelPercent = 1;

enum class Verdict { kSlower, kFaster, kNew, kGone, kSame };
std::string_view NameOf(Verdict verdict);

struct Thresholds {
  double job_percent = 2;
  double kernel_percent = 5;  // where noise is unknown
};

struct Change {
  Verdict verdict = Verdict::kSame;
  double percent = kNullDouble;
  double low = kNullDouble;  // the interval, if noise is known
  double high = kNullDouble;
};

struct KernelChange {
  std::string_view name;
  std::string_view was;  // if it has been renamed
  std::string_view paired_by;
  RunKernel before;  // the mean of the baseline; no launches if it is new
  RunKernel after;
  Change change;  // per launch
  // Why a difference does not count as this kernel's, if so: it is one rank's, or cost that moved.
  std::string excuse;
  bool refiled = false;  // a copy or fill that one of the tracers did not file as a kernel
  std::optional<Evidence> evidence;

  double added() const { return after.total - before.total; }
  // Whether it is launched more or less often, beyond what a window's edges explain.
  bool recounted() const;
};

struct SlowRank {
  int rank = 0;
  std::string host;
  double percent = 0;  // by which its kernels slowed down more than the other ranks'
};

struct Comparison {
  const ComparedRun* run = nullptr;
  size_t baseline_runs = 0;
  std::vector<std::string> outliers;  // names of baseline runs that were left out
  RunTimes before;
  Change change;  // of the elapsed time
  // Each part is named by its sign: "slower launches" or "faster launches".
  std::vector<std::pair<std::string_view, double>> breakdown;
  std::vector<KernelChange> kernels;  // changed ones first, by the time that they add or save
  std::vector<SlowRank> slow_ranks;
  // Set by the caller if `change` may say nothing about the job's speed.
  bool in_doubt = false;

  bool knows_noise() const { return baseline_runs >= kMinRuns; }
  double added() const { return run->times.elapsed() - before.elapsed(); }
  // What the kernels that are slower or faster per launch add to the job's time, by that alone.
  double PercentFromChangedKernels() const;
};

// It points into the runs. Of a baseline that is a series, oldest first, only the normal level
// counts.
Comparison Compare(std::span<const ComparedRun> baseline, const ComparedRun& run,
                   const Thresholds& thresholds, bool is_series = false);

}  // namespace purlin
