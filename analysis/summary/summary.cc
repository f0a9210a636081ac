#include "analysis/summary/summary.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/merge/rank_census.h"
#include "analysis/merge/scan.h"
#include "analysis/merge/timeline.h"
#include "analysis/operators/steps.h"
#include "analysis/summary/program_parts.h"

namespace purlin {
namespace {

Shape KeyOf(const pb::LaunchShape& s) {
  const auto field = [](bool has, int64_t value) { return has ? value : kNullInt; };
  return {.grid = field(s.has_grid(), s.grid()),
          .workgroup = field(s.has_workgroup(), s.workgroup()),
          .lds = field(s.has_lds_bytes(), s.lds_bytes()),
          .scratch = field(s.has_scratch_bytes(), s.scratch_bytes()),
          .vgprs = field(s.has_vgprs(), s.vgprs()),
          .accum_vgprs = field(s.has_accum_vgprs(), s.accum_vgprs()),
          .sgprs = field(s.has_sgprs(), s.sgprs())};
}

// `order` lists the merger's counters by name. A shape without counters stores none.
void ReorderCounters(const std::vector<uint32_t>& order, pb::ShapeSummary& shape) {
  google::protobuf::RepeatedField<double> sums;
  google::protobuf::RepeatedField<int64_t> launches;
  sums.Swap(shape.mutable_counter_sums());
  launches.Swap(shape.mutable_counter_launches());
  if (std::ranges::all_of(launches, [](int64_t count) { return count == 0; })) return;
  for (const int id : order) {
    shape.add_counter_sums(id < sums.size() ? sums[id] : 0);
    shape.add_counter_launches(id < launches.size() ? launches[id] : 0);
  }
}

}  // namespace

void SummaryMerger::Add(const pb::Summary& summary) {
  merged_.mutable_ranks()->MergeFrom(summary.ranks());
  merged_.mutable_skips()->MergeFrom(summary.skips());
  merged_.set_expected_ranks(std::max(merged_.expected_ranks(), summary.expected_ranks()));
  AddTimeline(summary.timeline(), *merged_.mutable_timeline());
  AddSteps(summary);
  for (const pb::ProgramPart& part : summary.operators()) AddProgramPart(part, operators_);
  for (const pb::ProgramPart& part : summary.modules()) AddProgramPart(part, modules_);

  std::vector<uint32_t> counter_ids;
  for (const std::string& name : summary.counter_names()) {
    counter_ids.push_back(counters_.Intern(name));
  }
  const bool timed = std::ranges::any_of(
      summary.ranks(), [](const pb::RankRow& row) { return row.timing() != pb::RankRow::NONE; });
  for (const pb::KernelSummary& part : summary.kernels()) {
    const auto [entry, added] = (timed ? kernels_ : untimed_kernels_).try_emplace(part.name());
    pb::KernelSummary& totals = entry->second.totals;
    if (added) {
      totals.set_name(part.name());
      totals.set_position(part.position());
    }
    totals.set_count(totals.count() + part.count());
    totals.set_total_ns(totals.total_ns() + part.total_ns());
    totals.set_longest_absence_ns(totals.longest_absence_ns() + part.longest_absence_ns());
    totals.set_ranks(totals.ranks() + part.ranks());
    for (const pb::ShapeSummary& shape : part.shapes()) {
      AddShape(shape, counter_ids, entry->second.shapes[KeyOf(shape.shape())]);
    }
    totals.set_step_launches(totals.step_launches() + part.step_launches());
    totals.set_step_total_ns(totals.step_total_ns() + part.step_total_ns());
    for (const pb::OperatorUse& use : part.operators()) {
      const auto [known, is_new] =
          entry->second.operators.try_emplace({use.name(), use.shape()}, use);
      if (is_new) continue;
      known->second.set_count(known->second.count() + use.count());
      known->second.set_total_ns(known->second.total_ns() + use.total_ns());
    }
  }
}

void SummaryMerger::AddSteps(const pb::Summary& summary) {
  if (!summary.has_steady_steps()) return;
  AddStepTotals(summary.steady_steps(), *merged_.mutable_steady_steps());
  for (const pb::StepSummary& step : summary.steps()) {
    const auto [entry, added] = steps_.try_emplace(step.name(), merged_.steps_size());
    if (added) merged_.add_steps()->set_name(step.name());
    pb::StepSummary& total = *merged_.mutable_steps(entry->second);
    AddStepTotals(step.totals(), *total.mutable_totals());
    total.set_warm_up_ranks(total.warm_up_ranks() + step.warm_up_ranks());
  }
}

void SummaryMerger::AddShape(const pb::ShapeSummary& shape,
                             const std::vector<uint32_t>& counter_ids, pb::ShapeSummary& total) {
  if (total.count() == 0) {
    *total.mutable_shape() = shape.shape();
    total.set_min_ns(shape.min_ns());
  }
  total.set_count(total.count() + shape.count());
  total.set_total_ns(total.total_ns() + shape.total_ns());
  total.set_min_ns(std::min(total.min_ns(), shape.min_ns()));
  total.set_max_ns(std::max(total.max_ns(), shape.max_ns()));
  total.set_typical_total_ns(total.typical_total_ns() + shape.typical_total_ns());
  total.set_capped_total_ns(total.capped_total_ns() + shape.capped_total_ns());
  AddCounters(shape, counter_ids, total);
}

void SummaryMerger::AddCounters(const pb::ShapeSummary& shape,
                                const std::vector<uint32_t>& counter_ids, pb::ShapeSummary& total) {
  if (shape.counter_sums().empty()) return;
  total.mutable_counter_sums()->Resize(static_cast<int>(counters_.size()), 0);
  total.mutable_counter_launches()->Resize(static_cast<int>(counters_.size()), 0);
  for (int i = 0; i < shape.counter_sums_size(); ++i) {
    total.mutable_counter_sums()->mutable_data()[counter_ids[i]] += shape.counter_sums(i);
    total.mutable_counter_launches()->mutable_data()[counter_ids[i]] += shape.counter_launches(i);
  }
}

// Launches without a time would lower the time per launch, so beside timed ones they add only their
// counters, which have counts of their own.
void SummaryMerger::AddUntimedKernels() {
  if (kernels_.empty()) {
    kernels_ = std::move(untimed_kernels_);
    return;
  }
  std::vector<uint32_t> same_ids(counters_.size());
  std::iota(same_ids.begin(), same_ids.end(), 0);
  for (const auto& [name, untimed] : untimed_kernels_) {
    const auto kernel = kernels_.find(name);
    if (kernel == kernels_.end()) continue;
    for (const auto& [key, shape] : untimed.shapes) {
      const auto total = kernel->second.shapes.find(key);
      if (total != kernel->second.shapes.end()) AddCounters(shape, same_ids, total->second);
    }
  }
}

void SummaryMerger::MoveKernels(std::map<std::string, Kernel>& kernels,
                                pb::Summary& summary) const {
  std::vector<uint32_t> order(counters_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t id) -> const std::string& { return counters_[id]; });
  for (const uint32_t id : order) summary.add_counter_names(counters_[id]);
  for (auto& [name, kernel] : kernels) {
    pb::KernelSummary& out = *summary.add_kernels() = std::move(kernel.totals);
    for (auto& [key, shape] : kernel.shapes) {
      ReorderCounters(order, shape);
      *out.add_shapes() = std::move(shape);
    }
    for (auto& [key, use] : kernel.operators) *out.add_operators() = std::move(use);
  }
}

void SummaryMerger::MoveProgramParts() {
  for (auto& [name, part] : operators_) *merged_.add_operators() = std::move(part);
  for (auto& [name, part] : modules_) *merged_.add_modules() = std::move(part);
}

RangeSummary SummaryMerger::FinishRange() && {
  RangeSummary range;
  if (!untimed_kernels_.empty()) MoveKernels(untimed_kernels_, range.untimed);
  MoveKernels(kernels_, merged_);
  MoveProgramParts();
  range.timed = std::move(merged_);
  return range;
}

pb::Summary SummaryMerger::Finish(int expected_ranks) && {
  AddUntimedKernels();
  merged_.set_version(kSummaryVersion);
  if (expected_ranks > 0) merged_.set_expected_ranks(expected_ranks);
  MoveKernels(kernels_, merged_);
  MoveProgramParts();
  std::ranges::sort(*merged_.mutable_steps(), NaturalLess, &pb::StepSummary::name);
  return std::move(merged_);
}

void WarnOfRanks(const pb::Summary& summary, const std::string& job, bool one_rank_chosen,
                 Diagnostics& diagnostics) {
  RankCensus census;
  for (const pb::RankRow& row : summary.ranks())
    census.Add(row.rank(), 0, row.launches(), row.timing() != pb::RankRow::NONE);
  census.Warn(
      {.name = job, .expected_ranks = summary.expected_ranks(), .one_rank_chosen = one_rank_chosen},
      diagnostics);
}

std::vector<std::string> WarningsOf(const pb::SourceSummary::Job& job) {
  Diagnostics diagnostics;
  const JobShards place = {.name = job.name()};
  for (const pb::Skip& skip : job.summary().skips()) diagnostics.Add(place, skip);
  WarnOfRanks(job.summary(), job.name(), job.one_rank_chosen(), diagnostics);
  return diagnostics.Warnings();
}

}  // namespace purlin
