#include "worker/operators/ranges.h"

#include <algorithm>
#include <string>
#include <tuple>

namespace purlin {
namespace {

// A program that pushes ranges and never pops them would make a tree as deep as its run is long.
constexpr uint32_t kMostDepth = 32;
constexpr int64_t kShownRows = 20;
constexpr int64_t kShownTreeRows = 40;

// Steps have a table of their own, and here would only repeat every row.
std::string_view LabelOf(std::string_view name) {
  if (name.empty()) return "(unnamed)";
  return name.starts_with("ProfilerStep#") ? "ProfilerStep" : name;
}

}  // namespace

void RangeTotals::Time::Add(int64_t nanoseconds) {
  ++count;
  plain += static_cast<double>(nanoseconds);
  weighted = plain;
}

void RangeTotals::Time::Add(const Time& other, double weight) {
  count += other.count;
  plain += other.plain;
  weighted += weight * other.weighted;
}

uint32_t RangeTotals::Child(uint32_t parent, uint32_t name) {
  if (nodes_[parent].depth == kMostDepth) parent = nodes_[parent].parent;
  const auto [child, added] = children_.try_emplace({parent, name}, nodes_.size());
  if (added) nodes_.push_back({.parent = parent, .name = name, .depth = nodes_[parent].depth + 1});
  return child->second;
}

RangeTotals RangeTotals::Of(const Activity& activity) {
  RangeTotals totals;
  std::vector<uint32_t> node_of_span(activity.spans.size());
  const auto node_of = [&](int32_t span) { return span == kNoSpan ? 0 : node_of_span[span]; };
  for (size_t i = 0; i < activity.spans.size(); ++i) {
    const HostSpan& span = activity.spans[i];
    if (span.kind != SpanKind::kRange && span.kind != SpanKind::kFreeRange) continue;
    const uint32_t name = totals.names_.Intern(LabelOf(activity.NameOf(span)));
    node_of_span[i] = totals.Child(node_of(span.range), name);
    if (span.start != kNullInt) totals.nodes_[node_of_span[i]].host.Add(span.end - span.start);
  }
  std::vector<uint32_t> name_of_text(activity.texts.size());
  for (const GpuEvent& event : activity.events) {
    if (event.kind != GpuEvent::Kind::kKernel) continue;
    uint32_t& kernel = name_of_text[event.name];
    if (kernel == 0) kernel = totals.names_.Intern(activity.NameOf(event));
    Node& node = totals.nodes_[node_of(event.range)];
    node.kernels.Add(event.end - event.start);
    totals.kernels_[{node.name, kernel}].Add(event.end - event.start);
  }
  return totals;
}

void RangeTotals::Merge(const RangeTotals& other, double weight) {
  std::vector<uint32_t> names(other.names_.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = names_.Intern(other.names_[i]);
  std::vector<uint32_t> nodes(other.nodes_.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& theirs = other.nodes_[i];
    if (i > 0) nodes[i] = Child(nodes[theirs.parent], names[theirs.name]);
    nodes_[nodes[i]].host.Add(theirs.host, weight);
    nodes_[nodes[i]].kernels.Add(theirs.kernels, weight);
  }
  for (const auto& [key, time] : other.kernels_) {
    kernels_[{names[key.first], names[key.second]}].Add(time, weight);
  }
}

void RangeTotals::AddTables(Report& report) const {
  AddTree(report);
  AddKernelsByRange(report);
  const bool any = std::ranges::any_of(
      nodes_, [](const Node& node) { return node.depth > 0 && node.kernels.count > 0; });
  for (const char* id : {"range_tree", "ranges"}) report.FindTable(id)->hidden = !any;
}

void RangeTotals::AddTree(Report& report) const {
  std::vector<Time> within(nodes_.size());
  std::vector<std::vector<uint32_t>> children(nodes_.size());
  for (uint32_t i = nodes_.size(); i-- > 0;) {
    within[i].Add(nodes_[i].kernels, 1);
    if (i == 0) break;
    within[nodes_[i].parent].Add(within[i], 1);
    children[nodes_[i].parent].push_back(i);
  }
  Table& table = report.AddTable("range_tree", "Time by Nested Range",
                                 {{"Nested_Range"},
                                  {.name = "Range", .hidden = true},
                                  {.name = "Path", .hidden = true},
                                  {.name = "Depth", .hidden = true},
                                  {"Calls"},
                                  {"Host(ns)", Style::kNanoseconds},
                                  {"Kernels"},
                                  {"Sum(ns)", Style::kNanoseconds},
                                  {"Self(ns)", Style::kNanoseconds},
                                  {"Percent"}});
  table.shown_rows = kShownTreeRows;
  table.note =
      "Sum is the GPU time of kernels launched in a range or those within it; Self leaves out "
      "the latter. Host is how long the range was open.";

  const auto cheaper = [&](uint32_t a, uint32_t b) {
    return std::tie(within[a].weighted, nodes_[a].host.weighted, names_[nodes_[b].name]) <
           std::tie(within[b].weighted, nodes_[b].host.weighted, names_[nodes_[a].name]);
  };
  std::vector<std::string> paths(kMostDepth + 1);  // by depth, down to the current node
  for (std::vector<uint32_t> pending = {0}; !pending.empty();) {
    const uint32_t id = pending.back();
    pending.pop_back();
    std::ranges::sort(children[id], cheaper);
    pending.insert(pending.end(), children[id].begin(), children[id].end());
    if (id == 0) continue;
    const Node& node = nodes_[id];
    const std::string& name = names_[node.name];
    paths[node.depth] = node.depth == 1 ? name : StrCat(paths[node.depth - 1], " > ", name);
    const bool timed = node.host.count > 0;
    table.rows.push_back({StrCat(std::string(size_t{2} * (node.depth - 1), ' '), name), name,
                          paths[node.depth], node.depth, timed ? Cell(node.host.count) : Cell(),
                          timed ? WholeIfExact(node.host.weighted) : Cell(), within[id].count,
                          WholeIfExact(within[id].weighted), WholeIfExact(node.kernels.weighted),
                          100 * within[id].weighted / within[0].weighted});
  }
  if (const Time& outside = nodes_[0].kernels; outside.count > 0) {
    const Cell sum = WholeIfExact(outside.weighted);
    table.rows.push_back({"(outside any range)", Cell(), Cell(), 0, Cell(), Cell(), outside.count,
                          sum, sum, 100 * outside.weighted / within[0].weighted});
  }
}

void RangeTotals::AddKernelsByRange(Report& report) const {
  std::vector<std::pair<Pair, Time>> rows(kernels_.begin(), kernels_.end());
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
  table.shown_rows = kShownRows;
  for (const auto& [key, time] : rows) {
    table.rows.push_back({key.first == 0 ? Cell() : Cell(names_[key.first]), names_[key.second],
                          time.count, WholeIfExact(time.weighted),
                          time.plain / static_cast<double>(time.count),
                          100 * time.weighted / total});
  }
}

}  // namespace purlin
