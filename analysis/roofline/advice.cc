#include "analysis/roofline/advice.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace purlin {
namespace {

using absl::StrFormat;

// What all the GPUs with a roofline have in common.
constexpr double kLanes = 64;
constexpr double kSimdsPerUnit = 4;
constexpr double kRegistersPerLane = 512;

constexpr double kNearRoofPercent = 75;

// A figure that was not measured is NaN, and so fails every comparison: the rule stays silent.
// No cache in front of a level makes it look this much faster than its peak.
constexpr double kImpossibleFactor = 10;

constexpr auto kMatrixCounterparts = std::to_array<std::pair<OperationClass, OperationClass>>(
    {{kFmaF64, kMatrixF64}, {kFmaF32, kMatrixF32}, {kFmaF16, kMatrixF16}});

class Adviser {
 public:
  Adviser(const KernelRoofline& kernel, const GpuModel& model,
          std::span<const std::string> counters)
      : kernel_(kernel),
        model_(model),
        counters_(counters),
        work_(kernel.means.Work()),
        times_(work_.ComputeTimes(model)) {}

  std::vector<std::string> Advise() && {
    const int limiter = kernel_.standing.roof.limiter;
    for (int level = 0; level < kMemoryLevels; ++level) {
      const double of_peak = kernel_.bytes[level] / kernel_.mean_time / model_.bandwidth[level];
      if (kernel_.mean_time <= 0 || !(of_peak > kImpossibleFactor)) continue;
      Say("Record it again: %.0f times the peak of %s is impossible, so the counters or the times "
          "are wrong.",
          of_peak, kMemoryLevelNames[level]);
      return std::move(advice_);
    }
    if (limiter == kNoLimiter) return {};
    if (kernel_.standing.percent > kAtRoofPercent) ExplainExcess();
    if (kernel_.standing.IsImpossible()) {
      SuggestMatrixCores();
      return std::move(advice_);
    }
    if (kernel_.standing.percent < kNearRoofPercent) {
      CheckSize();
      CheckOccupancy();
      CheckAccesses();
      if (advice_.empty()) {
        Say("Nothing that these counters show is saturated, so it probably waits: on dependent "
            "loads, barriers or divergent branches. With fuller counters, `purlin analyze -b 7 10 "
            "16` shows where.");
      }
    }
    if (kernel_.lowest.percent < 0.8 * kernel_.highest.percent) {
      Say("Rank %s comes %.0f%% less close to the roof than rank %s. `purlin ranks` tells a slow "
          "GPU from uneven work.",
          kernel_.lowest.rank, 100 - 100 * kernel_.lowest.percent / kernel_.highest.percent,
          kernel_.highest.rank);
    }
    if (limiter == kComputeLimiter) {
      RaiseComputeRoof();
    } else {
      RaiseMemoryRoof(limiter);
    }
    return std::move(advice_);
  }

  bool LeavesMatrixCoresUnused() const {
    return MatrixShare() == 0 && std::ranges::any_of(kMatrixCounterparts, [&](const auto& pair) {
             return IsWorthReplacing(pair.first, pair.second);
           });
  }

 private:
  template <typename... Args>
  void Say(const absl::FormatSpec<Args...>& format, const Args&... args) {
    advice_.push_back(StrFormat(format, args...));
  }

  double Mean(size_t figure) const { return kernel_.means.values[figure]; }

  double Counter(std::string_view name) const {
    const size_t index = std::ranges::find(counters_, name) - counters_.begin();
    return index < counters_.size() ? kernel_.means.counters()[index] : kNullDouble;
  }

  double TimeShare(std::initializer_list<OperationClass> kinds) const {
    double time = 0;
    for (const OperationClass kind : kinds) time += times_[kind];
    return 100 * time / std::accumulate(times_.begin(), times_.end(), 0.0);
  }

  void ExplainExcess() {
    if (kernel_.standing.roof.limiter == kHbm && model_.gfx != "gfx90a") {
      Say("It runs above the roof. Hits in the Infinity Cache count as HBM traffic, so its data "
          "probably fits there; expect less on a larger problem.");
    } else if (kernel_.standing.IsImpossible()) {
      Say("No kernel runs this far above the roof. Check --arch, and that the passes and the trace "
          "ran the same problem.");
    } else {
      Say("It runs above the roof, which is what benchmarks reached and not a hard limit.");
    }
  }

  void CheckSize() {
    if (kernel_.mean_time < kShortLaunchNs) {
      Say("A launch lasts only %s, much of it spent filling and draining the GPU. Fuse it with its "
          "neighbours, or batch more work into each launch.",
          HumanDuration(kernel_.mean_time));
    }
    const double workgroup = Mean(figure::kWorkgroup);
    const double workgroups = std::round(Mean(figure::kGrid) / workgroup);
    if (workgroups < model_.compute_units) {
      Say("The grid has %s for %d compute units, so some stay idle. Split the work "
          "more finely, or run independent kernels on other streams.",
          Counted(static_cast<int64_t>(workgroups), "workgroup"), model_.compute_units);
    }
    const double lanes = std::ceil(workgroup / kLanes - 1e-6) * kLanes;
    if (std::abs(workgroup - std::round(workgroup)) < 1e-6 && workgroup < 0.85 * lanes) {
      Say("A workgroup of %.0f leaves %.0f%% of its wavefronts' lanes empty. Use a multiple of 64.",
          workgroup, 100 - 100 * workgroup / lanes);
    }
  }

  void CheckOccupancy() {
    if (Mean(figure::kScratch) >= 1) {
      Say("It uses %.0f bytes of scratch per work-item, for spills or a local array. Shorten live "
          "ranges, unroll less, or allow more registers with __launch_bounds__.",
          Mean(figure::kScratch));
    }
    // Matrix kernels hide latency by pipelining, and fill registers and LDS by design.
    if (MatrixShare() > 50) return;
    const double registers =
        std::round(Mean(figure::kVgprs) + std::fmax(Mean(figure::kAccumVgprs), 0));
    const double by_registers = std::floor(kRegistersPerLane / registers);
    const double lds_per_unit = model_.gfx == "gfx950" ? 160 << 10 : 64 << 10;
    const double lds = std::round(Mean(figure::kLds));
    const double by_lds = std::floor(lds_per_unit / lds) *
                          std::ceil(Mean(figure::kWorkgroup) / kLanes - 1e-6) / kSimdsPerUnit;
    if (by_registers >= 1 && by_registers <= 2 && !(by_lds < by_registers)) {
      Say("%.0f vector registers allow only %.0f of 8 wavefronts per SIMD, too few to hide "
          "latency. "
          "At %.0f registers one more fits.",
          registers, by_registers, std::floor(kRegistersPerLane / (by_registers + 1) / 8) * 8);
    } else if (by_lds > 0 && by_lds <= 2) {
      Say("%.0f KiB of LDS per workgroup allow only %g of 8 wavefronts per SIMD, too few to hide "
          "latency. Use a smaller tile, or a larger workgroup for it.",
          lds / 1024, by_lds);
    }
  }

  void CheckAccesses() {
    const double conflicts = Counter("SQ_LDS_BANK_CONFLICT") / Counter("SQ_LDS_IDX_ACTIVE");
    const double lds_busy =
        kernel_.bytes[kLds] / (1 - conflicts) / model_.bandwidth[kLds] / kernel_.mean_time;
    if (conflicts > 0.1 && conflicts * lds_busy > 0.03) {
      Say("Bank conflicts take %.0f%% of its LDS cycles, which the roof does not allow for. Pad "
          "the "
          "rows of the tile, or swizzle its indices.",
          100 * conflicts);
    }
    const double atomics = work_.atomic_bytes / 64;
    const double atomic_share =
        atomics / (atomics + Counter("TCP_TCC_READ_REQ_sum") + Counter("TCP_TCC_WRITE_REQ_sum"));
    if (atomic_share > 0.1) {
      Say("Atomics are %.0f%% of its requests to L2, and those to one address take turns. Reduce "
          "within the wavefront or in LDS first.",
          100 * atomic_share);
    }
    const std::string_view prefix = model_.gfx == "gfx90a" ? "TCC_EA_" : "TCC_EA0_";
    const double short_reads =
        Counter(StrCat(prefix, "RDREQ_32B_sum")) / Counter(StrCat(prefix, "RDREQ_sum"));
    const double short_writes =
        1 - Counter(StrCat(prefix, "WRREQ_64B_sum")) / Counter(StrCat(prefix, "WRREQ_sum"));
    const bool writes_matter =
        Counter(StrCat(prefix, "WRREQ_sum")) > 0.25 * Counter(StrCat(prefix, "RDREQ_sum"));
    if (kernel_.standing.roof.limiter != kHbm) return;
    if (short_reads > 0.3) {
      Say("%.0f%% of its reads from HBM fetch only 32 bytes, which points to uncached or "
          "fine-grained memory. Allocate it with hipMalloc if the host need not see it meanwhile.",
          100 * short_reads);
    }
    if (writes_matter && short_writes > 0.3) {
      Say("%.0f%% of its writes to HBM carry only 32 bytes. Let neighbouring lanes write "
          "neighbouring addresses, as in a structure of arrays.",
          100 * short_writes);
    }
  }

  void RaiseMemoryRoof(int limiter) {
    const PerLevel& bytes = kernel_.bytes;
    if (limiter == kHbm && bytes[kL2] < 2 * bytes[kHbm]) {
      Say("To raise the roof, move fewer bytes: the caches find little reuse. Fuse it with the "
          "kernels that write or read its data, recompute instead of storing, or store narrower "
          "types.");
    } else if (limiter == kHbm) {
      Say("To raise the roof, move fewer bytes. L2 already serves %.1f for each from HBM; larger "
          "tiles, or an order of workgroups that keeps neighbours on one die, would add reuse.",
          bytes[kL2] / bytes[kHbm]);
    } else if (limiter == kL2) {
      Say("To raise the roof, catch reuse before L2: stage shared data in LDS, or shrink a "
          "workgroup's footprint to fit L1. Strided access also costs a whole line a request.");
    } else if (limiter == kVectorL1) {
      Say("To raise the roof, make fewer accesses to L1: let neighbouring lanes read neighbouring "
          "addresses, load 16 bytes a lane, and keep values that are used again in registers.");
    } else {
      Say("To raise the roof, read LDS less often: let each work-item compute a larger tile in "
          "registers, and exchange values within a wavefront by cross-lane instructions.");
    }
  }

  double MatrixShare() const {
    return TimeShare(
        {kMatrixF16, kMatrixBf16, kMatrixF32, kMatrixF64, kMatrixF8, kMatrixI8, kMatrixF6F4});
  }

  void RaiseComputeRoof() {
    const size_t before = advice_.size();
    SuggestMatrixCores();
    const double bookkeeping = TimeShare({kInt32, kInt64, kOtherVector});
    const double transcendental = TimeShare({kTransF16, kTransF32, kTransF64});
    if (bookkeeping > 30) {
      Say("Integer work, moves and conversions take %.0f%% of the computing time. Hoist index "
          "arithmetic out of loops, keep indices in 32 bits, and make divisors constants.",
          bookkeeping);
    }
    if (transcendental > 20) {
      Say("Reciprocals, roots and exponentials take %.0f%% of the computing time. Compute each "
          "once and multiply, or use the fast intrinsics where accuracy allows.",
          transcendental);
    }
    const double fusable = 2 * (std::min(TimeShare({kAddF32}), TimeShare({kMulF32})) +
                                std::min(TimeShare({kAddF64}), TimeShare({kMulF64})));
    if (fusable > 30) {
      Say("Separate adds and multiplies that might pair up take %.0f%% of the computing time. "
          "Arrange them as a * b + c, and leave -ffp-contract on.",
          fusable);
    }
    SuggestFaster(kFmaF64, kFmaF32, "Where accuracy allows, use single precision");
    SuggestFaster(kMatrixF32, kMatrixBf16, "Where accuracy allows, multiply in bf16");
    SuggestFaster(kMatrixF16, kMatrixF8, "Where accuracy allows, multiply in fp8");
    SuggestFaster(kMatrixBf16, kMatrixF8, "Where accuracy allows, multiply in fp8");
    if (advice_.size() == before) Say("To gain more than that, it has to do fewer operations.");
  }

  void SuggestMatrixCores() {
    for (const auto& [vector, matrix] : kMatrixCounterparts) {
      SuggestFaster(vector, matrix,
                    MatrixShare() > 0 ? "If it is a dense matrix product, use the matrix cores more"
                                      : "It leaves the matrix cores unused. If it is a dense "
                                        "matrix product, use the matrix cores");
    }
  }

  bool IsWorthReplacing(OperationClass used, OperationClass faster) const {
    return TimeShare({used}) > 40 && model_.peak[faster] / model_.peak[used] > 1.4;
  }

  void SuggestFaster(OperationClass used, OperationClass faster, std::string_view how) {
    if (!IsWorthReplacing(used, faster)) return;
    Say("%s: %s peaks %.1f times as high as %s.", how, kOperationClassNames[faster],
        model_.peak[faster] / model_.peak[used], kOperationClassNames[used]);
  }

  const KernelRoofline& kernel_;
  const GpuModel& model_;
  std::span<const std::string> counters_;
  LaunchWork work_;
  PerClass times_;
  std::vector<std::string> advice_;
};

}  // namespace

bool LeavesMatrixCoresUnused(const KernelRoofline& kernel, const GpuModel& model) {
  return Adviser(kernel, model, {}).LeavesMatrixCoresUnused();
}

std::vector<std::string> AdviceFor(const KernelRoofline& kernel, const GpuModel& model,
                                   std::span<const std::string> counters) {
  return Adviser(kernel, model, counters).Advise();
}

}  // namespace purlin
