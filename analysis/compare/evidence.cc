#include "analysis/compare/evidence.h"

#include <algorithm>
#include <cmath>

#include "analysis/compare/kernel_counters.h"
#include "base/strings.h"

namespace purlin {
namespace {

enum class Unit { kExact, kCount, kBytes, kPercent, kRatio };

struct Figure {
  std::string name;
  double value = kNullDouble;
  Unit unit = Unit::kCount;
  // Below this on both sides, a difference is too small to have mattered.
  double floor = 0;
  double importance = 1;
};

constexpr double kMinChange = 0.05;
constexpr double kMinPoints = 3;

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
          {"grid size", grids / static_cast<double>(kernel.count()), Unit::kCount, 0, 3},
          {"workgroup size", stated(shape.has_workgroup(), shape.workgroup()), Unit::kExact, 0, 3},
          {"vector registers", stated(shape.has_vgprs(), shape.vgprs() + shape.accum_vgprs()),
           Unit::kExact, 0, 2},
          {"scalar registers", stated(shape.has_sgprs(), shape.sgprs()), Unit::kExact, 0, 0.2},
          {"scratch bytes", stated(shape.has_scratch_bytes(), shape.scratch_bytes()), Unit::kExact,
           0, 4},
          {"LDS bytes per workgroup", stated(shape.has_lds_bytes(), shape.lds_bytes()),
           Unit::kExact},
          {"occupancy in waves per SIMD", WavesPerSimd(shape, gfx), Unit::kRatio, 0, 3},
      });
}

void AddCounters(const pb::KernelSummary& kernel, const KernelCounters& counters,
                 std::vector<Figure>& figures) {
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
           Unit::kRatio, 0.05, 4},
          {"L2 hit rate", 100 * mean("TCC_HIT_sum") / (mean("TCC_HIT_sum") + mean("TCC_MISS_sum")),
           Unit::kPercent, 0, 2},
          {"vector L1 hit rate", 100 - 100 * to_l2 / mean("TCP_TOTAL_CACHE_ACCESSES_sum"),
           Unit::kPercent, 0, 2},
          {"vector instructions", mean("SQ_INSTS_VALU"), Unit::kCount, 0, 1.5},
          {"scalar instructions", mean("SQ_INSTS_SALU"), Unit::kCount, few, 0.5},
          {"memory instructions", mean("SQ_INSTS_VMEM"), Unit::kCount, few},
          {"LDS instructions", mean("SQ_INSTS_LDS"), Unit::kCount, few},
      });
}

void AddWork(const std::optional<KernelRoof>& roof, std::vector<Figure>& figures) {
  const LaunchWork work = roof ? roof->work : LaunchWork();
  const double missing = roof ? 0 : kNullDouble;
  const double max_bytes = *std::ranges::max_element(work.bytes);
  for (int level = 0; level < kMemoryLevels; ++level) {
    figures.push_back({StrCat(kMemoryLevelNames[level], " traffic"), work.bytes[level] + missing,
                       Unit::kBytes, max_bytes / 200, level == kHbm ? 2.0 : 1.0});
  }
  for (int kind = 0; kind < kOtherVector; ++kind) {
    figures.push_back({StrCat(kOperationClassNames[kind], " operations"),
                       work.operations[kind] + missing, Unit::kCount, work.TotalOperations() / 20,
                       IsMatrixClass(kind) ? 2.0 : 0.8});
  }
}

std::string Show(const Figure& figure) {
  if (figure.unit == Unit::kPercent) return absl::StrFormat("%.0f%%", figure.value);
  if (figure.unit == Unit::kRatio) return absl::StrFormat("%.3g", figure.value);
  if (figure.unit == Unit::kBytes) return HumanQuantity(figure.value, "B");
  return GroupDigits(absl::StrFormat("%.0f", figure.value));
}

std::optional<Clue> ClueOf(const Figure& before, const Figure& after) {
  if (!std::isfinite(before.value) || !std::isfinite(after.value)) return std::nullopt;
  const double larger = std::max(before.value, after.value);
  const double gap = std::abs(after.value - before.value);
  const double least = before.unit == Unit::kExact     ? 0
                       : before.unit == Unit::kPercent ? kMinPoints
                                                       : kMinChange * larger;
  if (gap <= least || larger <= std::max(before.floor, after.floor)) return std::nullopt;
  const bool relative = before.unit != Unit::kPercent && before.value > 0;
  return Clue{before.name, Show(before), Show(after),
              relative ? 100 * (after.value / before.value - 1) : kNullDouble,
              before.importance * gap / (before.unit == Unit::kPercent ? 50 : larger)};
}

struct Side {
  std::vector<Figure> figures;
  size_t shape_figures = 0;
  std::string limiter;
};

Side SideOf(const RunKernel& kernel) {
  const KernelCounters counters(*kernel.job);
  const std::optional<KernelRoof> roof = counters.Roof(*kernel.summary);
  Side side;
  AddShape(*kernel.summary, counters.gpu().gfx(), side.figures);
  side.shape_figures = side.figures.size();
  AddCounters(*kernel.summary, counters, side.figures);
  AddWork(roof, side.figures);
  if (roof && roof->limiter != kNoLimiter) {
    side.limiter = roof->limiter == kComputeLimiter
                       ? "compute"
                       : StrCat(kMemoryLevelNames[roof->limiter], " bandwidth");
  }
  return side;
}

}  // namespace

Evidence EvidenceOf(const RunKernel& before, const RunKernel& after) {
  const Side old_side = SideOf(before);
  const Side new_side = SideOf(after);
  Evidence evidence = {.limiter = new_side.limiter};
  for (size_t i = 0; i < old_side.figures.size(); ++i) {
    if (std::isfinite(old_side.figures[i].value + new_side.figures[i].value)) {
      (i < old_side.shape_figures ? evidence.has_shapes : evidence.has_counters) = true;
    }
    if (const auto clue = ClueOf(old_side.figures[i], new_side.figures[i]))
      evidence.clues.push_back(*clue);
  }
  if (!old_side.limiter.empty() && !new_side.limiter.empty() &&
      old_side.limiter != new_side.limiter) {
    evidence.clues.push_back({"limiter", old_side.limiter, new_side.limiter, kNullDouble, 0.6});
  }
  std::ranges::stable_sort(evidence.clues, std::greater(), &Clue::weight);
  return evidence;
}

std::string Evidence::Describe(double change_percent, size_t max_clues) const {
  std::vector<std::string> parts;
  for (const Clue& clue : std::span(clues).first(std::min(max_clues, clues.size()))) {
    parts.push_back(StrCat(clue.figure, " ", clue.before, " → ", clue.after));
  }
  if (!parts.empty()) return Join(parts, "; ");
  if (has_counters) {
    return StrCat("the same work, done ", change_percent > 0 ? "more slowly" : "faster",
                  limiter.empty() ? "" : "; limited by ", limiter);
  }
  return has_shapes ? "the same launch shape; counters would show whether the work changed"
                    : "neither launch shapes nor counters were recorded";
}

}  // namespace purlin
