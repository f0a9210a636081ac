// Turns the events of a PyTorch trace, in any order, into a shard's launches, copies and spans,
// and the tables of shard/host_schema.h.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "ingest/formats/json_stream.h"
#include "ingest/formats/launch_writer.h"
#include "ingest/formats/merge_signs.h"
#include "ingest/formats/merged_trace.h"
#include "ingest/formats/pytorch_frames.h"
#include "ingest/formats/trace_writer.h"

namespace purlin {

struct TraceEventMembers;

// Empty for an event that is not kept, and for one too malformed to have an origin.
std::optional<EventOrigin> OriginOfEvent(const JsonValue& value);

class PytorchEvents {
 public:
  explicit PytorchEvents(ShardWriter& shard) : shard_(shard), trace_(shard) {}

  void Add(const JsonValue& value);

  // Spans are written as they come. The GPU's events wait for this call, since those of a graph
  // capture are not the job's, and since only a kernel's launch call tells the unit of its grid.
  void WriteGpuEvents();
  // Python frames and the peaks of memory, once all events are added.
  void WriteHostTables();

  bool has_gpu_events() const { return !launches_.empty() || !copies_.empty(); }
  bool captures_without_replaying() const { return captures_ && !replays_; }
  bool has_capture_label() const { return has_capture_label_; }
  const std::set<int64_t>& devices() const { return devices_; }
  int64_t process() const { return process_; }
  const MergeSigns& merge_signs() const { return merge_signs_; }

 private:
  struct Event;
  void AddSpan(const Event& event, SpanKind kind);
  void AddFrame(const TraceEventMembers& event, const JsonValue& value);
  void AddMemory(const TraceEventMembers& event);
  void AddWait(const Event& event);
  void AddKernel(const Event& event);
  void AddCopy(const Event& event, CopyKind kind);
  CollectiveRecord CollectiveOf(const Event& event);
  int64_t ThreadOf(const Event& event);
  void NoteMergeSigns(const Event& event, bool on_gpu);

  ShardWriter& shard_;
  TraceWriter trace_;
  PytorchFrames frames_;
  std::map<int64_t, std::pair<int64_t, int64_t>> memory_peaks_;  // allocated and reserved, by GPU
  TableWriter* waits_ = nullptr;
  std::deque<LaunchRecord> launches_;  // with grids as the trace states them
  std::deque<CopyRecord> copies_;
  std::vector<CollectiveRecord> collectives_;
  absl::flat_hash_set<int64_t> grids_in_work_items_;  // correlations
  absl::flat_hash_map<TraceThread, int64_t> threads_;
  absl::flat_hash_map<int64_t, int64_t> processes_with_thread_;
  MergeSigns merge_signs_;
  std::set<int64_t> devices_;
  int64_t process_ = kNullInt;
  bool captures_ = false;
  bool replays_ = false;
  bool has_capture_label_ = false;
};

}  // namespace purlin
