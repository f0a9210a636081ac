// Writes slices on tracks in Perfetto's trace format, a megabyte at a time.
//
//   TrackWriter out(sink);
//   out.StartProcess("rank 0");
//   out.StartTrack("thread 7", TrackWriter::Overlap::kNests);
//   out.Begin("call", "hipMalloc", 10, 25).Number("correlation", 3);
//   RETURN_IF_ERROR(out.Finish());
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/string_pool.h"
#include "base/wire.h"

namespace purlin {

class TrackWriter {
 public:
  using Sink = std::function<absl::Status(std::string_view)>;
  // What a slice does that lies within another. One that overlaps in part always goes beside it,
  // since the viewer would otherwise swap their ends.
  enum class Overlap : uint8_t { kNests, kGoesBeside };

  explicit TrackWriter(const Sink& sink) : sink_(sink) {}

  void StartProcess(std::string_view name);
  void StartTrack(std::string name, Overlap overlap);

  // Slices of a track come by start, the longer first. The other calls add to the latest slice,
  // and add nothing for a null or empty value.
  TrackWriter& Begin(std::string_view category, std::string_view name, int64_t start, int64_t end);
  TrackWriter& Number(std::string_view key, int64_t value);
  TrackWriter& Text(std::string_view key, std::string_view value);
  TrackWriter& StartFlow(uint64_t id);
  TrackWriter& EndFlow(uint64_t id);

  const absl::Status& status() const { return status_; }  // the sink's first error
  absl::Status Finish();

 private:
  struct Lane {
    uint64_t id = 0;
    std::vector<int64_t> open_ends;
  };

  uint64_t Intern(uint32_t table, std::string_view text);
  Lane& LaneFor(int64_t start, int64_t end);
  void EndSlices(Lane& lane, int64_t until);
  void EndTrack();
  void WriteLatestSlice();
  void WritePacket(uint32_t flags);

  const Sink& sink_;
  absl::Status status_;
  WireWriter out_;
  WireWriter packet_;
  WireWriter event_;  // of the latest slice, until the next call that is not about it
  WireWriter new_names_;
  WireWriter scratch_;
  int64_t event_time_ = 0;
  std::map<uint32_t, StringPool> names_;  // by field of InternedData

  uint64_t tracks_ = 0;
  uint64_t processes_ = 0;
  uint64_t process_track_ = 0;
  std::string track_name_;
  Overlap overlap_ = Overlap::kNests;
  std::vector<Lane> lanes_;
};

}  // namespace purlin
