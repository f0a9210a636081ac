#include "base/strings.h"
#include "commands/roofline/roofline_tables.h"

namespace purlin {
namespace {

using absl::StrFormat;

std::string_view NarrowerTypeText(const Advice& advice) {
  if (advice.faster == kFmaF32) return "Where accuracy allows, use single precision";
  return advice.faster == kMatrixBf16 ? "Where accuracy allows, multiply in bf16"
                                      : "Where accuracy allows, multiply in fp8";
}

std::string Replacement(std::string_view how, const Advice& advice) {
  return absl::StrFormat("%s: %s peaks %.1f times as high as %s.", how,
                         kOperationClassNames[advice.faster], advice.value,
                         kOperationClassNames[advice.used]);
}

}  // namespace

std::string AdviceText(const Advice& advice, const KernelRoofline& kernel) {
  const double value = advice.value;
  switch (advice.kind) {
    case Advice::kImpossibleTraffic:
      return StrFormat(
          "Record it again: %.0f times the peak of %s is impossible, so the counters or the times "
          "are wrong.",
          value, kMemoryLevelNames[advice.level]);
    case Advice::kInfinityCacheHits:
      return "It runs above the roof. Hits in the Infinity Cache count as HBM traffic, so its data "
             "probably fits there; expect less on a larger problem.";
    case Advice::kFarAboveRoof:
      return "No kernel runs this far above the roof. Check --arch, and that the passes and the "
             "trace ran the same problem.";
    case Advice::kAboveRoof:
      return "It runs above the roof, which is what benchmarks reached and not a hard limit.";
    case Advice::kShortLaunch:
      return StrCat("A launch lasts only ", HumanDuration(value),
                    ", much of it spent filling and draining the GPU. Fuse it with its neighbours, "
                    "or batch more work into each launch.");
    case Advice::kSmallGrid:
      return StrFormat(
          "The grid has %s for %.0f compute units, so some stay idle. Split the work more finely, "
          "or run independent kernels on other streams.",
          Counted(static_cast<int64_t>(value), "workgroup"), advice.other);
    case Advice::kPartialWavefront:
      return StrFormat(
          "A workgroup of %.0f leaves %.0f%% of its wavefronts' lanes empty. Use a multiple of 64.",
          value, advice.other);
    case Advice::kScratch:
      return StrFormat(
          "It uses %.0f bytes of scratch per work-item, for spills or a local array. Shorten live "
          "ranges, unroll less, or allow more registers with __launch_bounds__.",
          value);
    case Advice::kManyRegisters:
      return StrFormat(
          "%.0f vector registers allow only %.0f of 8 wavefronts per SIMD, too few to hide "
          "latency. At %.0f registers one more fits.",
          value, advice.wavefronts, advice.other);
    case Advice::kLargeLds:
      return StrFormat(
          "%.0f KiB of LDS per workgroup allow only %g of 8 wavefronts per SIMD, too few to hide "
          "latency. Use a smaller tile, or a larger workgroup for it.",
          value / 1024, advice.wavefronts);
    case Advice::kBankConflicts:
      return StrFormat(
          "Bank conflicts take %.0f%% of its LDS cycles, which the roof does not allow for. Pad "
          "the rows of the tile, or swizzle its indices.",
          value);
    case Advice::kAtomics:
      return StrFormat(
          "Atomics are %.0f%% of its requests to L2, and those to one address take turns. Reduce "
          "within the wavefront or in LDS first.",
          value);
    case Advice::kShortReads:
      return StrFormat(
          "%.0f%% of its reads from HBM fetch only 32 bytes, which points to uncached or "
          "fine-grained memory. Allocate it with hipMalloc if the host need not see it meanwhile.",
          value);
    case Advice::kShortWrites:
      return StrFormat(
          "%.0f%% of its writes to HBM carry only 32 bytes. Let neighbouring lanes write "
          "neighbouring addresses, as in a structure of arrays.",
          value);
    case Advice::kLatency:
      return "Nothing that these counters show is saturated, so it probably waits: on dependent "
             "loads, barriers or divergent branches. With fuller counters, `purlin analyze -b 7 10 "
             "16` shows where.";
    case Advice::kSlowRank:
      return StrFormat(
          "Rank %s comes %.0f%% less close to the roof than rank %s. `purlin ranks` tells a slow "
          "GPU from uneven work.",
          kernel.lowest.rank, value, kernel.highest.rank);
    case Advice::kFuseKernels:
      return "To raise the roof, move fewer bytes: the caches find little reuse. Fuse it with the "
             "kernels that write or read its data, recompute instead of storing, or store narrower "
             "types.";
    case Advice::kLargerTiles:
      return StrFormat(
          "To raise the roof, move fewer bytes. L2 already serves %.1f for each from HBM; larger "
          "tiles, or an order of workgroups that keeps neighbours on one die, would add reuse.",
          value);
    case Advice::kReuseBeforeL2:
      return "To raise the roof, catch reuse before L2: stage shared data in LDS, or shrink a "
             "workgroup's footprint to fit L1. Strided access also costs a whole line a request.";
    case Advice::kFewerL1Accesses:
      return "To raise the roof, make fewer accesses to L1: let neighbouring lanes read "
             "neighbouring addresses, load 16 bytes a lane, and keep values that are used again in "
             "registers.";
    case Advice::kFewerLdsReads:
      return "To raise the roof, read LDS less often: let each work-item compute a larger tile in "
             "registers, and exchange values within a wavefront by cross-lane instructions.";
    case Advice::kIntegerWork:
      return StrFormat(
          "Integer work, moves and conversions take %.0f%% of the computing time. Hoist index "
          "arithmetic out of loops, keep indices in 32 bits, and make divisors constants.",
          value);
    case Advice::kTranscendentals:
      return StrFormat(
          "Reciprocals, roots and exponentials take %.0f%% of the computing time. Compute each "
          "once and multiply, or use the fast intrinsics where accuracy allows.",
          value);
    case Advice::kUnfusedOperations:
      return StrFormat(
          "Separate adds and multiplies that might pair up take %.0f%% of the computing time. "
          "Arrange them as a * b + c, and leave -ffp-contract on.",
          value);
    case Advice::kUseMatrixCores:
      return Replacement(
          "It leaves the matrix cores unused. If it is a dense matrix product, use the matrix "
          "cores",
          advice);
    case Advice::kUseMatrixCoresMore:
      return Replacement("If it is a dense matrix product, use the matrix cores more", advice);
    case Advice::kNarrowerType:
      return Replacement(NarrowerTypeText(advice), advice);
    case Advice::kFewerOperations:
      break;
  }
  return "To gain more than that, it has to do fewer operations.";
}

}  // namespace purlin
