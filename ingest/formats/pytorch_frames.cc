#include "ingest/formats/pytorch_frames.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/strings.h"
#include "shard/host_schema.h"
#include "shard/skip_kinds.h"
#include "shard/trace_schema.h"

namespace purlin {
namespace {

// Under the profiler, a Python call that reaches an operator takes longer than this.
constexpr int64_t kMinFrameNs = 1000;
// A frame of this length is kept for its own sake. By judgement: it is a hundredth of a short step.
constexpr int64_t kLongFrameNs = 200'000;

bool IsBuiltIn(std::string_view name) { return name.starts_with("<built-in "); }

// "<built-in method item of Tensor object at 0x7d67>" must be one name in every call and rank.
std::string WithoutAddress(std::string_view name) {
  const size_t address = name.rfind(" at 0x");
  return address == std::string_view::npos ? std::string(name)
                                           : StrCat(name.substr(0, address), ">");
}

}  // namespace

bool PytorchFrames::IsCandidate(std::string_view name, int64_t length_ns) {
  if (length_ns < kMinFrameNs) return length_ns >= 0 && name.starts_with(schema::kModulePrefix);
  // A short built-in adds nothing to the operator that it calls.
  if (IsBuiltIn(name)) return length_ns >= kLongFrameNs;
  // These stand between every module and its forward().
  return !name.empty() && !(name.ends_with("_call_impl") && Contains(name, "modules/module.py"));
}

void PytorchFrames::Add(TraceThread thread, std::string_view name, int64_t start,
                        int64_t length_ns) {
  const bool is_module = name.starts_with(schema::kModulePrefix);
  if (!is_module && length_ns < min_length_ns_) {
    ++dropped_;
    return;
  }
  const uint32_t id = IsBuiltIn(name) ? names_.Intern(WithoutAddress(name)) : names_.Intern(name);
  frames_[thread].push_back({start, start + length_ns, id, is_module});
  if (!is_module && ++functions_ > max_functions_) DropShortestFunctions();
}

// The minimum ends as the lowest doubling that fits, so the order of the events plays no part.
void PytorchFrames::DropShortestFunctions() {
  while (functions_ > max_functions_) {
    min_length_ns_ = 2 * std::max(min_length_ns_, kMinFrameNs);
    for (auto& [thread, frames] : frames_) {
      const size_t dropped = std::erase_if(frames, [&](const Frame& frame) {
        return !frame.is_module && frame.end - frame.start < min_length_ns_;
      });
      functions_ -= dropped;
      dropped_ += static_cast<int64_t>(dropped);
    }
  }
}

void PytorchFrames::Write(const absl::flat_hash_map<TraceThread, int64_t>& threads,
                          ShardWriter& shard) {
  if (dropped_ > 0) {
    CountSkip(*shard.info().mutable_skips(), skips::kTooManyFrames,
              {.count = dropped_, .detail = StrCat("those under ", min_length_ns_ / 1000, " us")});
  }
  std::map<int64_t, std::deque<Frame>*> by_thread;
  for (auto& [thread, frames] : frames_) {
    if (const auto found = threads.find(thread); found != threads.end()) {
      by_thread[found->second] = &frames;
    }
  }
  TableWriter* table = nullptr;
  std::vector<int64_t> texts(names_.size(), kNullInt);
  for (const auto& [thread, frames] : by_thread) {
    // Frames with the same times keep the file's order, in which the caller comes first.
    const auto comes_first = [](const Frame& a, const Frame& b) {
      return std::tie(a.start, b.end) < std::tie(b.start, a.end);
    };
    if (!std::ranges::is_sorted(*frames, comes_first))
      std::ranges::stable_sort(*frames, comes_first);
    std::vector<int64_t>& starts = span_starts_[thread];
    std::ranges::stable_sort(starts);  // which is quick on the sorted stretches that traces have
    auto next = starts.begin();
    for (const Frame& frame : *frames) {
      while (next != starts.end() && *next < frame.start) ++next;
      const bool holds_span = next != starts.end() && *next < frame.end;
      if (!holds_span && !frame.is_module && frame.end - frame.start < kLongFrameNs) continue;
      if (table == nullptr) {
        table = &shard.AddTable(schema::kFrames, {{schema::kName, ColumnType::kText},
                                                  {schema::kThread},
                                                  {schema::kStart},
                                                  {schema::kEnd}});
      }
      if (texts[frame.name] == kNullInt) texts[frame.name] = shard.Intern(names_[frame.name]);
      table->AddRow({texts[frame.name], thread, frame.start, frame.end});
    }
  }
}

}  // namespace purlin
