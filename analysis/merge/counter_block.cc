#include "analysis/merge/counter_block.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "shard/column_chunk.h"

namespace purlin {

std::vector<std::vector<uint32_t>> LaunchBatches(const Rank& rank,
                                                 const std::function<bool(const Launch&)>& keep) {
  std::vector<std::vector<uint32_t>> batches;
  for (size_t first = 0; first < rank.launches.size(); first += kRowsPerGroup) {
    std::vector<uint32_t> batch;
    for (size_t i = first; i < std::min(first + kRowsPerGroup, rank.launches.size()); ++i) {
      if (!keep || keep(rank.launches[i])) batch.push_back(i);
    }
    if (!batch.empty()) batches.push_back(std::move(batch));
  }
  return batches;
}

CounterBlock::CounterBlock(const Rank& rank, std::span<const uint32_t> launches)
    : rank_(rank), size_(launches.size()), plans_(rank.passes.size()) {
  for (size_t index = 0; index < rank.passes.size(); ++index) {
    const CounterPass& pass = rank.passes[index];
    std::vector<GroupPlan>& plans = plans_[index];
    GroupPlan* plan = nullptr;
    for (uint32_t position = 0; position < launches.size(); ++position) {
      if (pass.rows[launches[position]] == kNoRow) continue;
      const auto row = static_cast<size_t>(pass.rows[launches[position]]);
      if (plan == nullptr || row < pass.table->group_start(plan->group) ||
          row >= pass.table->group_start(plan->group + 1)) {
        const size_t group = pass.table->GroupOf(row);
        const auto known = std::ranges::find(plans, group, &GroupPlan::group);
        plan = known != plans.end() ? &*known : &plans.emplace_back(GroupPlan{group});
      }
      plan->picks.push_back(
          {position, static_cast<uint32_t>(row - pass.table->group_start(plan->group))});
    }
    if (plans.size() == 1 && plan->picks.size() == size_ &&
        pass.table->group_rows(plan->group) == size_) {
      plan->whole =
          std::ranges::all_of(plan->picks, [](const Pick& p) { return p.position == p.row; });
    }
  }
}

absl::Status CounterBlock::Read(uint32_t counter, std::span<double> out) const {
  out = out.first(size_);
  const std::vector<CounterColumn>& columns = rank_.counter_columns[counter];
  std::array<double, kRowsPerGroup> stored;
  for (const CounterColumn& column : columns) {
    const ShardTable& table = *rank_.passes[column.pass].table;
    const std::vector<GroupPlan>& plans = plans_[column.pass];
    if (&column == columns.data()) {
      if (!plans.empty() && plans[0].whole) {
        RETURN_IF_ERROR(table.ReadGroup(plans[0].group, column.column, out));
        continue;
      }
      std::ranges::fill(out, kNullDouble);
    } else if (std::ranges::none_of(out, [](double value) { return std::isnan(value); })) {
      break;
    }
    for (const GroupPlan& plan : plans) {
      RETURN_IF_ERROR(table.ReadGroup(plan.group, column.column, std::span<double>(stored)));
      for (const Pick& pick : plan.picks) {
        if (std::isnan(out[pick.position])) out[pick.position] = stored[pick.row];
      }
    }
  }
  if (columns.empty()) std::ranges::fill(out, kNullDouble);
  return absl::OkStatus();
}

}  // namespace purlin
