// The kernels, copies and fills of an Activity (activity.h).
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "analysis/merge/rank.h"
#include "gpu/kernel_names.h"

namespace purlin {

inline constexpr int32_t kNoSpan = -1;

// An index into Activity::texts. 0 is the empty text, and stands for null.
using TextId = uint32_t;

// A GPU and one of its streams.
using StreamId = std::pair<int64_t, int64_t>;

struct GpuEvent {
  enum class Kind : uint8_t { kKernel, kCopy, kFill };

  StreamId StreamOf() const { return {gpu, stream}; }
  // The same for a run whether its tracer files copies and fills as kernels or not.
  bool IsProgramKernel() const { return kind == Kind::kKernel && !copies_or_fills; }

  int64_t start = 0;
  int64_t end = 0;
  int64_t gpu = kNullInt;
  int64_t stream = kNullInt;       // or the queue, where the format has no streams
  int64_t correlation = kNullInt;  // set only where there are spans to look it up in
  int64_t bytes = kNullInt;        // of a copy or fill
  Kind kind = Kind::kKernel;
  KernelWork work = KernelWork::kCompute;
  bool copies_or_fills = false;  // a kernel with which the runtime does that
  // Its launch preceded the recording. Never set where the source has no calls to look in.
  bool unlinked = false;
  TextId name = 0;
  uint32_t shard = 0;   // into Rank::shards: the one with its process's launches
  int32_t launch = -1;  // into Rank::launches, for a kernel
  // The span with its correlation: a call, or else an operator or a range.
  int32_t cause = kNoSpan;
  // The innermost operator around the cause, or in the capture if a graph was replayed; with no
  // operator, the cause if that is a call.
  int32_t owner = kNoSpan;
  // The cause if that is a range of either kind, else the cause's `range`.
  int32_t range = kNoSpan;
  int32_t collective = -1;  // into Activity::collectives
};

// A list that gives its events by value. Kernels that no span is tied to differ from their like
// only in their times, which the rank's launches hold. So they share a record, and each takes 8
// bytes.
class GpuEvents {
 public:
  class Iterator {
   public:
    // NOLINTBEGIN(readability-identifier-naming)
    using value_type = GpuEvent;
    using difference_type = ptrdiff_t;
    // NOLINTEND(readability-identifier-naming)

    Iterator() = default;
    Iterator(const GpuEvents* events, size_t index) : events_(events), index_(index) {}

    GpuEvent operator*() const { return (*events_)[index_]; }
    Iterator& operator++() { return *this = {events_, index_ + 1}; }
    Iterator operator++(int) { return {events_, index_++}; }
    bool operator==(const Iterator& other) const { return index_ == other.index_; }

   private:
    const GpuEvents* events_ = nullptr;
    size_t index_ = 0;
  };

  GpuEvents() = default;
  explicit GpuEvents(std::span<const Launch> launches) : launches_(launches) {}

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

  GpuEvent operator[](size_t index) const {
    const auto [record, launch] = entries_[index];
    GpuEvent event = records_[record];
    if (launch >= 0) {
      event.start = launches_[launch].start;
      event.end = event.start + launches_[launch].duration;
      event.launch = launch;
    }
    return event;
  }

  // The rest is for building the list.
  void Reserve(size_t events, size_t records);
  GpuEvent& Add(const GpuEvent& event);
  // A record for AddLaunch, which takes all but `start`, `end` and `launch` from it.
  uint32_t AddSharedRecord(const GpuEvent& record);
  void AddLaunch(uint32_t record, int32_t launch) { entries_.push_back({record, launch}); }
  // In the order in which they were added.
  std::span<GpuEvent> records() { return records_; }
  GpuEvent& RecordOf(size_t index) { return records_[entries_[index].record]; }
  // Those that start together keep their order.
  void SortByStart();

 private:
  struct Entry {
    uint32_t record;
    int32_t launch;  // -1 if the record is the event's own
  };

  std::span<const Launch> launches_;
  std::vector<GpuEvent> records_;
  std::vector<Entry> entries_;
};

}  // namespace purlin
