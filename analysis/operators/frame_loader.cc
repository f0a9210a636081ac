#include "analysis/operators/frame_loader.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include "analysis/operators/span_loader.h"
#include "shard/host_schema.h"

namespace purlin {
namespace {

bool FrameComesFirst(const PythonFrame& a, const PythonFrame& b) {
  return std::tie(a.thread, a.start, b.end) < std::tie(b.thread, b.start, a.end);
}

absl::Status ReadFrames(const Shard& shard, const ShardTable& table, Activity& activity) {
  ASSIGN_OR_RETURN(const auto names, table.ReadIntegers(schema::kName));
  ASSIGN_OR_RETURN(const auto threads, table.ReadIntegers(schema::kThread));
  ASSIGN_OR_RETURN(const auto starts, table.ReadIntegers(schema::kStart));
  ASSIGN_OR_RETURN(const auto ends, table.ReadIntegers(schema::kEnd));
  TextMapper text(shard, activity.texts);
  const ptrdiff_t first = std::ssize(activity.frames);
  if (first == 0) activity.frames.reserve(table.rows());
  for (size_t row = 0; row < table.rows(); ++row) {
    if (starts[row] < 0 || ends[row] < starts[row]) continue;
    activity.frames.push_back(
        {.name = text(names[row]), .thread = threads[row], .start = starts[row], .end = ends[row]});
  }
  const std::span<PythonFrame> added = std::span(activity.frames).subspan(first);
  if (!std::ranges::is_sorted(added, FrameComesFirst)) {
    std::ranges::stable_sort(added, FrameComesFirst);
  }
  return absl::OkStatus();
}

int64_t MiddleOf(int64_t start, int64_t end) { return start + (end - start) / 2; }

// Walks out from the frame that began last before `time`.
int32_t FrameHolding(const std::vector<PythonFrame>& frames, int32_t frame, int64_t thread,
                     int64_t time) {
  if (frames[frame].thread != thread) return kNoFrame;
  while (frame != kNoFrame && frames[frame].end <= time) frame = frames[frame].parent;
  return frame;
}

void NestFrames(Activity& activity, int32_t first) {
  std::vector<PythonFrame>& frames = activity.frames;
  for (int32_t i = first; i < std::ssize(frames); ++i) {
    PythonFrame& frame = frames[i];
    if (i > first) {
      frame.parent = FrameHolding(frames, i - 1, frame.thread, MiddleOf(frame.start, frame.end));
    }
    if (frame.parent != kNoFrame) frame.module = frames[frame.parent].module;
    if (activity.NameOf(frame).starts_with(schema::kModulePrefix)) {
      frame.outer_module = std::exchange(frame.module, i);
    }
  }
}

class FrameAssigner {
 public:
  FrameAssigner(Activity& activity, int32_t first_frame, std::vector<HostSpan>& spans, size_t first)
      : activity_(activity),
        frames_(activity.frames),
        first_frame_(first_frame),
        spans_(spans),
        first_(static_cast<int32_t>(first)),
        node_of_(spans.size(), kNoSpan) {}

  void Run() {
    for (last_ = first_; last_ < std::ssize(spans_) && spans_[last_].start != kNullInt; ++last_) {
      Place(last_);
    }
    PlaceRecomputedModules();
    FollowNodesForward();
  }

 private:
  // Sequence numbers count within a thread. A pass that is recomputed within a node counts anew.
  using Sequence = std::pair<int32_t, int64_t>;  // the node around it, and the number
  static constexpr int32_t kAmbiguous = -2;

  bool IsNode(const HostSpan& span) const {
    return span.kind == SpanKind::kOperator &&
           activity_.NameOf(span).starts_with("autograd::engine::evaluate_function");
  }
  int32_t NodeAround(const HostSpan& span) const {
    return span.parent == kNoSpan ? kNoSpan : node_of_[span.parent];
  }
  bool BeganWithin(int32_t frame, int32_t node) const {
    return frame != kNoFrame && frames_[frame].start >= spans_[node].start;
  }

  // Spans come in order of start, so the answer for one is mostly that for the one before.
  int32_t FirstFrameAfter(int64_t thread, int64_t time) {
    const auto is_after = [&](const PythonFrame& frame) {
      return std::pair(frame.thread, frame.start) > std::pair(thread, time);
    };
    const auto all = std::span(frames_).subspan(first_frame_);
    size_t low = latest_answer_;
    size_t high = latest_answer_;
    for (size_t step = 1; low > 0 && is_after(all[low - 1]); step *= 2) low -= std::min(step, low);
    for (size_t step = 1; high < all.size() && !is_after(all[high]); step *= 2) {
      high = std::min(high + step, all.size());
    }
    const auto near = all.subspan(low, high - low);
    latest_answer_ =
        low + (std::ranges::partition_point(near, std::not_fn(is_after)) - near.begin());
    return first_frame_ + static_cast<int32_t>(latest_answer_);
  }

  void Place(int32_t index) {
    HostSpan& span = spans_[index];
    node_of_[index] = IsNode(span) ? index : NodeAround(span);
    span.backward = node_of_[index] != kNoSpan;
    const int64_t middle = MiddleOf(span.start, span.end);
    const int32_t later = FirstFrameAfter(span.thread, middle);
    if (later == first_frame_) return;
    int32_t frame = FrameHolding(frames_, later - 1, span.thread, middle);
    // A shorter frame is one that the span holds.
    while (frame != kNoFrame && frames_[frame].end - frames_[frame].start < span.end - span.start) {
      frame = frames_[frame].parent;
    }
    span.frame = frame;
    if (frame != kNoFrame && !span.backward) forward_threads_.insert(span.thread);
    if (frame != kNoFrame && frames_[frame].module != kNoFrame) model_threads_.insert(span.thread);
  }

  // A module that runs again within a node has lost the modules around it. It gets those of its
  // first run. That is a run outside any node, so no module comes to be part of itself.
  void PlaceRecomputedModules() {
    absl::flat_hash_map<TextId, int32_t> first_runs;
    absl::flat_hash_set<int32_t> recomputed;
    absl::flat_hash_set<int32_t> seen;
    for (const bool backward : {true, false}) {
      for (int32_t i = first_; i < last_; ++i) {
        const HostSpan& span = spans_[i];
        if (span.backward != backward || span.frame == kNoFrame) continue;
        int32_t module = frames_[span.frame].module;
        for (; module != kNoFrame && seen.insert(module).second;
             module = frames_[module].outer_module) {
          if (!backward) first_runs.try_emplace(frames_[module].name, module);
          if (backward && frames_[module].outer_module == kNoFrame) recomputed.insert(module);
        }
      }
    }
    const auto is_within_recomputed = [&](int32_t module) {
      while (module != kNoFrame && !recomputed.contains(module)) {
        module = frames_[module].outer_module;
      }
      return module != kNoFrame;
    };
    for (const int32_t module : recomputed) {
      const auto found = first_runs.find(frames_[module].name);
      if (found == first_runs.end() || is_within_recomputed(found->second)) continue;
      frames_[module].outer_module = frames_[found->second].outer_module;
    }
  }

  // Operators that make no node repeat the number of the next one that does, so the last counts.
  absl::flat_hash_map<Sequence, int32_t> FindForwardOperators() const {
    // A data loader's thread has sequence numbers too.
    const auto& threads = model_threads_.empty() ? forward_threads_ : model_threads_;
    absl::flat_hash_map<Sequence, int32_t> operators;
    for (int32_t i = first_; i < last_; ++i) {
      const HostSpan& span = spans_[i];
      if (span.sequence < 0 || node_of_[i] == i) continue;
      if (!span.backward && !threads.contains(span.thread)) continue;
      // The node's own operator, such as MmBackward0, repeats the node's number.
      if (span.backward && span.parent == node_of_[i]) continue;
      int32_t& known = operators.try_emplace({node_of_[i], span.sequence}, i).first->second;
      known = known != kAmbiguous && spans_[known].thread == span.thread ? i : kAmbiguous;
    }
    return operators;
  }

  void FollowNodesForward() {
    const absl::flat_hash_map<Sequence, int32_t> operators = FindForwardOperators();
    absl::flat_hash_map<int32_t, int32_t> forward_frames;  // by node
    for (int32_t i = first_; i < last_; ++i) {
      HostSpan& span = spans_[i];
      const int32_t node = node_of_[i];
      if (node == kNoSpan) continue;
      if (node == i) {
        const auto found = operators.find({NodeAround(span), span.sequence});
        if (found != operators.end() && found->second != kAmbiguous &&
            spans_[found->second].start < span.start) {
          forward_frames[node] = spans_[found->second].frame;
        }
      }
      const auto forward = forward_frames.find(node);
      if (forward == forward_frames.end() || forward->second == kNoFrame) continue;
      if (node == i || !BeganWithin(span.frame, node)) {
        span.frame = forward->second;
      } else if (int32_t& module = frames_[span.frame].module; module == kNoFrame) {
        // The backward() of a custom function.
        module = frames_[forward->second].module;
      }
    }
  }

  const Activity& activity_;
  std::vector<PythonFrame>& frames_;
  const int32_t first_frame_;
  std::vector<HostSpan>& spans_;
  const int32_t first_;
  int32_t last_ = 0;              // the first span without times
  size_t latest_answer_ = 0;      // of FirstFrameAfter, counted from `first_frame_`
  std::vector<int32_t> node_of_;  // for each span, the innermost node around it, or itself
  // Threads with spans within frames, outside a backward pass; and with spans within modules.
  absl::flat_hash_set<int64_t> forward_threads_;
  absl::flat_hash_set<int64_t> model_threads_;
};

}  // namespace

absl::Status LoadFrames(const Shard& shard, Activity& activity, std::vector<HostSpan>& spans,
                        size_t first) {
  const ShardTable* table = shard.FindTable(schema::kFrames);
  if (table == nullptr) return absl::OkStatus();
  const auto first_frame = static_cast<int32_t>(activity.frames.size());
  RETURN_IF_ERROR(ReadFrames(shard, *table, activity));
  NestFrames(activity, first_frame);
  FrameAssigner(activity, first_frame, spans, first).Run();
  if (HasProperty(shard, schema::kCaptureProperty)) {
    for (PythonFrame& frame : std::span(activity.frames).subspan(first_frame)) {
      frame.thread = frame.start = frame.end = kNullInt;
    }
  }
  return absl::OkStatus();
}

void IndexFrames(Activity& activity) {
  for (int32_t i = 0; i < std::ssize(activity.frames); ++i) {
    if (activity.frames[i].start != kNullInt) activity.frames_by_time.push_back(i);
  }
  const auto comes_first = [&](int32_t a, int32_t b) {
    return FrameComesFirst(activity.frames[a], activity.frames[b]);
  };
  if (!std::ranges::is_sorted(activity.frames_by_time, comes_first)) {
    std::ranges::stable_sort(activity.frames_by_time, comes_first);
  }
}

}  // namespace purlin
