#include "ingest/formats/jax/xspace.h"

#include <optional>

#include "base/wire.h"
#include "ingest/formats/compute_capability.h"
#include "ingest/formats/wire_damage.h"
#include "proto/xla.pb.h"
#include "shard/skip_kinds.h"
#include "shard/trace_schema.h"

namespace purlin {
namespace {

// The field numbers of the outer messages, XSpace, XPlane and XLine. See proto/xla.proto.
enum { kSpacePlane = 1, kSpaceHost = 4 };
enum { kPlaneId = 1, kPlaneName = 2, kPlaneLine, kPlaneEventNames, kPlaneStatNames, kPlaneStat };
enum { kLineId = 1, kLineName = 2, kLineStart = 3, kLineEvent = 4 };

constexpr std::string_view kGpuPlane = "/device:GPU:";
constexpr std::string_view kHostPlane = "/host:CPU";
constexpr std::string_view kProgramPlane = "/host:metadata";

struct Plane {
  std::string name;
  absl::flat_hash_map<uint64_t, std::string> event_names;
  absl::flat_hash_map<uint64_t, std::string> stat_names;
  std::vector<xla::Stat> stats;
  bool complete = false;

  std::optional<int64_t> Gpu() const {
    return name.starts_with(kGpuPlane) ? ParseInt(name.substr(kGpuPlane.size())) : std::nullopt;
  }
  std::string_view StatName(uint64_t id) const {
    const auto found = stat_names.find(id);
    return found == stat_names.end() ? std::string_view() : found->second;
  }
};

struct Stat {
  Stat(const Plane& plane, const xla::Stat& stat)
      : name(plane.StatName(stat.name_id())),
        text(stat.has_text_id() ? plane.StatName(stat.text_id()) : stat.text()),
        number(stat.has_signed_value() ? stat.signed_value()
                                       : static_cast<int64_t>(stat.unsigned_value())) {}
  int64_t Integer() const { return text.empty() ? number : ParseInt(text).value_or(kNullInt); }

  std::string_view name;
  std::string_view text;
  int64_t number;
};

// The file has no product name.
pb::Gpu GpuOf(const Plane& plane) {
  StringMap<int64_t> numbers;
  std::string vendor;
  for (const xla::Stat& stored : plane.stats) {
    const Stat stat(plane, stored);
    numbers[std::string(stat.name)] = stat.number;
    if (stat.name == "device_vendor") vendor = stat.text;
  }
  pb::Gpu gpu;
  gpu.set_id(*plane.Gpu());
  gpu.set_compute_units(numbers["core_count"]);
  if (vendor == "AMD") {
    gpu.set_gfx(GfxOfCapability(numbers["compute_cap_major"], numbers["compute_cap_minor"], gpu));
  }
  if (const int64_t megahertz = numbers["clock_rate"] / 1000; megahertz > 0) {
    SetProperty(*gpu.mutable_properties(), "max_sclk", StrCat(megahertz));
  }
  if (const int64_t bytes = numbers["memory_size"]; bytes > 0) {
    SetProperty(*gpu.mutable_properties(), schema::kMemoryBytesProperty, StrCat(bytes));
  }
  return gpu;
}

// A plane's names follow its events, so the file is read twice.
class Reader {
 public:
  explicit Reader(XSpace& space) : space_(space) { space_.texts.Intern(""); }

  void ReadNames(WireStream& in) {
    for (WireField field; in.Next(field);) {
      if (field.number == kSpacePlane && field.has_bytes) {
        ReadPlaneNames(in, in.EndOf(field), planes_.emplace_back());
      } else if (field.number != kSpaceHost || !space_.info.host().empty()) {
        in.Pass(field);
      } else if (in.Take(field)) {
        space_.info.set_host(field.bytes);
      }
    }
  }

  void ReadEvents(WireStream& in) {
    size_t next_plane = 0;
    for (WireField field; next_plane < planes_.size() && in.Next(field);) {
      const bool is_plane = field.number == kSpacePlane && field.has_bytes;
      const Plane* plane = is_plane ? &planes_[next_plane++] : nullptr;
      if (plane == nullptr || !plane->complete || (!plane->Gpu() && plane->name != kHostPlane)) {
        in.Pass(field);
        continue;
      }
      if (plane->Gpu()) *space_.info.add_gpus() = GpuOf(*plane);
      for (const uint64_t end = in.EndOf(field); in.Next(field, end);) {
        if (field.number == kPlaneLine && field.has_bytes) {
          ReadLine(in, in.EndOf(field), *plane);
        } else {
          in.Pass(field);
        }
      }
    }
  }

 private:
  void CountMalformed() { CountSkip(*space_.info.mutable_skips(), skips::kMalformedRecord); }

  void ReadPlaneNames(WireStream& in, uint64_t end, Plane& plane) {
    xla::MetadataEntry entry;
    for (WireField field; in.Next(field, end);) {
      if (field.number == kPlaneLine) {
        in.Pass(field);
        continue;
      }
      if (!in.Take(field)) return;
      if (field.number == kPlaneName) plane.name = field.bytes;
      if (field.number == kPlaneStat && plane.Gpu() && !field.Parse(plane.stats.emplace_back())) {
        CountMalformed();
      }
      if (field.number != kPlaneEventNames && field.number != kPlaneStatNames) continue;
      if (!field.Parse(entry)) {
        CountMalformed();
        continue;
      }
      auto& names = field.number == kPlaneEventNames ? plane.event_names : plane.stat_names;
      names[entry.id()] = entry.metadata().name();
      if (plane.name == kProgramPlane && field.number == kPlaneEventNames) ReadProgram(entry);
    }
    plane.complete = in.fault() == WireStream::Fault::kNone;
  }

  void ReadProgram(const xla::MetadataEntry& entry) {
    for (const xla::Stat& stat : entry.metadata().stats()) {
      const HloModule module(stat.program());
      if (module.damaged) CountMalformed();
      space_.programs[static_cast<int64_t>(entry.id())].merge(DescribeOperators(module));
    }
  }

  void ReadLine(WireStream& in, uint64_t end, const Plane& plane) {
    XEvent line = {.start = 0, .gpu = static_cast<int32_t>(plane.Gpu().value_or(0))};
    const bool on_gpu = plane.Gpu().has_value();
    bool wanted = !on_gpu;
    for (WireField field; in.Next(field, end) && in.Take(field);) {
      if (field.number == kLineId) line.line = static_cast<int64_t>(field.value);
      if (field.number == kLineStart) line.start = static_cast<int64_t>(field.value);
      // A GPU's other lines repeat its streams' work by module and scope.
      if (field.number == kLineName && on_gpu) wanted = field.bytes.starts_with("Stream #");
      if (field.number == kLineEvent && wanted) ReadEvent(field, plane, on_gpu, line);
    }
  }

  void ReadEvent(const WireField& field, const Plane& plane, bool on_gpu, XEvent event) {
    if (!field.Parse(stored_)) return CountMalformed();
    std::optional<int64_t> step;
    for (const xla::Stat& stored : stored_.stats()) {
      const Stat stat(plane, stored);
      if (stat.name == "correlation_id") event.correlation = stat.Integer();
      if (stat.name == "step_num") step = stat.Integer();
      if (on_gpu) ApplyGpuStat(stat, event);
    }
    if (!on_gpu && !step && event.correlation == kNullInt) return;
    const auto name = plane.event_names.find(stored_.metadata_id());
    if (name == plane.event_names.end() ||
        __builtin_add_overflow(event.start, stored_.offset_ps() / 1000, &event.start) ||
        __builtin_add_overflow(event.start, std::llround(stored_.duration_ps() / 1000.0),
                               &event.end)) {
      return CountMalformed();
    }
    const bool is_step = step && !on_gpu;
    event.name = space_.texts.Intern(is_step ? StrCat("ProfilerStep#", *step) : name->second);
    if (on_gpu) {
      space_.gpu_events.push_back(event);
    } else if (is_step) {
      space_.steps.push_back(event);
    } else {
      space_.calls.emplace(event.correlation, event);
    }
  }

  void ApplyGpuStat(const Stat& stat, XEvent& event) {
    if (stat.name == "program_id") event.program = stat.Integer();
    if (stat.name == "hlo_op") event.instruction = space_.texts.Intern(stat.text);
    if (stat.name == "memcpy_details") {
      event.kind = XEvent::Kind::kCopy;
    } else if (stat.name == "memset_details") {
      event.kind = XEvent::Kind::kFill;
    } else if (stat.name != "kernel_details") {
      return;
    }
    event.details = space_.texts.Intern(stat.text);
  }

  XSpace& space_;
  std::vector<Plane> planes_;
  xla::Event stored_;  // reused, so that parsing allocates nothing
};

}  // namespace

absl::StatusOr<XSpace> XSpace::Read(ReadContext& context) {
  XSpace space;
  Reader reader(space);
  ASSIGN_OR_RETURN(ByteStream* const first, context.OpenBytes());
  WireStream names(*first);
  reader.ReadNames(names);
  RETURN_IF_ERROR(names.status());

  ASSIGN_OR_RETURN(ByteStream* const second, context.OpenBytes());
  WireStream events(*second);
  reader.ReadEvents(events);
  RETURN_IF_ERROR(events.status());
  const bool events_intact = events.fault() == WireStream::Fault::kNone;
  CountWireDamage(events_intact ? names : events, *first, *space.info.mutable_skips());
  return space;
}

bool IsXSpace(const InputFile& file) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(file.head.data()),
                                            static_cast<int>(file.head.size()));
  const auto passes = [&](uint32_t tag) {
    uint64_t value_or_length = 0;
    return in.ExpectTag(tag) && in.ReadVarint64(&value_or_length);
  };
  if (!passes(TagOfBytes(kSpacePlane))) return false;
  passes(kPlaneId << 3);  // an id of 0 is not written
  if (!passes(TagOfBytes(kPlaneName))) return false;
  const std::string_view name = std::string_view(file.head).substr(in.CurrentPosition());
  return name.starts_with("/host:") || name.starts_with("/device:") ||
         name.starts_with("Task Environment");
}

}  // namespace purlin
