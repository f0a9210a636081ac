#include "analysis/compare/evidence.h"

#include <algorithm>
#include <cmath>

#include "analysis/compare/kernel_counters.h"
#include "base/strings.h"

namespace purlin {
namespace {

struct Figure {
  std::string name;
  double value = kNullDouble;
  FigureUnit unit = FigureUnit::kCount;
  // Below this on both sides, a difference is too small to have mattered.
  double floor = 0;
  double importance = 1;
};

// Counters vary a little between runs, so a figure must change by this share, or a hit rate by this
// many points. The values are judgement, and so are each figure's floor and importance below.
constexpr double kMinChange = 0.05;
constexpr double kMinPoints = 3;
// A hit rate that moves by this many points weighs as much as a count that falls to nothing.
constexpr double kFullPoints = 50;
constexpr double kLimiterWeight = 0.6;

const pb::LaunchShape& MainShape(const pb::KernelSummary& kernel) {
  return kernel.shapes().empty()
             ? pb::LaunchShape::default_instance()
             : std::ranges::max_element(kernel.shapes(), {}, &pb::ShapeSummary::total_ns)->shape();
}

// As registers and LDS allow, on CDNA 2 and later: 512 registers a lane, in blocks of 8.
double WavesPerSimd(const pb::LaunchShape& shape, const std::string& gfx) {
  if (!shape.has_vgprs() || !gfx.starts_with("gfx9") || gfx < "gfx90a") return kNullDouble;
  const int64_t registers = std::max<int64_t>(8, (shape.vgprs() + shape.accum_vgprs() + 7) / 8 * 8);
  auto waves = static_cast<double>(std::clamp<int64_t>(512 / registers, 1, 8));
  if (shape.lds_bytes() > 0 && shape.workgroup() > 0) {
    const int64_t groups =
        std::max<int64_t>(1, (gfx == "gfx950" ? 160 << 10 : 64 << 10) / shape.lds_bytes());
    const int64_t per_unit = groups * ((shape.workgroup() + 63) / 64);
    waves = std::min(waves, static_cast<double>(per_unit) / 4);
  }
  return waves;
}

void AddShape(const pb::KernelSummary& kernel, const std::string& gfx,
              std::vector<Figure>& figures) {
  using enum FigureUnit;
  const pb::LaunchShape& shape = MainShape(kernel);
  const auto stated = [](bool has, int64_t value) {
    return has ? static_cast<double>(value) : kNullDouble;
  };
  // The costliest shape can change by chance, so the grid is a mean over all.
  double grids = 0;
  for (const pb::ShapeSummary& each : kernel.shapes())
    grids +=
        static_cast<double>(each.count()) * stated(each.shape().has_grid(), each.shape().grid());
  figures.insert(
      figures.end(),
      {
          {"grid size", grids / static_cast<double>(kernel.count()), kCount, 0, 3},
          {"workgroup size", stated(shape.has_workgroup(), shape.workgroup()), kExact, 0, 3},
          {"vector registers", stated(shape.has_vgprs(), shape.vgprs() + shape.accum_vgprs()),
           kExact, 0, 2},
          {"scalar registers", stated(shape.has_sgprs(), shape.sgprs()), kExact, 0, 0.2},
          {"scratch bytes", stated(shape.has_scratch_bytes(), shape.scratch_bytes()), kExact, 0, 4},
          {"LDS bytes per workgroup", stated(shape.has_lds_bytes(), shape.lds_bytes()), kExact},
          {"occupancy in waves per SIMD", WavesPerSimd(shape, gfx), kRatio, 0, 3},
      });
}

void AddCounters(const pb::KernelSummary& kernel, const KernelCounters& counters,
                 std::vector<Figure>& figures) {
  using enum FigureUnit;
  const auto mean = [&](std::string_view name) { return counters.Mean(kernel, name); };
  const double conflicts = mean("SQ_LDS_BANK_CONFLICT");
  const double to_l2 = mean("TCP_TCC_READ_REQ_sum") + mean("TCP_TCC_WRITE_REQ_sum") +
                       mean("TCP_TCC_ATOMIC_WITH_RET_REQ_sum") +
                       mean("TCP_TCC_ATOMIC_WITHOUT_RET_REQ_sum");
  const double few = std::fmax(mean("SQ_INSTS_VALU"), 0) / 200;
  figures.insert(
      figures.end(),
      {
          {"LDS bank conflicts per access", conflicts / (mean("SQ_LDS_IDX_ACTIVE") - conflicts),
           kRatio, 0.05, 4},
          {"L2 hit rate", 100 * mean("TCC_HIT_sum") / (mean("TCC_HIT_sum") + mean("TCC_MISS_sum")),
           kPercent, 0, 2},
          {"vector L1 hit rate", 100 - 100 * to_l2 / mean("TCP_TOTAL_CACHE_ACCESSES_sum"), kPercent,
           0, 2},
          {"vector instructions", mean("SQ_INSTS_VALU"), kCount, 0, 1.5},
          {"scalar instructions", mean("SQ_INSTS_SALU"), kCount, few, 0.5},
          {"memory instructions", mean("SQ_INSTS_VMEM"), kCount, few},
          {"LDS instructions", mean("SQ_INSTS_LDS"), kCount, few},
      });
}

void AddWork(const std::optional<KernelRoof>& roof, std::vector<Figure>& figures) {
  const LaunchWork work = roof ? roof->work : LaunchWork();
  const double missing = roof ? 0 : kNullDouble;
  const double max_bytes = *std::ranges::max_element(work.bytes);
  for (int level = 0; level < kMemoryLevels; ++level) {
    figures.push_back({StrCat(kMemoryLevelNames[level], " traffic"), work.bytes[level] + missing,
                       FigureUnit::kBytes, max_bytes / 200, level == kHbm ? 2.0 : 1.0});
  }
  for (int kind = 0; kind < kOtherVector; ++kind) {
    figures.push_back({StrCat(kOperationClassNames[kind], " operations"),
                       work.operations[kind] + missing, FigureUnit::kCount,
                       work.TotalOperations() / 20, IsMatrixClass(kind) ? 2.0 : 0.8});
  }
}

std::optional<ChangedFigure> ChangeOfFigure(const Figure& before, const Figure& after) {
  const bool is_rate = before.unit == FigureUnit::kPercent;
  const double larger = std::max(before.value, after.value);
  const double gap = std::abs(after.value - before.value);
  const double min_gap = before.unit == FigureUnit::kExact ? 0
                         : is_rate                         ? kMinPoints
                                                           : kMinChange * larger;
  if (gap <= min_gap || larger <= std::max(before.floor, after.floor)) return std::nullopt;
  return ChangedFigure{
      before.name,
      before.unit,
      before.value,
      after.value,
      !is_rate && before.value > 0 ? 100 * (after.value / before.value - 1) : kNullDouble,
      before.importance * gap / (is_rate ? kFullPoints : larger)};
}

struct KernelFigures {
  std::vector<Figure> figures;
  size_t shape_figures = 0;  // these come first
  int limiter = kNoLimiter;
};

KernelFigures FiguresOf(const RunKernel& kernel) {
  const KernelCounters counters(*kernel.job);
  const std::optional<KernelRoof> roof = counters.Roof(*kernel.summary);
  KernelFigures all = {.limiter = roof ? roof->limiter : kNoLimiter};
  AddShape(*kernel.summary, counters.gpu().gfx(), all.figures);
  all.shape_figures = all.figures.size();
  AddCounters(*kernel.summary, counters, all.figures);
  AddWork(roof, all.figures);
  return all;
}

}  // namespace

Evidence EvidenceOf(const RunKernel& before, const RunKernel& after) {
  const KernelFigures was = FiguresOf(before);
  const KernelFigures now = FiguresOf(after);
  Evidence evidence = {.limiter = now.limiter};
  for (size_t i = 0; i < was.figures.size(); ++i) {
    if (!std::isfinite(was.figures[i].value + now.figures[i].value)) continue;
    (i < was.shape_figures ? evidence.has_shapes : evidence.has_counters) = true;
    if (const auto changed = ChangeOfFigure(was.figures[i], now.figures[i]))
      evidence.figures.push_back(*changed);
  }
  if (was.limiter != kNoLimiter && now.limiter != kNoLimiter && was.limiter != now.limiter) {
    evidence.figures.push_back({"limiter", FigureUnit::kLimiter, static_cast<double>(was.limiter),
                                static_cast<double>(now.limiter), kNullDouble, kLimiterWeight});
  }
  std::ranges::stable_sort(evidence.figures, std::greater(), &ChangedFigure::weight);
  return evidence;
}

}  // namespace purlin
