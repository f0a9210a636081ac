#include "analysis/forecast/rank_work.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/forecast/busy_time.h"
#include "analysis/forecast/counted_work.h"
#include "analysis/forecast/kernel_bounds.h"
#include "analysis/operators/kernel_traits.h"
#include "analysis/operators/rank_operators.h"
#include "base/strings.h"
#include "gpu/kernel_classes.h"

namespace purlin {
namespace {

constexpr double kNanosecondsPerMicrosecond = 1e3;

// For a class of gpu/kernel_classes.h, or the sheet of a modelled operator.
WorkKind KindOfClass(std::string_view name) {
  if (Mentions(name, {"MoE", "Grouped"})) return WorkKind::kExperts;
  if (Mentions(name, {"GEMM", "Linear"})) return WorkKind::kGemm;
  if (Mentions(name, {"SDPA", "Attention"})) return WorkKind::kAttention;
  return Contains(name, "CONV") ? WorkKind::kConvolution : WorkKind::kOther;
}

Demand ForCalls(Demand demand, double calls) {
  for (double& operations : demand.matrix) operations *= calls;
  for (double& operations : demand.vector) operations *= calls;
  demand.bytes *= calls;
  return demand;
}

WorkGroup GroupOfOperator(const RankOperators::Modelled& row) {
  const OperatorWork& work = row.op.work;
  WorkGroup group{.kind = KindOfClass(work.sheet),
                  .name = StrCat(row.op.first_call.name, " ", work.shape),
                  .calls = std::ssize(row.times),
                  .shapes = {work.SimulatedShapes().begin(), work.SimulatedShapes().end()}};
  if (std::isnan(work.bytes)) return group;
  Demand demand{.bytes = work.bytes};
  if (work.precision && !std::isnan(work.flops)) {
    (work.on_matrix_units ? demand.matrix : demand.vector)[*work.precision] = work.flops;
  }
  group.demand = ForCalls(demand, group.calls);
  return group;
}

WorkGroup GroupOfEvent(const GpuEvent& event, const std::string& name, int64_t tokens) {
  WorkGroup group{.name = name};
  if (event.work == KernelWork::kCommunication) {
    group.kind = WorkKind::kCommunication;
    group.leaves_the_gpu = true;
  } else if (event.work == KernelWork::kCopy) {
    group.kind = WorkKind::kCopy;
    group.leaves_the_gpu = CopyLeavesTheGpu(name);
  } else if (event.kind == GpuEvent::Kind::kKernel) {
    group.kind = KindOfClass(ClassOfKernel(name));
    if (group.kind == WorkKind::kGemm && IsExpertsKernel(name)) group.kind = WorkKind::kExperts;
    if (group.kind != WorkKind::kOther)
      group.matrix = DescribeMatrixKernel(name, group.kind, tokens);
  }
  return group;
}

class WorkGrouper {
 public:
  WorkGrouper(const Rank& rank, const Activity& activity, const RankOperators& operators,
              const TransferShapes& transfers, std::vector<std::optional<Demand>> counted)
      : rank_(rank),
        activity_(activity),
        operators_(operators),
        transfers_(transfers),
        tokens_(activity),
        counted_(std::move(counted)) {}

  // Shapes say most about what the simulator can time, and counters about everything else.
  WorkGroup& GroupOf(size_t index) {
    const GpuEvent& event = activity_.events[index];
    const bool computes = event.work == KernelWork::kCompute;
    const int32_t row = computes ? operators_.ModelledOf(index) : -1;
    const bool launched = computes && event.launch >= 0;
    const int64_t shape = launched ? int64_t{rank_.SiteOf(rank_.launches[event.launch]).shape} : -1;
    const bool is_counted = launched && counted_[shape].has_value();
    if (row >= 0 && (!is_counted || !operators_.modelled[row].op.work.SimulatedShapes().empty())) {
      return Find({row, -1, 0, 0}, [&] { return GroupOfOperator(operators_.modelled[row]); });
    }
    const int64_t tokens = computes ? tokens_.Of(event) : 0;
    const auto transfer = transfers_.find(index);
    const bool transfers = transfer != transfers_.end();
    const int64_t message =
        transfers ? messages_.try_emplace(transfer->second, std::ssize(messages_) + 1).first->second
                  : 0;
    WorkGroup& group = Find({-1, shape, event.name, computes ? tokens : message}, [&] {
      WorkGroup made = GroupOfEvent(event, activity_.NameOf(event), tokens);
      if (transfers) made.transfer = transfer->second;
      if (is_counted) made.demand = counted_[shape];
      return made;
    });
    ++group.calls;
    return group;
  }

  int32_t PositionOf(const WorkGroup& group) const {
    return static_cast<int32_t>(&group - groups_.data());
  }

  std::vector<WorkGroup> Finish() && {
    for (WorkGroup& group : groups_) {
      if (group.demand && group.demand->counted)
        group.demand = ForCalls(*group.demand, group.calls);
    }
    return std::move(groups_);
  }

 private:
  // A modelled operator, or else a kernel's launch shape, its name, and its step's tokens or the
  // number of its message.
  using Key = std::tuple<int32_t, int64_t, TextId, int64_t>;

  template <typename Make>
  WorkGroup& Find(const Key& key, Make make) {
    const auto [entry, is_new] = positions_.try_emplace(key, groups_.size());
    if (is_new) groups_.push_back(make());
    return groups_[entry->second];
  }

  const Rank& rank_;
  const Activity& activity_;
  const RankOperators& operators_;
  const TransferShapes& transfers_;
  StepTokens tokens_;
  std::map<CollectiveShape, int64_t> messages_;
  std::vector<std::optional<Demand>> counted_;
  std::map<Key, size_t> positions_;
  std::vector<WorkGroup> groups_;
};

}  // namespace

absl::StatusOr<RankWork> GroupWork(const Rank& rank, const Activity& activity,
                                   const GroupingOptions& options) {
  RankWork work{.operators = RankOperators::Of(
                    {}, rank, activity, {.include_unlinked = true, .device = options.device})};
  std::vector<size_t> events;
  std::vector<GpuInterval> intervals;
  std::vector<Interval> communication;
  for (size_t i = 0; i < activity.events.size(); ++i) {
    const GpuEvent& event = activity.events[i];
    if (event.unlinked && !options.include_unlinked) {
      ++work.unlinked_events;
      continue;
    }
    events.push_back(i);
    intervals.push_back({{event.start, event.end}, event.work});
    if (event.work == KernelWork::kCommunication) communication.push_back(intervals.back().time);
  }
  work.communication_us = UnionLength(std::move(communication)) / kNanosecondsPerMicrosecond;

  ASSIGN_OR_RETURN(auto counted, CountDemands(rank, options.device));
  WorkGrouper grouper(rank, activity, work.operators, options.transfers, std::move(counted));
  const std::vector<double> shares = ShareBusyTime(intervals);
  work.group_of_event.assign(activity.events.size(), -1);
  double communication_kernels_us = 0;
  double changed_kernels_us = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    const double factor = options.factors[events[i]];
    const double time =
        (intervals[i].time.end - intervals[i].time.start) / kNanosecondsPerMicrosecond;
    WorkGroup& group = grouper.GroupOf(events[i]);
    group.kernel_us += time;
    group.launch_us += std::min(time, options.launch_us);
    group.busy_us += shares[i] / kNanosecondsPerMicrosecond;
    group.changed_busy_us += factor * shares[i] / kNanosecondsPerMicrosecond;
    work.group_of_event[events[i]] = grouper.PositionOf(group);
    if (group.kind != WorkKind::kCommunication) continue;
    communication_kernels_us += time;
    changed_kernels_us += factor * time;
  }
  if (communication_kernels_us > 0) {
    work.changed_communication_us =
        work.communication_us * (changed_kernels_us / communication_kernels_us);
  }
  work.groups = std::move(grouper).Finish();
  return work;
}

}  // namespace purlin
