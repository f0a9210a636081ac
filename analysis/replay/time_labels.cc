#include "analysis/replay/time_labels.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/operators/python_frames.h"
#include "analysis/operators/span_tree.h"
#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

// Bounds the search for the span around a stretch, which is nearly always among the last few.
constexpr int kMaxSpansSearched = 256;

using NameAndContext = std::pair<std::string, std::string>;

}  // namespace

std::string NameOfCollective(const CollectiveKind& kind, const std::string& kernel) {
  const std::string& name = kind.name.empty() ? kernel : kind.name;
  const double bytes = kind.FullBytes();
  return std::isnan(bytes) ? name : StrCat(name, " of ", HumanQuantity(bytes, "B"));
}

std::string NameOfShape(const ModelledOperator& op) {
  return StrCat(op.first_call.name, " ", op.work.shape);
}

TimeLabeller::TimeLabeller(const GraphInput& input, std::span<const HostExchange> exchanges,
                           RankGraph& graph)
    : input_(input), activity_(input.activity), exchanges_(exchanges), graph_(graph) {
  OfText(TimeKind::kLatency, 0, kNoFrame);
  OfText(TimeKind::kUnexplained, 0, kNoFrame);
  OfText(TimeKind::kLateStart, 0, kNoFrame);
  for (int32_t i = 0; i < std::ssize(activity_.spans); ++i) {
    const HostSpan& span = activity_.spans[i];
    if (span.start != kNullInt &&
        static_cast<double>(span.end - span.start) >= kLongStretchNs / 2 &&
        LabelOfRange(activity_.NameOf(span)) != kStepLabel) {
      long_spans_.push_back(i);
    }
  }
  std::ranges::stable_sort(long_spans_, {}, [&](int32_t i) { return activity_.spans[i].start; });
}

template <typename Describe>
uint32_t TimeLabeller::Find(TimeKind kind, std::tuple<int64_t, int64_t, int64_t> key, int32_t frame,
                            Describe describe) {
  const int32_t module = frame == kNoFrame ? kNoFrame : activity_.frames[frame].module;
  const TextId module_name = module == kNoFrame ? 0 : activity_.frames[module].name;
  const auto [entry, is_new] = known_.try_emplace({kind, key}, graph_.labels.size());
  const uint32_t label = entry->second;
  if (is_new) {
    auto [name, context] = describe();
    graph_.labels.push_back({kind, std::move(name), std::move(context),
                             std::string(ModuleName(activity_, frame)),
                             std::string(UserLine(activity_, frame))});
    graph_.uses.push_back({.label = label});
    first_module_.push_back(module_name);
  } else if (first_module_[label] != module_name) {
    graph_.labels[label].several_modules = true;
  }
  return label;
}

uint32_t TimeLabeller::OfText(TimeKind kind, TextId name, int32_t frame) {
  return Find(kind, {name, 0, 0}, frame, [&] { return NameAndContext(activity_.texts[name], ""); });
}

TextId TimeLabeller::OperatorAround(int32_t span) const {
  TextId found = 0;
  for (; span != kNoSpan; span = activity_.spans[span].parent) {
    const HostSpan& around = activity_.spans[span];
    if (around.kind != SpanKind::kOperator) continue;
    if (found != 0 && !activity_.NameOf(around).starts_with("aten::")) break;
    found = around.name;
  }
  return found;
}

uint32_t TimeLabeller::OfEvent(size_t index, const CollectiveKind* collective) {
  const GpuEvent& event = activity_.events[index];
  const std::string& name = activity_.NameOf(event);
  const int32_t frame = FrameOf(activity_, event);
  if (collective != nullptr) {
    // Kinds are told apart by their place in their member's list.
    const auto member = std::ranges::find_if(input_.collectives, [&](const RankCollectives& one) {
      return one.gpu == kNullInt || one.gpu == event.gpu;
    });
    return Find(TimeKind::kTransfer, {-1, event.gpu, collective - member->kinds.data()}, frame,
                [&] { return NameAndContext(NameOfCollective(*collective, name), ""); });
  }
  if (event.work == KernelWork::kCommunication) {
    return OfText(TimeKind::kTransfer, event.name, frame);
  }
  const bool copies = event.work == KernelWork::kCopy;
  const int32_t row =
      input_.operators == nullptr || copies ? -1 : input_.operators->ModelledOf(index);
  const TextId owner = row >= 0 ? 0 : OperatorAround(event.owner);
  return Find(copies ? TimeKind::kCopy : TimeKind::kKernel, {event.name, owner, row}, frame, [&] {
    return NameAndContext(
        name, row >= 0 ? NameOfShape(input_.operators->modelled[row].op) : activity_.texts[owner]);
  });
}

uint32_t TimeLabeller::OfCall(TimeKind kind, int32_t call) {
  const HostSpan& span = activity_.spans[call];
  if (kind == TimeKind::kAllocator) return OfText(kind, span.name, span.frame);
  TextId name = OperatorAround(call);
  if (kind != TimeKind::kSync) return OfText(kind, name != 0 ? name : span.name, span.frame);
  // Outside operators, only a range tells one synchronising call from another.
  TextId place = 0;
  if (name == 0 && span.range != kNoSpan &&
      LabelOfRange(activity_.NameOf(activity_.spans[span.range])) != kStepLabel) {
    place = activity_.spans[span.range].name;
  }
  return Find(kind, {name != 0 ? name : span.name, place, 0}, span.frame, [&] {
    const std::string& called = activity_.NameOf(span);
    if (name != 0) return NameAndContext(activity_.texts[name], "");
    return NameAndContext(place == 0 ? called : StrCat(called, " in ", activity_.texts[place]), "");
  });
}

uint32_t TimeLabeller::OfSlowCall(int32_t call) {
  const HostSpan& span = activity_.spans[call];
  return Find(TimeKind::kHost, {-3, span.name, 0}, span.frame,
              [&] { return NameAndContext(StrCat(kSlowCalls, activity_.NameOf(span)), ""); });
}

uint32_t TimeLabeller::OfExchange(const HostExchange& exchange) {
  const HostSpan& span = activity_.spans[exchange.span];
  return Find(TimeKind::kTransfer, {-2, span.name, exchange.kind.elements_in}, span.frame, [&] {
    CollectiveKind named = exchange.kind;
    named.name = activity_.NameOf(span);
    return NameAndContext(NameOfCollective(named, ""), "");
  });
}

uint32_t TimeLabeller::OfStretch(const HostPoint& from, const HostPoint& to, int32_t input) {
  if (input != kNoSpan) {
    const HostSpan& range = activity_.spans[input];
    return OfText(TimeKind::kInput, range.name, range.frame);
  }
  // The GPU only seems idle where the tracer lost its kernels.
  if (from.effect == CallEffect::kLostLaunch || to.effect == CallEffect::kLostLaunch)
    return kUnexplained;
  if (static_cast<double>(to.time - from.time) >= kLongStretchNs) return OfLongStretch(from, to);
  if (activity_.events.empty()) {
    return Find(TimeKind::kHost, {-1, 0, 0}, kNoFrame,
                [] { return NameAndContext("code between operators", ""); });
  }
  const bool issues = to.effect == CallEffect::kLaunch || to.effect == CallEffect::kCopy;
  return issues ? OfCall(TimeKind::kLaunch, to.index) : OfText(TimeKind::kLaunch, 0, kNoFrame);
}

// The shortest span or function that holds the middle of the stretch, and at least half of it.
uint32_t TimeLabeller::OfLongStretch(const HostPoint& from, const HostPoint& to) {
  const int64_t half = (to.time - from.time) / 2;
  const int64_t middle = from.time + half;
  int64_t shortest = INT64_MAX;
  TextId name = 0;
  int32_t frame = kNoFrame;
  const auto consider = [&](const auto& around, int32_t its_frame) {
    const int64_t overlap = std::min(around.end, to.time) - std::max(around.start, from.time);
    if (overlap < half || around.end - around.start >= shortest) return;
    shortest = around.end - around.start;
    name = around.name;
    frame = its_frame;
  };
  auto next = std::ranges::upper_bound(long_spans_, middle, {},
                                       [&](int32_t i) { return activity_.spans[i].start; });
  for (int i = 0; i < kMaxSpansSearched && next != long_spans_.begin(); ++i) {
    const HostSpan& span = activity_.spans[*--next];
    if (span.thread == from.thread || span.thread == to.thread) consider(span, span.frame);
  }
  for (int32_t i = FrameAround(activity_, to.thread, middle, middle); i != kNoFrame;
       i = activity_.frames[i].parent) {
    const PythonFrame& function = activity_.frames[i];
    if (function.start != kNullInt && HasSourceFile(activity_.NameOf(function))) {
      consider(function, i);
    }
  }
  if (name != 0) return OfText(TimeKind::kHost, name, frame);
  TextId following = 0;
  if (to.effect != CallEffect::kNone) {
    following = OperatorAround(to.index);
    if (following == 0) following = activity_.spans[to.index].name;
  } else if (to.kind == HostPoint::Kind::kExchangeStart) {
    following = activity_.spans[exchanges_[to.index].span].name;
  }
  return Find(TimeKind::kHost, {-2, following, static_cast<int64_t>(to.kind)}, kNoFrame, [&] {
    std::string place = activity_.texts[following];
    if (following == 0) {
      place = to.kind == HostPoint::Kind::kInputStart ? "the data loader" : "the end of the step";
    }
    return NameAndContext(StrCat(kUnnamedCode, " before ", place), "");
  });
}

}  // namespace purlin
