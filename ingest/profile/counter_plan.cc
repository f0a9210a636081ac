#include "ingest/profile/counter_plan.h"

#include <algorithm>
#include <set>

#include "base/strings.h"
#include "gpu/metrics/catalogue.h"
#include "gpu/roofline_counters.h"

namespace purlin {
namespace {

// As rocprof-compute numbers its blocks.
constexpr int kRooflineBlock = 4;

std::string DefinitionsOf(const std::vector<CounterNames>& passes, const TargetGpu& gpu) {
  std::string entries;
  for (const CounterNames& pass : passes) {
    for (const std::string& counter : pass) {
      const std::string expression = CounterExpression(counter, gpu.channels_per_die);
      if (expression.empty()) continue;
      absl::StrAppendFormat(&entries,
                            "  - {name: \"%s\", description: \"\", properties: [], definitions: "
                            "[{architectures: [%s], expression: \"%s\"}]}\n",
                            counter, gpu.gfx, expression);
    }
  }
  if (entries.empty()) return "";
  return "rocprofiler-sdk:\n  counters-schema-version: 1\n  counters:\n" + entries;
}

absl::StatusOr<MetricCatalogue> ChooseMetrics(const TargetGpu& gpu, const WantedMetrics& wanted) {
  ASSIGN_OR_RETURN(const MetricCatalogue all,
                   BuiltInMetrics({.arch = gpu.gfx, .l2_channels = gpu.l2_channels}));
  if (wanted.scope != WantedMetrics::Scope::kBlocks) return all.Select({StrCat(kRooflineBlock)});
  ASSIGN_OR_RETURN(MetricCatalogue chosen, all.Select(wanted.selectors));
  std::erase_if(chosen.blocks, [&](const MetricBlock& block) {
    return wanted.without_roofline && block.id == kRooflineBlock;
  });
  return chosen;
}

}  // namespace

absl::StatusOr<CounterPlan> PlanCounters(const TargetGpu& gpu, const WantedMetrics& wanted,
                                         bool can_define) {
  if (wanted.scope == WantedMetrics::Scope::kRoofline) {
    if (gpu.has_roofline)
      return CounterPlan{.passes = RooflinePasses(gpu.gfx), .has_roofline = true};
    return FailedPrecondition(
        "%s has no measured roofline; -n NAME or -b BLOCK collects its counter metrics", gpu.name);
  }
  ASSIGN_OR_RETURN(const MetricCatalogue metrics, ChooseMetrics(gpu, wanted));
  CounterPlan plan;
  std::vector<CounterNames> groups;
  for (const MetricBlock& block : metrics.blocks) {
    plan.blocks.push_back(block.id);
    plan.has_roofline |= block.id == kRooflineBlock && gpu.has_roofline;
    for (const MetricTable& table : block.tables) {
      for (const Metric& metric : table.metrics) groups.push_back(metric.Counters());
    }
  }
  if (wanted.scope == WantedMetrics::Scope::kBlocks && wanted.selectors.empty() &&
      !wanted.without_roofline) {
    plan.blocks.clear();
  }
  if (plan.has_roofline) std::ranges::copy(RooflinePasses(gpu.gfx), std::back_inserter(groups));

  std::set<std::string> unavailable;
  for (CounterNames& group : groups) {
    for (std::string& counter : group) {
      std::string name = ProfilerCounterName(gpu.gfx, counter);
      if (!can_define && !CounterExpression(name, gpu.channels_per_die).empty()) name.clear();
      if (name.empty()) unavailable.insert(counter.substr(0, counter.find('[')));
      counter = std::move(name);
    }
    std::erase(group, "");
  }
  plan.unavailable.assign(unavailable.begin(), unavailable.end());
  ASSIGN_OR_RETURN(plan.passes, PackCounters(gpu.gfx, groups));
  plan.definitions = DefinitionsOf(plan.passes, gpu);
  return plan;
}

}  // namespace purlin
