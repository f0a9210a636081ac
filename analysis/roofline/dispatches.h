// The results that have a record for each launch. Every stream keeps its own copy of what it reads,
// and holds one rank at a time. What a record points to lasts only while the record is being taken.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/roofline/measure.h"
#include "base/record_stream.h"

namespace purlin {

struct DispatchCounters {
  std::string_view job;  // empty outside a bundle
  int rank = 0;
  int64_t id = 0;
  std::string_view kernel;
  const Figures* figures = nullptr;  // its sizes and counters
};

// By the published ceilings, as Roofline Extractor has it.
struct DispatchRoofline {
  DispatchCounters dispatch;
  size_t gpu = 0;                    // into RooflinePlan::gpus
  double duration_ns = kNullDouble;  // NaN without timing
  LaunchWork work;
  Roofline roofline;

  // The details. With them, `dispatch.figures` holds the work by type too.
  double time_percent = kNullDouble;         // of all kernels' time
  double kernel_time_percent = kNullDouble;  // the same for all launches of its kernel
  std::span<const int64_t> trace;

  double Gops() const { return work.TotalOperations() / duration_ns; }
  double PercentOf(const Roof& roof) const { return roof.PercentReached(work, duration_ns); }
  // What the kernel trace says in one of the columns of shard_schema.h. kNullInt if nothing.
  int64_t InTrace(std::string_view column) const;
};

// The launches that have all counters of a roofline, from passes that agree.
RecordStream<DispatchRoofline> StreamDispatchPoints(Workload workload, RooflinePlan plan);
RecordStream<DispatchRoofline> StreamDispatchDetails(Workload workload, RooflinePlan plan,
                                                     const RooflineMeasurements& measured);

// Every pass side by side, for the launches that have any of the counters.
RecordStream<DispatchCounters> StreamMergedCounters(Workload workload,
                                                    std::vector<std::string> counters);

}  // namespace purlin
