#include "analysis/perfetto/track_writer.h"

#include <algorithm>
#include <limits>
#include <span>

#include "base/numbers.h"

namespace purlin {
namespace {

namespace pf = perfetto;

constexpr size_t kFlushBytes = 1 << 20;
// Past this many lanes a slice gets a new one, so that time stays linear however slices overlap.
constexpr size_t kMaxReusedLanes = 64;

}  // namespace

void TrackWriter::StartProcess(std::string_view name) {
  EndTrack();
  names_.emplace();
  process_track_ = ++tracks_;
  pf::Track& track = *packet_.mutable_track();
  track.set_id(process_track_);
  track.mutable_process()->set_process_id(static_cast<int64_t>(++processes_));
  track.mutable_process()->set_process_name(std::string(name));
  WritePacket(pf::Packet::FORGETS_NAMES);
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
  packet_.set_timestamp(start);
  pf::Event& event = *packet_.mutable_event();
  event.set_type(pf::Event::SLICE_BEGIN);
  event.set_track(lane.id);
  event.add_category_ids(Intern(category, names_->categories, &pf::Names::add_categories));
  event.set_name_id(Intern(name, names_->events, &pf::Names::add_events));
  return *this;
}

pf::Annotation& TrackWriter::Annotate(std::string_view key) {
  pf::Annotation& annotation = *packet_.mutable_event()->add_annotations();
  annotation.set_name_id(Intern(key, names_->annotations, &pf::Names::add_annotations));
  return annotation;
}

TrackWriter& TrackWriter::Number(std::string_view key, int64_t value) {
  if (value != kNullInt) Annotate(key).set_signed_value(value);
  return *this;
}

TrackWriter& TrackWriter::Text(std::string_view key, std::string_view value) {
  if (value.empty()) return *this;
  const uint64_t id = Intern(value, names_->annotation_texts, &pf::Names::add_annotation_texts);
  Annotate(key).set_text_id(id);
  return *this;
}

TrackWriter& TrackWriter::StartFlow(uint64_t id) {
  packet_.mutable_event()->add_started_flows(id);
  return *this;
}

TrackWriter& TrackWriter::EndFlow(uint64_t id) {
  packet_.mutable_event()->add_ended_flows(id);
  return *this;
}

absl::Status TrackWriter::Finish() {
  EndTrack();
  if (status_.ok() && !out_.empty()) status_ = sink_(out_);
  out_.clear();
  return status_;
}

uint64_t TrackWriter::Intern(std::string_view text, StringPool& known, AddEntry add) {
  const size_t count = known.size();
  const uint64_t id = uint64_t{known.Intern(text)} + 1;
  if (known.size() > count) {
    pf::Names::Entry& entry = *(packet_.mutable_names()->*add)();
    entry.set_id(id);
    entry.set_text(std::string(text));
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
  pf::Track& track = *packet_.mutable_track();
  track.set_id(lane.id);
  track.set_parent(process_track_);
  track.set_name(lanes_.size() == 1 ? track_name_ : StrCat(track_name_, " (", lanes_.size(), ")"));
  WritePacket(pf::Packet::NEEDS_NAMES);
  return lane;
}

void TrackWriter::EndSlices(Lane& lane, int64_t until) {
  for (; !lane.open_ends.empty() && lane.open_ends.back() <= until; lane.open_ends.pop_back()) {
    packet_.set_timestamp(lane.open_ends.back());
    packet_.mutable_event()->set_type(pf::Event::SLICE_END);
    packet_.mutable_event()->set_track(lane.id);
    WritePacket(pf::Packet::NEEDS_NAMES);
  }
}

void TrackWriter::EndTrack() {
  WriteLatestSlice();
  for (Lane& lane : lanes_) EndSlices(lane, std::numeric_limits<int64_t>::max());
  lanes_.clear();
}

void TrackWriter::WriteLatestSlice() {
  if (packet_.has_event()) WritePacket(pf::Packet::NEEDS_NAMES);
}

void TrackWriter::WritePacket(uint32_t flags) {
  packet_.set_sequence(pf::EXPORT_SEQUENCE);
  packet_.set_flags(flags);
  trace_.AppendToString(&out_);
  packet_.Clear();
  if (out_.size() < kFlushBytes) return;
  if (status_.ok()) status_ = sink_(out_);
  out_.clear();
}

}  // namespace purlin
