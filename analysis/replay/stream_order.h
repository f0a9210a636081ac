// What has been launched on each of a rank's streams so far, and so which GPU events a new event or
// a blocking call depends on. It is fed the calls and events in the order of their launch.
//
// Where a trace names the event and the streams of a wait, they are used. Otherwise they are
// inferred. A wait belongs to the next launch, and of several waits the last does; the others are
// left for other streams. It waits for work that was launched before it, and that did end before
// the waiting event began. If one such event ended just before that, it is the one. If not, it is
// the last one launched on a stream that computes, or the oldest collective that the stream has not
// yet waited for, since frameworks prefetch collectives and wait for them in order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "analysis/operators/activity.h"
#include "analysis/replay/host_timeline.h"
#include "analysis/replay/rank_graph.h"

namespace purlin {

// Events are indices into Activity::events.
class StreamOrder {
 public:
  explicit StreamOrder(const Activity& activity);

  void NoteCall(int32_t call, CallEffect effect);
  void NoteLaunch(int32_t event);

  // The event before this one on its stream.
  int32_t Predecessor(int32_t event) const;
  // The events of other streams that this one waits for. At `ready` nothing else held it back.
  // Call it once, before NoteLaunch.
  std::vector<int32_t> TakeAwaited(int32_t event, int64_t ready);
  // The events that a call waits for, or would if they were late.
  std::vector<int32_t> AwaitedByCall(int32_t call, CallEffect effect) const;
  // The launched event that was the last to end by `time`.
  int32_t LastEndedBy(int64_t time) const;
  // The last event of each stream that is in use.
  std::vector<int32_t> Tails() const;

 private:
  struct Wait {
    size_t launches_before = 0;
    bool after_own_record = false;  // its event was recorded just now, as wait_stream does
  };
  struct Stream {
    std::vector<int32_t> events;
    size_t waits_seen = 0;                // of `waits_`, at its latest launch
    std::map<size_t, ptrdiff_t> awaited;  // by stream: how many of its events this one is behind
    std::vector<int32_t> named_waits;     // events that its next launch waits for
    double compute_ns = 0;
  };

  // How many of a stream's events were among the first `launches`, and had ended by `time`.
  ptrdiff_t CountDone(const Stream& stream, size_t launches, int64_t time) const;
  const RecordedWait* FindRecorded(int32_t call) const;
  int32_t EventOfRecord(const RecordedWait& wait) const;
  std::vector<size_t> PendingWaits(const Stream& stream) const;

  const Activity& activity_;
  std::map<StreamId, size_t> numbers_;
  std::vector<Stream> streams_;
  std::vector<size_t> active_;       // the streams that got work most recently, the latest last
  std::vector<uint32_t> stream_of_;  // for each event
  std::vector<uint32_t> position_;   // for each event, among all launches
  size_t launches_ = 0;
  std::vector<Wait> waits_;
  std::vector<bool> taken_;                  // for each wait
  std::map<int32_t, size_t> records_;        // the launches before each call that recorded an event
  int32_t latest_ = kNoEvent;                // the latest launch
  CallEffect previous_ = CallEffect::kNone;  // of the latest call
  bool own_record_ = false;  // the latest call recorded an event, and not for the launch before it
};

}  // namespace purlin
