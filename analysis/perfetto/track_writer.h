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
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/string_pool.h"
#include "proto/perfetto.pb.h"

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

  // The ids of the texts that the current process has written, for each of Perfetto's tables.
  struct KnownNames {
    StringPool categories;
    StringPool events;
    StringPool annotations;
    StringPool annotation_texts;
  };
  using AddEntry = perfetto::Names::Entry* (perfetto::Names::*)();

  uint64_t Intern(std::string_view text, StringPool& known, AddEntry add);
  perfetto::Annotation& Annotate(std::string_view key);
  Lane& LaneFor(int64_t start, int64_t end);
  void EndSlices(Lane& lane, int64_t until);
  void EndTrack();
  void WriteLatestSlice();
  void WritePacket(uint32_t flags);

  const Sink& sink_;
  absl::Status status_;
  std::string out_;
  perfetto::Trace trace_;  // of one packet; traces that follow one another read as one
  // The latest slice stays here until the next call that is not about it.
  perfetto::Packet& packet_ = *trace_.add_packet();
  std::optional<KnownNames> names_{KnownNames()};

  uint64_t tracks_ = 0;
  uint64_t processes_ = 0;
  uint64_t process_track_ = 0;
  std::string track_name_;
  Overlap overlap_ = Overlap::kNests;
  std::vector<Lane> lanes_;
};

}  // namespace purlin
