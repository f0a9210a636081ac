#include "analysis/operators/ranges.h"

#include <algorithm>
#include <string>
#include <tuple>

namespace purlin {
namespace {

constexpr int64_t kShownRanges = 15;

}  // namespace

RangeTotals RangeTotals::Of(const Activity& activity, bool include_unlinked) {
  RangeTotals totals;
  totals.tree_ = SpanTree::OfRanges(activity, include_unlinked);
  std::vector<uint32_t> kernel_of_text(activity.texts.size());
  std::vector<uint32_t> label_of_text(activity.texts.size());
  const auto label_of = [&](const HostSpan& range) {
    uint32_t& label = label_of_text[range.name];
    if (label == 0) label = totals.names_.Intern(LabelOfRange(activity.NameOf(range)));
    return label;
  };
  for (const GpuEvent& event : activity.events) {
    if (event.kind != GpuEvent::Kind::kKernel || (event.unlinked && !include_unlinked)) continue;
    uint32_t& kernel = kernel_of_text[event.name];
    if (kernel == 0) kernel = totals.names_.Intern(activity.NameOf(event));
    const uint32_t label = event.range == kNoSpan ? 0 : label_of(activity.spans[event.range]);
    totals.kernels_[{label, kernel}].Add(event.end - event.start);
  }
  return totals;
}

void RangeTotals::Merge(const RangeTotals& other, double weight) {
  tree_.Merge(other.tree_, weight);
  std::vector<uint32_t> names(other.names_.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = names_.Intern(other.names_[i]);
  for (const auto& [key, time] : other.kernels_) {
    kernels_[{names[key.first], names[key.second]}].Add(time, weight);
  }
}

void RangeTotals::AddTables(Report& report) const {
  tree_.AddTable("range_tree", "Time by Nested Range", "Range", report).hidden = !tree_.has_work();
  AddKernelsByRange(report);
  report.tables.back().hidden = !tree_.has_work();
}

void RangeTotals::AddKernelsByRange(Report& report) const {
  std::vector<std::pair<Pair, WeightedTime>> rows(kernels_.begin(), kernels_.end());
  std::ranges::sort(rows, [&](const auto& a, const auto& b) {
    return std::tie(b.second.weighted, names_[a.first.first], names_[a.first.second]) <
           std::tie(a.second.weighted, names_[b.first.first], names_[b.first.second]);
  });
  double total = 0;
  for (const auto& [key, time] : rows) total += time.weighted;

  Table& table = report.AddTable("ranges", "Kernels by Innermost Range",
                                 {{"Range"},
                                  {"Kernel_Name", Style::kName},
                                  {"Count"},
                                  {"Sum(ns)", Style::kNanoseconds},
                                  {"Mean(ns)", Style::kNanoseconds},
                                  {"Percent"}});
  table.shown_rows = kShownRanges;
  for (const auto& [key, time] : rows) {
    table.rows.push_back({key.first == 0 ? Cell() : Cell(names_[key.first]), names_[key.second],
                          time.count, WholeIfExact(time.weighted),
                          time.plain / static_cast<double>(time.count),
                          100 * time.weighted / total});
  }
}

}  // namespace purlin
