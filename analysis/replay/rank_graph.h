// One rank's recording as a graph of dependencies, which can be run again with other durations.
//
//   host thread   o--o launch o--o launch o----o synchronise ..........o--o
//   compute                  \|gemm......|\|gelu.|                    /
//   network                                      \|allreduce........|/
//
// A node is a moment on a host thread (host_timeline.h), or the end of a GPU event. It comes after
// the latest of its edges, each of which is an earlier node plus a delay. The edge that decided in
// the recording gets the recorded delay, and the others get the rank's usual one. A delay that no
// recorded dependency explains is labelled kUnexplained, and no change shortens it.
//
// Every delay and duration has a label, which says what kind of time it is and where it comes from.
// A replay changes times by label. Times are nanoseconds from the rank's first node.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/collectives/rank_collectives.h"
#include "analysis/operators/activity.h"
#include "analysis/operators/rank_operators.h"
#include "analysis/operators/serving_batches.h"
#include "analysis/replay/dependencies.h"

namespace purlin {

enum class TimeKind : uint8_t {
  kKernel,
  kTransfer,  // of a collective, a send or a receive
  kCopy,
  kLaunch,  // the host issues work: short stretches between its calls, and the calls themselves
  kHost,    // a long stretch of host code without a call to the GPU
  kInput,
  kAllocator,
  kSync,
  kLatency,    // from a launch to its kernel, and between queued kernels
  kLateStart,  // another rank began its recording after this one began its step
  kUnexplained,
};
inline constexpr size_t kTimeKinds = static_cast<size_t>(TimeKind::kUnexplained) + 1;

// Begins the name of a long stretch that no range or function is around.
inline constexpr std::string_view kUnnamedCode = "unnamed code";

// Begins the name of the launch calls that take as long as a long stretch.
inline constexpr std::string_view kSlowCalls = "slow calls of ";

// The first three members tell labels apart. The others are from the first occurrence.
struct TimeLabel {
  TimeKind kind = TimeKind::kLatency;
  std::string name;     // of the kernel, collective, copy, operator, range, function or call
  std::string context;  // a kernel's operator and shape, a copy's operator, or a sync's call
  std::string module;
  std::string python;
  bool several_modules = false;
};

// What one rank spent under a label in its steady steps.
struct LabelUse {
  uint32_t label = 0;  // into RankGraph::labels, and into the job's once the rank is part of one
  int64_t count = 0;
  double ns = 0;      // for a call that blocks, with its wait
  double factor = 1;  // the mean of GraphInput::event_factors, weighted by time
};

// A communication kernel, or an exchange between hosts. Only here does a rank depend on others.
struct Port {
  double start = 0;
  double end = 0;
  uint32_t node = 0;
  uint32_t event = 0;  // into Activity::events; the exchanges are numbered after those
  uint32_t label = 0;
  bool may_leave_early = false;   // as a sender may, before the other side has arrived
  int32_t node_event = kNoEvent;  // as its node has it
};

// A step ends when both the host and the GPU are done with it. It begins when the host has entered
// it, and the GPU is done with earlier work. The first four members are nodes.
struct ReplayStep {
  uint32_t host_start = 0;
  uint32_t host_end = 0;
  uint32_t start = 0;
  uint32_t end = 0;
  double recorded_start = 0;
  double recorded_ns = 0;
  std::array<double, kTimeKinds> host_ns{};  // what the main thread did, without waits for the GPU
};

struct RankGraph {
  int64_t origin = 0;  // the time of its first node, on the rank's clock
  Dependencies dependencies;
  std::vector<TimeLabel> labels;
  std::vector<LabelUse> uses;        // one for each label
  std::vector<Port> ports;           // in order of node
  RankCollectives host_collectives;  // only its kinds and sequences are set
  // The steady ones. A recording without steps is one step, and an empty one has none.
  std::vector<ReplayStep> steps;
  std::vector<bool> in_steady_step;   // for each of Activity::events
  std::vector<ServingBatch> batches;  // for each step, if the rank serves a model
  bool has_marked_steps = false;
  bool has_calls = false;  // GPU work can be traced back to the host
  bool has_kernels = false;
};

struct GraphInput {
  const Activity& activity;
  std::span<const RankCollectives> collectives;
  std::span<const std::string> step_ranges;  // as RankSteps::Of takes them
  const RankOperators* operators = nullptr;  // if given, kernels are labelled by shape too
  std::span<const double> event_factors;     // empty, or one for each event
  std::optional<ServingPhase> phase;         // if set, only the batches of this phase are steady
  std::span<const int32_t> event_numbers;    // if given, what the nodes call each event
};

// It fails only if a large graph cannot be written to a temporary file.
absl::StatusOr<RankGraph> BuildRankGraph(const GraphInput& input);

// The context of the labels of an operator's kernels: "aten::mm bf16 64x64x64".
std::string NameOfShape(const ModelledOperator& op);
// The name in a transfer's label. `kernel` stands in if the collective has none.
std::string NameOfCollective(const CollectiveKind& kind, const std::string& kernel);

}  // namespace purlin
