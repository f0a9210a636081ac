#include "analysis/operators/span_tree.h"

#include <algorithm>
#include <string>
#include <tuple>

#include "analysis/operators/python_frames.h"
#include "base/cancellation.h"
#include "base/strings.h"

namespace purlin {
namespace {

// A program that pushes ranges and never pops them would make a tree as deep as its run is long.
// Deeper spans are filed at this depth, which by judgement is more than anybody reads.
constexpr uint32_t kMaxDepth = 32;

}  // namespace

std::string_view LabelOfRange(std::string_view name) {
  if (name.empty()) return "(unnamed)";
  return name.starts_with("ProfilerStep#") ? kStepLabel : name;
}

void WeightedTime::Add(int64_t nanoseconds) {
  ++count;
  plain += static_cast<double>(nanoseconds);
  weighted = plain;
}

void WeightedTime::Add(const WeightedTime& other, double weight) {
  count += other.count;
  plain += other.plain;
  weighted += weight * other.weighted;
}

uint32_t SpanTree::Child(uint32_t parent, std::string_view name) {
  if (nodes_[parent].depth == kMaxDepth) parent = nodes_[parent].parent;
  const uint32_t id = names_.Intern(name);
  const auto [child, added] = children_.try_emplace({parent, id}, nodes_.size());
  if (added) nodes_.push_back({.parent = parent, .name = id, .depth = nodes_[parent].depth + 1});
  return child->second;
}

uint32_t SpanTree::AddCall(uint32_t parent, std::string_view name, const HostSpan& span) {
  const uint32_t child = Child(parent, name);
  if (span.start != kNullInt) nodes_[child].host.Add(span.end - span.start);
  // A range without times is only the label of some launches.
  if (span.start != kNullInt || span.kind == SpanKind::kOperator) ++nodes_[child].calls;
  return child;
}

SpanTree SpanTree::OfRanges(const Activity& activity, bool include_unlinked) {
  SpanTree tree;
  std::vector<uint32_t> node_of_span(activity.spans.size());
  const auto node_of = [&](int32_t span) { return span == kNoSpan ? 0 : node_of_span[span]; };
  std::vector<int32_t> pending;  // a range and those around it that have no node yet
  for (int32_t i = 0; i < std::ssize(activity.spans); ++i) {
    const SpanKind kind = activity.spans[i].kind;
    if (kind != SpanKind::kRange && kind != SpanKind::kFreeRange) continue;
    for (int32_t at = i; at != kNoSpan && node_of_span[at] == 0; at = activity.spans[at].range) {
      pending.push_back(at);
    }
    for (; !pending.empty(); pending.pop_back()) {
      const HostSpan& span = activity.spans[pending.back()];
      node_of_span[pending.back()] =
          tree.AddCall(node_of(span.range), LabelOfRange(activity.NameOf(span)), span);
    }
  }
  for (const GpuEvent& event : activity.events) {
    UnwindIfCancelled();
    if (event.kind != GpuEvent::Kind::kKernel || (event.unlinked && !include_unlinked)) continue;
    tree.nodes_[node_of(event.range)].kernels.Add(event.end - event.start);
  }
  return tree;
}

SpanTree SpanTree::OfOperators(const Activity& activity, bool include_unlinked) {
  const std::vector<HostSpan>& spans = activity.spans;
  std::vector<bool> launches(spans.size());
  for (const GpuEvent& event : activity.events) {
    UnwindIfCancelled();
    for (int32_t span = event.owner; span != kNoSpan && !launches[span];
         span = spans[span].parent) {
      launches[span] = true;
    }
  }
  SpanTree tree;
  std::vector<uint32_t> node_of_span(spans.size());
  const auto node_of = [&](int32_t span) { return span == kNoSpan ? 0 : node_of_span[span]; };
  for (size_t i = 0; i < spans.size(); ++i) {
    if (!launches[i]) continue;
    node_of_span[i] = node_of(spans[i].parent);
    if (spans[i].kind != SpanKind::kOperator) continue;
    node_of_span[i] = tree.AddCall(node_of_span[i], activity.NameOf(spans[i]), spans[i]);
  }
  for (const GpuEvent& event : activity.events) {
    UnwindIfCancelled();
    if (event.unlinked && !include_unlinked) continue;
    tree.nodes_[node_of(event.owner)].kernels.Add(event.end - event.start);
  }
  return tree;
}

SpanTree SpanTree::OfModules(const Activity& activity, bool include_unlinked) {
  const std::vector<PythonFrame>& frames = activity.frames;
  SpanTree tree;
  std::vector<uint32_t> node_of_frame(frames.size());
  std::vector<int32_t> pending;  // a module and those around it that have no node yet
  const auto node_of = [&](int32_t frame) {
    int32_t at = frame == kNoFrame ? kNoFrame : frames[frame].module;
    for (; at != kNoFrame && node_of_frame[at] == 0; at = frames[at].outer_module) {
      pending.push_back(at);
    }
    uint32_t node = at == kNoFrame ? 0 : node_of_frame[at];
    for (; !pending.empty(); pending.pop_back()) {
      node = node_of_frame[pending.back()] = tree.Child(node, ModuleName(activity, pending.back()));
    }
    return node;
  };
  for (const int32_t frame : activity.frames_by_time) {
    if (frames[frame].module != frame) continue;
    const uint32_t node = node_of(frame);
    ++tree.nodes_[node].calls;
    tree.nodes_[node].host.Add(frames[frame].end - frames[frame].start);
  }
  for (const GpuEvent& event : activity.events) {
    UnwindIfCancelled();
    if (event.kind != GpuEvent::Kind::kKernel || (event.unlinked && !include_unlinked)) continue;
    uint32_t node = node_of(FrameOf(activity, event));
    // A graph may be captured outside any module, and replayed within one.
    if (node == 0 && event.cause != kNoSpan) node = node_of(activity.spans[event.cause].frame);
    tree.nodes_[node].kernels.Add(event.end - event.start);
    if (IsBackward(activity, event)) tree.nodes_[node].backward.Add(event.end - event.start);
  }
  return tree;
}

void SpanTree::Merge(const SpanTree& other, double weight) {
  std::vector<uint32_t> nodes(other.nodes_.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& theirs = other.nodes_[i];
    if (i > 0) nodes[i] = Child(nodes[theirs.parent], other.names_[theirs.name]);
    Node& ours = nodes_[nodes[i]];
    ours.calls += theirs.calls;
    ours.host.Add(theirs.host, weight);
    ours.kernels.Add(theirs.kernels, weight);
    ours.backward.Add(theirs.backward, weight);
  }
}

bool HasWork(std::span<const SpanTime> tree) {
  return std::ranges::any_of(
      tree, [](const SpanTime& span) { return span.depth > 0 && span.self.count > 0; });
}

std::vector<SpanTime> SpanTree::Flatten() const {
  std::vector<WeightedTime> within(nodes_.size());
  std::vector<WeightedTime> backward(nodes_.size());
  std::vector<std::vector<uint32_t>> children(nodes_.size());
  for (uint32_t i = nodes_.size(); i-- > 0;) {
    within[i].Add(nodes_[i].kernels, 1);
    backward[i].Add(nodes_[i].backward, 1);
    if (i == 0) break;
    backward[nodes_[i].parent].Add(backward[i], 1);
    within[nodes_[i].parent].Add(within[i], 1);
    children[nodes_[i].parent].push_back(i);
  }
  std::vector<SpanTime> spans;
  const auto cheaper = [&](uint32_t a, uint32_t b) {
    return std::tie(within[a].weighted, nodes_[a].host.weighted, names_[nodes_[b].name]) <
           std::tie(within[b].weighted, nodes_[b].host.weighted, names_[nodes_[a].name]);
  };
  std::vector<std::string> paths(kMaxDepth + 1);  // by depth, down to the current node
  for (std::vector<uint32_t> pending = {0}; !pending.empty();) {
    const uint32_t at = pending.back();
    pending.pop_back();
    std::ranges::sort(children[at], cheaper);
    pending.insert(pending.end(), children[at].begin(), children[at].end());
    if (at == 0) continue;
    const Node& node = nodes_[at];
    const std::string& name = names_[node.name];
    paths[node.depth] = node.depth == 1 ? name : StrCat(paths[node.depth - 1], " > ", name);
    spans.push_back({name, paths[node.depth], node.depth, node.calls, node.host, within[at],
                     node.kernels, 100 * within[at].weighted / within[0].weighted, backward[at]});
  }
  if (const WeightedTime& outside = nodes_[0].kernels; outside.count > 0) {
    spans.push_back({.within = outside,
                     .self = outside,
                     .percent = 100 * outside.weighted / within[0].weighted,
                     .backward = nodes_[0].backward});
  }
  return spans;
}

}  // namespace purlin
