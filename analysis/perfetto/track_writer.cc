#include "analysis/perfetto/track_writer.h"

#include <algorithm>
#include <limits>
#include <span>

#include "base/numbers.h"
#include "proto/perfetto_fields.h"

namespace purlin {
namespace {

namespace pf = perfetto;

constexpr size_t kFlushBytes = 1 << 20;
// Past this many lanes a slice gets a new one, so that time stays linear however slices overlap.
constexpr size_t kMaxReusedLanes = 64;

}  // namespace

void TrackWriter::StartProcess(std::string_view name) {
  EndTrack();
  names_.clear();
  process_track_ = ++tracks_;
  WireWriter process;
  process.Varint(pf::kProcessId, ++processes_).Bytes(pf::kProcessName, name);
  packet_.Message(
      pf::kPacketTrack,
      WireWriter().Varint(pf::kTrackId, process_track_).Message(pf::kTrackProcess, process));
  WritePacket(pf::kForgetsInterned);
}

void TrackWriter::StartTrack(std::string name, Overlap overlap) {
  EndTrack();
  track_name_ = std::move(name);
  overlap_ = overlap;
}

TrackWriter& TrackWriter::Begin(std::string_view category, std::string_view name, int64_t start,
                                int64_t end) {
  WriteLatestSlice();
  Lane& lane = LaneFor(start, end);
  lane.open_ends.push_back(end);
  event_time_ = start;
  event_.Varint(pf::kEventType, pf::kSliceBegin)
      .Varint(pf::kEventTrack, lane.id)
      .Varint(pf::kEventCategoryId, Intern(pf::kInternedCategory, category))
      .Varint(pf::kEventNameId, Intern(pf::kInternedEventName, name));
  return *this;
}

TrackWriter& TrackWriter::Number(std::string_view key, int64_t value) {
  if (value == kNullInt) return *this;
  scratch_.Clear();
  scratch_.Varint(pf::kAnnotationNameId, Intern(pf::kInternedAnnotationName, key))
      .Varint(pf::kAnnotationSigned, value);
  event_.Message(pf::kEventAnnotation, scratch_);
  return *this;
}

TrackWriter& TrackWriter::Text(std::string_view key, std::string_view value) {
  if (value.empty()) return *this;
  scratch_.Clear();
  scratch_.Varint(pf::kAnnotationNameId, Intern(pf::kInternedAnnotationName, key))
      .Varint(pf::kAnnotationTextId, Intern(pf::kInternedAnnotationText, value));
  event_.Message(pf::kEventAnnotation, scratch_);
  return *this;
}

TrackWriter& TrackWriter::StartFlow(uint64_t id) {
  event_.Fixed64(pf::kEventFlow, id);
  return *this;
}

TrackWriter& TrackWriter::EndFlow(uint64_t id) {
  event_.Fixed64(pf::kEventEndsFlow, id);
  return *this;
}

absl::Status TrackWriter::Finish() {
  EndTrack();
  if (status_.ok() && !out_.bytes().empty()) status_ = sink_(out_.bytes());
  out_.Clear();
  return status_;
}

uint64_t TrackWriter::Intern(uint32_t table, std::string_view text) {
  StringPool& names = names_[table];
  const size_t known = names.size();
  const uint64_t id = uint64_t{names.Intern(text)} + 1;
  if (names.size() > known) {
    new_names_.Message(table, WireWriter().Varint(pf::kEntryId, id).Bytes(pf::kEntryText, text));
  }
  return id;
}

TrackWriter::Lane& TrackWriter::LaneFor(int64_t start, int64_t end) {
  for (Lane& lane : std::span(lanes_).first(std::min(lanes_.size(), kMaxReusedLanes))) {
    EndSlices(lane, start);
    if (lane.open_ends.empty() || (overlap_ == Overlap::kNests && end <= lane.open_ends.back())) {
      return lane;
    }
  }
  Lane& lane = lanes_.emplace_back(Lane{.id = ++tracks_});
  const std::string name =
      lanes_.size() == 1 ? track_name_ : StrCat(track_name_, " (", lanes_.size(), ")");
  packet_.Message(pf::kPacketTrack, WireWriter()
                                        .Varint(pf::kTrackId, lane.id)
                                        .Varint(pf::kTrackParent, process_track_)
                                        .Bytes(pf::kTrackName, name));
  WritePacket(pf::kNeedsInterned);
  return lane;
}

void TrackWriter::EndSlices(Lane& lane, int64_t until) {
  for (; !lane.open_ends.empty() && lane.open_ends.back() <= until; lane.open_ends.pop_back()) {
    scratch_.Clear();
    scratch_.Varint(pf::kEventType, pf::kSliceEnd).Varint(pf::kEventTrack, lane.id);
    packet_.Varint(pf::kPacketTimestamp, lane.open_ends.back()).Message(pf::kPacketEvent, scratch_);
    WritePacket(pf::kNeedsInterned);
  }
}

void TrackWriter::EndTrack() {
  WriteLatestSlice();
  for (Lane& lane : lanes_) EndSlices(lane, std::numeric_limits<int64_t>::max());
  lanes_.clear();
}

void TrackWriter::WriteLatestSlice() {
  if (event_.bytes().empty()) return;
  packet_.Varint(pf::kPacketTimestamp, event_time_).Message(pf::kPacketEvent, event_);
  if (!new_names_.bytes().empty()) packet_.Message(pf::kPacketInterned, new_names_);
  event_.Clear();
  new_names_.Clear();
  WritePacket(pf::kNeedsInterned);
}

void TrackWriter::WritePacket(uint32_t flags) {
  packet_.Varint(pf::kPacketSequence, pf::kExportSequence).Varint(pf::kPacketFlags, flags);
  out_.Message(pf::kTracePacket, packet_);
  packet_.Clear();
  if (out_.bytes().size() < kFlushBytes) return;
  if (status_.ok()) status_ = sink_(out_.bytes());
  out_.Clear();
}

}  // namespace purlin
