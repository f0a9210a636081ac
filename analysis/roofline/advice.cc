#include "analysis/roofline/advice.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/strings.h"

namespace purlin {
namespace {

// What all the GPUs with a roofline have in common.
constexpr double kLanes = 64;
constexpr double kSimdsPerUnit = 4;
constexpr double kRegistersPerLane = 512;

// Every threshold in this file is judgement, and none was measured. Each keeps a rule silent where
// the cause that it names is too small to be worth a user's time. A figure that was not measured is
// NaN and fails every comparison, so its rule stays silent too.

// From here on, little is to be gained except by raising the roof.
constexpr double kNearRoofPercent = 75;
// No cache in front of a level makes it look this much faster than its peak.
constexpr double kImpossibleFactor = 10;
// With no more wavefronts than this on a SIMD, of 8, none is ready while the others wait.
constexpr double kTooFewWavefronts = 2;

constexpr auto kMatrixCounterparts = std::to_array<std::pair<OperationClass, OperationClass>>(
    {{kFmaF64, kMatrixF64}, {kFmaF32, kMatrixF32}, {kFmaF16, kMatrixF16}});

class Adviser {
 public:
  Adviser(const KernelRoofline& kernel, const GpuModel& model,
          std::span<const std::string> counters)
      : kernel_(kernel),
        model_(model.Corrected()),
        counters_(counters),
        work_(kernel.means.Work()),
        times_(work_.ComputeTimes(model_)),
        computing_ns_(std::accumulate(times_.begin(), times_.end(), 0.0)),
        limiter_(kernel.standing.roof.limiter) {}

  KernelFindings Explain() && {
    Advise();
    const auto is_faster = [&](const auto& pair) {
      return IsWorthReplacing(pair.first, pair.second);
    };
    return {MatrixShare() == 0 && std::ranges::any_of(kMatrixCounterparts, is_faster), MainWork(),
            std::move(advice_)};
  }

 private:
  using enum Advice::Kind;

  std::vector<WorkShare> MainWork() const {
    std::vector<WorkShare> shares;
    for (int kind = 0; kind < kOperationClasses; ++kind) {
      if (times_[kind] <= 0.005 * computing_ns_) continue;  // it would be shown as 0%
      const auto named = static_cast<OperationClass>(kind);
      shares.push_back(
          {named, 100 * work_.operations[kind] / work_.TotalOperations(), TimeShare({named})});
    }
    std::ranges::stable_sort(shares, std::greater(),
                             [&](const WorkShare& share) { return times_[share.kind]; });
    if (limiter_ != kComputeLimiter && shares.size() > 3) shares.resize(3);
    return shares;
  }

  void Advise() {
    for (int level = 0; level < kMemoryLevels; ++level) {
      const double of_peak = kernel_.bytes[level] / kernel_.mean_ns / model_.bandwidth[level];
      if (kernel_.mean_ns > 0 && of_peak > kImpossibleFactor) {
        return Add({.kind = kImpossibleTraffic, .value = of_peak, .level = level});
      }
    }
    if (limiter_ == kNoLimiter) return;
    const RoofStanding& standing = kernel_.standing;
    if (standing.percent > kAtRoofPercent) {
      const bool counts_cache_hits = limiter_ == kHbm && model_.gfx != "gfx90a";
      const Advice::Kind excess = standing.IsImpossible() ? kFarAboveRoof : kAboveRoof;
      Add({counts_cache_hits ? kInfinityCacheHits : excess});
    }
    if (standing.IsImpossible()) return SuggestMatrixCores();
    if (standing.percent < kNearRoofPercent) {
      CheckSize();
      CheckOccupancy();
      CheckAccesses();
      if (advice_.empty()) Add({kLatency});
    }
    // Healthy GPUs of one model differ by far less than a fifth.
    if (kernel_.lowest.percent < 0.8 * kernel_.highest.percent) {
      Add({kSlowRank, 100 - 100 * kernel_.lowest.percent / kernel_.highest.percent});
    }
    if (limiter_ == kComputeLimiter) return RaiseComputeRoof();
    RaiseMemoryRoof();
  }

  void Add(const Advice& advice) { advice_.push_back(advice); }

  double Mean(size_t figure) const { return kernel_.means.values[figure]; }

  double Counter(std::string_view name) const {
    const size_t index = std::ranges::find(counters_, name) - counters_.begin();
    return index < counters_.size() ? kernel_.means.counters()[index] : kNullDouble;
  }

  // In percent of the computing time.
  double TimeShare(std::initializer_list<OperationClass> kinds) const {
    double time = 0;
    for (const OperationClass kind : kinds) time += times_[kind];
    return 100 * time / computing_ns_;
  }

  double MatrixShare() const {
    return TimeShare(
        {kMatrixF16, kMatrixBf16, kMatrixF32, kMatrixF64, kMatrixF8, kMatrixI8, kMatrixF6F4});
  }

  // Sizes are weighted means, so 1e-6 allows for their rounding.
  double WavefrontsPerWorkgroup() const {
    return std::ceil(Mean(figure::kWorkgroup) / kLanes - 1e-6);
  }

  void CheckSize() {
    if (kernel_.mean_ns < kShortLaunchNs) Add({kShortLaunch, kernel_.mean_ns});
    const double workgroup = Mean(figure::kWorkgroup);
    const double workgroups = std::round(Mean(figure::kGrid) / workgroup);
    const double units = model_.compute_units;
    if (workgroups < units) Add({kSmallGrid, workgroups, units});
    // Only if all launches have one size, and it leaves more than 15% of the lanes empty.
    const double lanes = WavefrontsPerWorkgroup() * kLanes;
    if (std::abs(workgroup - std::round(workgroup)) < 1e-6 && workgroup < 0.85 * lanes) {
      Add({kPartialWavefront, workgroup, 100 - 100 * workgroup / lanes});
    }
  }

  void CheckOccupancy() {
    if (Mean(figure::kScratch) >= 1) Add({kScratch, Mean(figure::kScratch)});
    // Matrix kernels hide latency by pipelining, and fill registers and LDS by design.
    if (MatrixShare() > 50) return;
    const double registers =
        std::round(Mean(figure::kVgprs) + std::fmax(Mean(figure::kAccumVgprs), 0));
    const double by_registers = std::floor(kRegistersPerLane / registers);
    const double lds_per_unit = model_.gfx == "gfx950" ? 160 << 10 : 64 << 10;
    const double lds = std::round(Mean(figure::kLds));
    const double by_lds = std::floor(lds_per_unit / lds) * WavefrontsPerWorkgroup() / kSimdsPerUnit;
    if (by_registers >= 1 && by_registers <= kTooFewWavefronts && !(by_lds < by_registers)) {
      // Registers are given out in blocks of 8.
      const double fewer = std::floor(kRegistersPerLane / (by_registers + 1) / 8) * 8;
      Add({kManyRegisters, registers, fewer, by_registers});
    } else if (by_lds > 0 && by_lds <= kTooFewWavefronts) {
      Add({.kind = kLargeLds, .value = lds, .wavefronts = by_lds});
    }
  }

  void CheckAccesses() {
    // Conflicts must be a tenth of LDS's cycles, and also cost 3% of the kernel's time.
    const double conflicts = Counter("SQ_LDS_BANK_CONFLICT") / Counter("SQ_LDS_IDX_ACTIVE");
    const double lds_busy =
        kernel_.bytes[kLds] / (1 - conflicts) / model_.bandwidth[kLds] / kernel_.mean_ns;
    if (conflicts > 0.1 && conflicts * lds_busy > 0.03) Add({kBankConflicts, 100 * conflicts});
    const double atomics = work_.atomic_bytes / 64;
    const double atomic_share =
        atomics / (atomics + Counter("TCP_TCC_READ_REQ_sum") + Counter("TCP_TCC_WRITE_REQ_sum"));
    if (atomic_share > 0.1) Add({kAtomics, 100 * atomic_share});
    if (limiter_ != kHbm) return;
    // Some short requests are normal at the edges of arrays, and a few writes do not matter.
    const auto requests = [&](std::string_view name) {
      return Counter(StrCat(model_.gfx == "gfx90a" ? "TCC_EA_" : "TCC_EA0_", name, "_sum"));
    };
    const double short_reads = requests("RDREQ_32B") / requests("RDREQ");
    const double short_writes = 1 - requests("WRREQ_64B") / requests("WRREQ");
    if (short_reads > 0.3) Add({kShortReads, 100 * short_reads});
    if (short_writes > 0.3 && requests("WRREQ") > 0.25 * requests("RDREQ")) {
      Add({kShortWrites, 100 * short_writes});
    }
  }

  void RaiseMemoryRoof() {
    if (limiter_ == kL2) return Add({kReuseBeforeL2});
    if (limiter_ == kVectorL1) return Add({kFewerL1Accesses});
    if (limiter_ == kLds) return Add({kFewerLdsReads});
    // Below two bytes from L2 for each from HBM, the kernel only streams its data.
    const double reuse = kernel_.bytes[kL2] / kernel_.bytes[kHbm];
    Add(reuse < 2 ? Advice{kFuseKernels} : Advice{kLargerTiles, reuse});
  }

  void RaiseComputeRoof() {
    const size_t before = advice_.size();
    SuggestMatrixCores();
    // Every kernel has some of these three, so each must take a large part of the computing time.
    const double integers = TimeShare({kInt32, kInt64, kOtherVector});
    if (integers > 30) Add({kIntegerWork, integers});
    const double transcendental = TimeShare({kTransF16, kTransF32, kTransF64});
    if (transcendental > 20) Add({kTranscendentals, transcendental});
    const double fusable = 2 * (std::min(TimeShare({kAddF32}), TimeShare({kMulF32})) +
                                std::min(TimeShare({kAddF64}), TimeShare({kMulF64})));
    if (fusable > 30) Add({kUnfusedOperations, fusable});
    SuggestFaster(kNarrowerType, kFmaF64, kFmaF32);
    SuggestFaster(kNarrowerType, kMatrixF32, kMatrixBf16);
    SuggestFaster(kNarrowerType, kMatrixF16, kMatrixF8);
    SuggestFaster(kNarrowerType, kMatrixBf16, kMatrixF8);
    if (advice_.size() == before) Add({kFewerOperations});
  }

  void SuggestMatrixCores() {
    for (const auto& [vector, matrix] : kMatrixCounterparts) {
      SuggestFaster(MatrixShare() > 0 ? kUseMatrixCoresMore : kUseMatrixCores, vector, matrix);
    }
  }

  // A rewrite is much work. At these two limits it saves about a tenth of the computing time.
  bool IsWorthReplacing(OperationClass used, OperationClass faster) const {
    return TimeShare({used}) > 40 && model_.peak[faster] / model_.peak[used] > 1.4;
  }

  void SuggestFaster(Advice::Kind kind, OperationClass used, OperationClass faster) {
    if (!IsWorthReplacing(used, faster)) return;
    const double speed_up = model_.peak[faster] / model_.peak[used];
    Add({.kind = kind, .value = speed_up, .used = used, .faster = faster});
  }

  const KernelRoofline& kernel_;
  GpuModel model_;
  std::span<const std::string> counters_;
  LaunchWork work_;
  PerClass times_;
  double computing_ns_;
  int limiter_;
  std::vector<Advice> advice_;
};

}  // namespace

KernelFindings ExplainKernel(const KernelRoofline& kernel, const GpuModel& model,
                             std::span<const std::string> counters) {
  return Adviser(kernel, model, counters).Explain();
}

}  // namespace purlin
