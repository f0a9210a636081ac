#include "analysis/compare/work_rate.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/compare/noise.h"
#include "analysis/compare/run.h"
#include "base/statistics.h"
#include "gpu/kernel_names.h"
#include "shard/summary_keys.h"

namespace purlin {
namespace {

// The values of these thresholds are judgement, and were tried on synthetic windows only.
// A kernel that is absent for this share of a window ran in it about twice or less, and its
// launches say little about the number of iterations.
constexpr double kRareAbsence = 0.5;
// Where launches follow no fixed order, as in a server, all kernels' counts scatter. A count within
// this many deviations of that scatter has not changed. Fewer kernels than this cannot measure it.
constexpr double kScatterDeviations = 4;
constexpr size_t kMinKernelsForScatter = 5;
// One kernel that runs less often was tuned. If a quarter of them do, the others may be the change.
constexpr double kAmbiguousShare = 0.25;

struct SharedKernel {
  size_t index = 0;  // in the recording
  // Its launches on each side, at the reference's time per launch.
  double work = 0;
  double reference_work = 0;
  double count_error = 0;

  double log_ratio() const { return std::log(work / reference_work); }
};

std::span<const ShapeLoad> ShapesOfKernel(const RecordedWork& recording, size_t kernel) {
  return std::ranges::equal_range(recording.shapes, kernel, {}, &ShapeLoad::kernel);
}

// Shapes that only one side has count as one shape, since a new tile size is not new work.
// Where they ran only once or twice, each window may simply have met another size of the work.
double MixOf(std::span<const ShapeLoad> shapes, std::span<const ShapeLoad> reference) {
  struct Sum {
    double launches = 0;
    double time = 0;

    void Add(double more, double per_launch) {
      launches += more;
      time += more * per_launch;
    }
    double mean() const { return time / launches; }
  };
  if (shapes.empty() || reference.empty()) return 1;
  Sum whole_reference;
  Sum only_in_reference;
  for (const ShapeLoad& shape : reference) {
    whole_reference.Add(shape.launches, shape.per_launch);
    if (!std::ranges::binary_search(shapes, shape.key, {}, &ShapeLoad::key))
      only_in_reference.Add(shape.launches, shape.per_launch);
  }
  constexpr double kMaxRareLaunches = 2;
  const bool replaced = only_in_reference.launches > kMaxRareLaunches;
  Sum at_reference_speed;
  for (const ShapeLoad& shape : shapes) {
    const auto same = std::ranges::equal_range(reference, shape.key, {}, &ShapeLoad::key);
    at_reference_speed.Add(shape.launches, !same.empty() ? same.front().per_launch
                                           : replaced    ? only_in_reference.mean()
                                                         : shape.per_launch);
  }
  return at_reference_speed.time > 0 && whole_reference.time > 0
             ? at_reference_speed.mean() / whole_reference.mean()
             : 1;
}

// An edge that falls in a kernel's absence costs it that share of its launches. The cap keeps the
// logarithm finite for a kernel that ran once.
double CountError(const KernelLoad& kernel) { return -std::log1p(-std::min(kernel.absence, 0.9)); }

bool CanCountAsWork(const KernelLoad& kernel) {
  // Another tracer may file a copy or fill as no kernel at all.
  return !kernel.is_copy_or_fill && kernel.launches * kernel.per_launch > 0;
}

const KernelLoad* FindLoad(const RecordedWork& recording, std::string_view name) {
  const auto found = std::ranges::lower_bound(recording.kernels, name, {}, &KernelLoad::name);
  return found != recording.kernels.end() && found->name == name && CanCountAsWork(*found)
             ? &*found
             : nullptr;
}

std::vector<SharedKernel> SharedKernels(const RecordedWork& recording,
                                        const RecordedWork& reference, WorkRatio& result) {
  std::vector<SharedKernel> shared;
  for (size_t i = 0; i < recording.kernels.size(); ++i) {
    const KernelLoad& kernel = recording.kernels[i];
    const KernelLoad* other = FindLoad(reference, kernel.name);
    if (other == nullptr || !CanCountAsWork(kernel)) continue;
    const double mix = MixOf(ShapesOfKernel(recording, i),
                             ShapesOfKernel(reference, other - reference.kernels.data()));
    result.kernels[i].mix = mix;
    shared.push_back({i, kernel.launches * mix * other->per_launch,
                      other->launches * other->per_launch,
                      CountError(kernel) + CountError(*other)});
  }
  return shared;
}

// How the launches of most kernels changed.
struct UsualCount {
  double log_ratio = 0;
  double error = 0;
  double scatter = 0;
  size_t kernels = 0;
};

UsualCount UsualCountOf(std::vector<SharedKernel> kernels) {
  const auto is_rare = [](const SharedKernel& kernel) { return kernel.count_error > kRareAbsence; };
  if (!std::ranges::all_of(kernels, is_rare)) std::erase_if(kernels, is_rare);
  std::ranges::stable_sort(kernels, {}, &SharedKernel::log_ratio);
  const SharedKernel& lower = kernels[(kernels.size() - 1) / 2];
  const SharedKernel& upper = kernels[kernels.size() / 2];
  std::vector<double> logs;
  std::vector<double> errors;
  for (const SharedKernel& kernel : kernels) {
    logs.push_back(kernel.log_ratio());
    errors.push_back(kernel.count_error);
  }
  return {(upper.reference_work > lower.reference_work ? upper : lower).log_ratio(),
          Median(std::move(errors)),
          kernels.size() < kMinKernelsForScatter ? 0 : RobustDeviation(std::move(logs)),
          kernels.size()};
}

// The time of the kernels that `other` lacks.
struct UnsharedTime {
  double rare = 0;   // counts as work
  double error = 0;  // how much of the rest depends on the edges
};

UnsharedTime UnsharedTimeOf(const RecordedWork& own, const RecordedWork& other) {
  UnsharedTime unshared;
  for (const KernelLoad& kernel : own.kernels) {
    if (!CanCountAsWork(kernel) || FindLoad(other, kernel.name) != nullptr) continue;
    const double time = kernel.launches * kernel.per_launch;
    if (MayBeMissed(kernel.absence, own.edges.length, other.edges.length)) {
      unshared.rare += time;
    } else {
      unshared.error += time * kernel.absence;
    }
  }
  return unshared;
}

// A window may hold one gap more or less than its work accounts for, or a stretch of small ones.
// Only the idleness that both sides have is the program's own: more on one side is a finding.
double IdleError(const RecordingEdges& own, const RecordingEdges& reference, double count_error) {
  const double gap =
      std::min(own.longest_gap * own.length, reference.longest_gap * reference.length);
  const double error = std::max(gap / own.length + gap / reference.length,
                                std::min(own.idle, reference.idle) * count_error / 2);
  // A whole run also has its start-up, which no window holds.
  return error + (!own.windowed && reference.windowed ? own.longest_gap : 0);
}

}  // namespace

RecordingEdges EdgesOf(const pb::SourceSummary::Job& job) {
  const pb::Summary& summary = job.summary();
  const double ranks = std::max(1, TimedRanks(summary));
  RecordingEdges edges = {.windowed = job.windowed()};
  for (const pb::RankRow& rank : summary.ranks()) {
    const RunTimes times = TimesOf(rank, /*by_steps=*/false);
    edges.length += times.elapsed() / ranks;
    edges.idle += times.idle / ranks;
    if (rank.timing() == pb::RankRow::TRACED)
      edges.longest_gap += static_cast<double>(rank.longest_gap_ns()) / ranks;
  }
  for (const pb::KernelSummary& kernel : summary.kernels()) {
    double cut_short = 0;
    for (const pb::ShapeSummary& shape : kernel.shapes()) {
      cut_short =
          std::max(cut_short, shape.typical_total_ns() / static_cast<double>(shape.count()) -
                                  static_cast<double>(shape.min_ns()));
    }
    // A collective is short whenever its rank comes last.
    if (cut_short > edges.cut_short && WorkOfKernel(kernel.name()) == KernelWork::kCompute)
      edges.cut_short = cut_short;
  }
  edges.length = std::max(1.0, edges.length);
  for (double* time : {&edges.idle, &edges.longest_gap, &edges.cut_short}) *time /= edges.length;
  return edges;
}

double AbsenceOf(const pb::KernelSummary& kernel, const pb::Summary& summary, int timed_ranks) {
  const double length =
      static_cast<double>(summary.timeline().elapsed_ns()) / std::max(1, timed_ranks);
  return static_cast<double>(kernel.longest_absence_ns()) / std::max(1, kernel.ranks()) /
         std::max(1.0, length);
}

std::vector<ShapeLoad> ShapeLoadsOf(const pb::Summary& summary, int min_shapes, int max_shapes) {
  const double ranks = std::max(1, TimedRanks(summary));
  std::vector<ShapeLoad> loads;
  for (int i = 0; i < summary.kernels_size(); ++i) {
    const auto& shapes = summary.kernels(i).shapes();
    if (shapes.size() < min_shapes || shapes.size() > max_shapes) continue;
    std::map<uint32_t, std::pair<double, double>> sums;  // launches and time
    for (const pb::ShapeSummary& shape : shapes) {
      auto& [launches, time] = sums[ShapeKey(0, shape.shape())];
      launches += static_cast<double>(shape.count());
      time += shape.capped_total_ns();
    }
    for (const auto& [key, sum] : sums) {
      loads.push_back({static_cast<uint32_t>(i), key, static_cast<float>(sum.first / ranks),
                       static_cast<float>(sum.second / sum.first)});
    }
  }
  loads.shrink_to_fit();
  return loads;
}

bool MayBeMissed(double absence, double own_length, double other_length) {
  return absence * own_length >= kRareAbsence * std::min(own_length, other_length);
}

std::optional<WorkRatio> MeasureWork(const RecordedWork& recording, const RecordedWork& reference) {
  WorkRatio result = {.kernels = std::vector<WorkRatio::Kernel>(recording.kernels.size())};
  const std::vector<SharedKernel> shared = SharedKernels(recording, reference, result);
  if (shared.empty()) return std::nullopt;
  const UsualCount usual = UsualCountOf(shared);
  for (size_t i = 0; i < result.kernels.size(); ++i)
    result.kernels[i].count_error = CountError(recording.kernels[i]) + usual.error;

  double work = 0;
  double reference_work = 0;
  double count_error = 0;      // of the kernels that count, times their work
  double uncounted_error = 0;  // of the others
  size_t rarer = 0;
  for (const SharedKernel& kernel : shared) {
    const double allowed =
        std::max(kernel.count_error + usual.error, kScatterDeviations * usual.scatter);
    result.kernels[kernel.index].count_error = allowed;
    const double error = kernel.reference_work * std::min(1.0, kernel.count_error);
    if (std::abs(kernel.log_ratio() - usual.log_ratio) <= allowed) {
      work += kernel.work;
      reference_work += kernel.reference_work;
      count_error += error;
    } else {
      uncounted_error += error;
      rarer += kernel.log_ratio() < usual.log_ratio && kernel.count_error <= kRareAbsence ? 1 : 0;
    }
  }
  const UnsharedTime added = UnsharedTimeOf(recording, reference);
  const UnsharedTime gone = UnsharedTimeOf(reference, recording);
  result.ratio = (work + added.rare) / (reference_work + gone.rare);
  result.ambiguous = rarer > 1 && static_cast<double>(rarer) >=
                                      kAmbiguousShare * static_cast<double>(usual.kernels);
  // A launch that either edge cut short counts as a whole one.
  const double cut_error = 2 * std::max(recording.edges.cut_short, reference.edges.cut_short);
  result.edge_error = IdleError(recording.edges, reference.edges, count_error / reference_work) +
                      cut_error + added.error / recording.edges.length +
                      (gone.error + uncounted_error) / reference.edges.length;
  return result;
}

}  // namespace purlin
