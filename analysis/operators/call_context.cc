#include "analysis/operators/call_context.h"

#include <algorithm>

#include "base/strings.h"

namespace purlin {
namespace {

// A layer's result is taken by one of the next few operators, counting their views and casts.
constexpr size_t kCallsAfter = 16;
// Enough for the lookups of a recommender's step, one for each group of tables.
constexpr size_t kCallsEarlier = 16;
// Bounds the search for a forward operator that was not recorded. No model has this many layers.
constexpr int64_t kMaxCallsToForward = 10'000;

ContextIds::Call IdsOf(const HostSpan& span) {
  return {span.name, span.dims, span.strides, span.types, span.values};
}

bool IsOperatorWithShapes(const HostSpan& span) {
  return span.kind == SpanKind::kOperator && span.dims != 0 && span.start != kNullInt;
}

std::vector<RelatedCall> ReadCalls(std::span<const ContextIds::Call> calls,
                                   const StringPool& texts) {
  std::vector<RelatedCall> read;
  read.reserve(calls.size());
  for (const auto& [name, dims, strides, types, values] : calls) {
    read.push_back(
        {texts[name], Arguments({texts[dims], texts[strides], texts[types], texts[values]})});
  }
  return read;
}

}  // namespace

CallContext ContextIds::Read(const StringPool& texts) const {
  CallContext context = {ReadCalls(within, texts), ReadCalls(after, texts),
                         ReadCalls(earlier, texts)};
  context.kernels.reserve(kernels.size());
  for (const auto& [name, workgroups] : kernels)
    context.kernels.push_back({texts[name], workgroups});
  return context;
}

ContextIds ContextFinder::Find(int32_t span, const ContextNeeds& needs,
                               std::span<const uint32_t> events) {
  ContextIds ids;
  for (const uint32_t index : events) {
    const GpuEvent event = activity_.events[index];
    if (event.IsProgramKernel()) ids.kernels.emplace_back(event.name, WorkgroupsOf(event));
  }
  Spans spans = activity_.spans;
  if (const int64_t copy = span - (std::ssize(spans) - std::ssize(activity_.originals));
      copy >= 0) {
    spans = activity_.captures[activity_.originals[copy].capture];
    span = activity_.originals[copy].span;
  }
  const HostSpan& call = spans[span];
  if (call.start == kNullInt) return ids;
  const size_t wanted_after = needs.after ? kCallsAfter : 0;
  for (const HostSpan& next : spans.subspan(span + 1)) {
    if (next.thread != call.thread || next.start < call.start) break;
    const bool is_within = next.start < call.end;
    if (!is_within && ids.after.size() == wanted_after) break;
    if (IsOperatorWithShapes(next)) (is_within ? ids.within : ids.after).push_back(IdsOf(next));
  }
  if (!needs.earlier.empty()) ids.earlier = Earlier(spans, call, needs.earlier);
  return ids;
}

std::vector<ContextIds::Call> ContextFinder::Earlier(Spans spans, const HostSpan& span,
                                                     std::string_view names) {
  const auto [entry, is_new] = named_.try_emplace({spans.data(), names});
  std::vector<const HostSpan*>& named = entry->second;
  if (is_new) {
    const std::vector<std::string_view> parts = SplitWords(names);
    absl::flat_hash_map<TextId, bool> fits;
    for (const HostSpan& other : spans) {
      if (!IsOperatorWithShapes(other)) continue;
      const auto [known, is_new_name] = fits.try_emplace(other.name);
      if (is_new_name) {
        const std::string& name = activity_.NameOf(other);
        known->second = !Contains(name, "Backward") &&
                        std::ranges::any_of(parts, [&](auto part) { return Contains(name, part); });
      }
      if (known->second) named.push_back(&other);
    }
    std::ranges::stable_sort(named, {}, &HostSpan::start);
  }
  const int64_t before =
      std::ranges::lower_bound(named, span.start, {}, &HostSpan::start) - named.begin();
  const bool is_backward = span.sequence >= 0 && Contains(activity_.NameOf(span), "Backward");
  std::vector<ContextIds::Call> calls;
  for (int64_t i = before - 1; i >= 0 && before - i <= kMaxCallsToForward; --i) {
    if (is_backward && named[i]->sequence != span.sequence) continue;
    calls.push_back(IdsOf(*named[i]));
    if (is_backward || calls.size() == kCallsEarlier) break;
  }
  return calls;
}

int64_t ContextFinder::WorkgroupsOf(const GpuEvent& event) const {
  if (event.launch < 0) return 0;
  const Shape& shape = rank_.ShapeOf(rank_.launches[event.launch]);
  return shape.grid > 0 && shape.workgroup > 0 ? shape.grid / shape.workgroup : 0;
}

}  // namespace purlin
