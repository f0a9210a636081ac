// The guided reading of a kernel, as data: what work it does, and what to try.
//
//   ExplainKernel(kernel, model, counters).advice;  // {kScratch, 96 bytes}, {kReuseBeforeL2}
//
// A kernel that stays well below its roof is checked for the usual causes: a small launch, low
// occupancy and wasteful accesses. Then come the ways to raise the roof that limits it. Each piece
// of advice rests on something that was measured, and carries that figure.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/roofline/measure.h"

namespace purlin {

// A shorter launch cannot keep any unit busy, since filling and draining a GPU takes a few
// microseconds. The value is judgement.
inline constexpr double kShortLaunchNs = 10'000;

struct Advice {
  // The comments say what `value` and `other` hold.
  enum Kind {
    kImpossibleTraffic,  // its traffic as a multiple of the peak of `level`
    // It runs above its roof.
    kInfinityCacheHits,
    kFarAboveRoof,
    kAboveRoof,
    // What keeps it below its roof.
    kShortLaunch,       // nanoseconds
    kSmallGrid,         // workgroups; compute units
    kPartialWavefront,  // the workgroup's size; percent of lanes that are empty
    kScratch,           // bytes for each work-item
    kManyRegisters,     // registers; how few would let one more wavefront fit. Sets `wavefronts`
    kLargeLds,          // bytes for each workgroup. Sets `wavefronts`
    kBankConflicts,     // percent of LDS cycles
    kAtomics,           // percent of requests to L2
    kShortReads,        // percent of reads from HBM
    kShortWrites,       // percent of writes to HBM
    kLatency,           // none of the above was seen
    kSlowRank,          // percent by which the lowest rank falls short of the highest
    // What would raise its roof.
    kFuseKernels,
    kLargerTiles,  // bytes from L2 for each byte from HBM
    kReuseBeforeL2,
    kFewerL1Accesses,
    kFewerLdsReads,
    kIntegerWork,         // percent of the computing time
    kTranscendentals,     // the same
    kUnfusedOperations,   // the same
    kUseMatrixCores,      // the peak of `faster` as a multiple of that of `used`
    kUseMatrixCoresMore,  // the same
    kNarrowerType,        // the same
    kFewerOperations,
  };

  Kind kind;
  double value = 0;
  double other = 0;
  double wavefronts = 0;  // that fit on a SIMD
  int level = kHbm;
  OperationClass used = kOtherVector;
  OperationClass faster = kOtherVector;
};

struct WorkShare {
  OperationClass kind;
  double operations_percent;
  double time_percent;  // of the time that all its operations would take at their peaks
};

struct KernelFindings {
  // Fused multiply-adds on the vector ALUs take much of its computing time, while it gives nothing
  // to matrix cores that would do them faster.
  bool leaves_matrix_cores_unused = false;
  // By time. Every class that matters if computing limits the kernel, and otherwise the largest
  // few.
  std::vector<WorkShare> main_work;
  std::vector<Advice> advice;
};

// `model` has the published ceilings, and `counters` names the kernel's mean counters.
KernelFindings ExplainKernel(const KernelRoofline& kernel, const GpuModel& model,
                             std::span<const std::string> counters);

}  // namespace purlin
