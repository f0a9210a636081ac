// One rank, as the tables of a source read it. Whatever is costly to work out, such as the links
// from kernels to operators, is worked out when a column first asks for it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/operators/activity.h"
#include "analysis/operators/steps.h"
#include "analysis/sql/table.h"

namespace purlin {

struct RankDoubts {
  Skips activity_skips;
  bool lacks_named_steps = false;  // no range that the user named marks a whole step
};

class RankRows : public SqlRows {
 public:
  // `job` and `step_ranges` must outlive it.
  RankRows(const JobShards& job, std::shared_ptr<const Rank> rank,
           std::span<const std::string> step_ranges)
      : job_(job), rank_(std::move(rank)), step_ranges_(step_ranges) {}

  const JobShards& job() const { return job_; }
  const Rank& rank() const { return *rank_; }
  // Empty if it could not be made, which status() then explains.
  const Activity& activity();
  const RankSteps& steps();
  const absl::Status& status() const { return status_; }
  // What the rows have shown so far.
  RankDoubts Doubts() const;

  // Makes the table's rows those of these items: launches, events or spans.
  void Choose(std::vector<uint32_t> items) {
    rows = items.size();
    items_ = std::move(items);
  }
  size_t Item(size_t row) const { return items_.empty() ? row : items_[row]; }

  // Into Activity::events, or -1 if the rank has no timing.
  int32_t EventOfLaunch(size_t launch);
  // N for ProfilerStep#N. Other steps count from 1.
  int64_t NumberOfStep(int32_t step);
  int64_t StepOfEvent(size_t event);
  int64_t StepOf(const HostSpan& span);
  // These two take an index into Activity::spans, or kNoSpan, and give it back or null.
  int64_t IfKind(int32_t span, SpanKind kind);
  int64_t OperatorAround(int32_t span);

  SqlText KernelOf(size_t launch);
  SqlText ClassOf(size_t launch);
  SqlText TextOf(TextId text);
  SqlText NameOfSpan(int64_t span);  // null for null and kNoSpan
  SqlText ModuleOf(int32_t frame);

 private:
  const JobShards& job_;
  const std::shared_ptr<const Rank> rank_;
  const std::span<const std::string> step_ranges_;
  std::vector<uint32_t> items_;
  absl::Status status_;

  std::optional<Activity> activity_;
  std::optional<RankSteps> steps_;
  std::vector<int64_t> step_numbers_;
  std::vector<int32_t> event_of_launch_;
  // So that a long name is hashed once, and not in every row.
  std::vector<std::optional<SqlText>> kernels_, classes_, texts_, modules_;
};

}  // namespace purlin
