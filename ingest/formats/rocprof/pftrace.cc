// rocprofv3's Perfetto trace. Each record is one begin event, whose annotations hold all its facts.
#include <absl/container/flat_hash_map.h>
#include <libdeflate.h>

#include <bit>
#include <map>

#include "base/inflation_limit.h"
#include "base/wire.h"
#include "ingest/formats/process_writer.h"
#include "ingest/formats/rocprof/whole_run_formats.h"
#include "ingest/formats/wire_damage.h"
#include "proto/perfetto_fields.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

namespace pf = perfetto;

using Names = absl::flat_hash_map<uint64_t, std::string>;

struct Sequence {
  Names categories;
  Names events;
  Names annotations;
};

std::string_view NameOf(const Names& names, uint64_t id) {
  const auto found = names.find(id);
  return found == names.end() ? std::string_view() : found->second;
}

struct Event {
  struct Annotation {
    std::string_view name;
    WireField value;
  };

  // False if the bytes are damaged.
  bool Decode(std::string_view bytes, const Sequence& sequence) {
    bool damaged = false;
    type = track = 0;
    category = name = {};
    annotations.clear();
    for (const WireField& field : WireFields(bytes, &damaged)) {
      if (field.number == pf::kEventType) type = field.value;
      if (field.number == pf::kEventTrack) track = field.value;
      if (field.number == pf::kEventCategoryId) category = NameOf(sequence.categories, field.value);
      if (field.number == pf::kEventCategory) category = field.bytes;
      if (field.number == pf::kEventNameId) name = NameOf(sequence.events, field.value);
      if (field.number == pf::kEventName) name = field.bytes;
      if (field.number != pf::kEventAnnotation) continue;
      Annotation& annotation = annotations.emplace_back();
      for (const WireField& part : WireFields(field.bytes, &damaged)) {
        if (part.number == pf::kAnnotationNameId) {
          annotation.name = NameOf(sequence.annotations, part.value);
        } else if (part.number == pf::kAnnotationName) {
          annotation.name = part.bytes;
        } else {
          annotation.value = part;
        }
      }
    }
    return !damaged;
  }

  WireField Find(std::string_view key) const {
    const auto found = std::ranges::find(annotations, key, &Annotation::name);
    return found == annotations.end() ? WireField() : found->value;
  }

  // An agent is a number, or text that ends in one: "Agent-2", or "GPU-0" among the GPUs alone.
  int64_t Integer(std::string_view key) const {
    const WireField value = Find(key);
    if (value.number == pf::kAnnotationUnsigned || value.number == pf::kAnnotationSigned) {
      return value.integer();
    }
    return ParseInt(value.bytes.substr(value.bytes.find_last_of("- ") + 1)).value_or(kNullInt);
  }

  uint64_t type = 0;
  uint64_t track = 0;
  std::string_view category;
  std::string_view name;
  std::vector<Annotation> annotations;
};

void AddKernel(const Event& event, ProcessWriter& process) {
  const int64_t key = process.launches();
  const int64_t queue = event.Integer("queue");  // one less than in the other formats
  if (event.Find("agent").bytes.starts_with("GPU")) process.shard().info().set_gpu_ordinals(true);
  process.AddLaunch({.kernel = process.InternKernel(event.name),
                     .start = event.Integer("begin_ns"),
                     .end = event.Integer("end_ns"),
                     .gpu = event.Integer("agent"),
                     .queue = queue >= 0 && queue < INT64_MAX ? queue + 1 : kNullInt,
                     .stream = event.Integer("stream_ID"),
                     .thread = event.Integer("tid"),
                     .correlation = event.Integer("corr_id"),
                     .kernel_id = event.Integer("kernel_id"),
                     .grid = event.Integer("grid_size"),
                     .workgroup = event.Integer("workgroup_size"),
                     .lds = event.Integer("LDS_Block_Size"),
                     .scratch = event.Integer("Scratch_Size"),
                     .vgprs = event.Integer("VGPR_Count"),
                     .accum_vgprs = event.Integer("Accum_VGPR_Count"),
                     .sgprs = event.Integer("SGPR_Count")},
                    key);
  for (const auto& [name, value] : event.annotations) {
    if (value.number != pf::kAnnotationDouble || name.empty() || process.launches() == key)
      continue;
    process.AddCounter(key, process.InternCounter(name), std::bit_cast<double>(value.value));
  }
}

void AddActivity(const Event& event, ProcessWriter& process) {
  const int64_t name = process.Text(event.name);
  const int64_t start = event.Integer("begin_ns");
  const int64_t end = event.Integer("end_ns");
  const int64_t correlation = event.Integer("corr_id");
  if (event.category == "memory_copy") {
    const int64_t gpu = event.Integer(event.name.ends_with("TO_HOST") ? "src_agent" : "dst_agent");
    process.trace().AddCopy({CopyKind::kCopy, name, start, end, gpu, event.Integer("stream_ID"),
                             correlation, event.Integer("copy_bytes")});
    return;
  }
  const SpanRecord span = {SpanKind::kCall, name, event.Integer("tid"), start, end, correlation};
  if (event.category == "marker_api") return process.AddMarker(event.name, span);
  process.trace().AddSpan(span);
}

// Empty if the bytes are not zlib, or hold far more than Perfetto puts in one packet.
// `inflated` grows by the work that was done, even if it was in vain.
std::string Inflate(std::string_view bytes, uint64_t& inflated) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  for (std::string out(1 << 20, '\0'); out.size() <= 64 << 20; out.resize(4 * out.size())) {
    size_t size = 0;
    const libdeflate_result result = libdeflate_zlib_decompress(
        inflater.get(), bytes.data(), bytes.size(), out.data(), out.size(), &size);
    if (result != LIBDEFLATE_BAD_DATA) inflated += result == LIBDEFLATE_SUCCESS ? size : out.size();
    if (result == LIBDEFLATE_SUCCESS) return out.substr(0, size);
    if (result != LIBDEFLATE_INSUFFICIENT_SPACE) break;
  }
  return {};
}

class Reader {
 public:
  explicit Reader(ReadContext& context) : context_(context) {}

  absl::Status Read() {
    ASSIGN_OR_RETURN(ByteStream* const stream, context_.OpenBytes());
    WireStream in(*stream);
    for (WireField field; in.Next(field) && in.Take(field);) {
      ReadPacket(field, true);
      RETURN_IF_ERROR(kStreamInflation.Check(context_.file().size, in.offset() + inflated_));
    }
    RETURN_IF_ERROR(in.status());
    CountWireDamage(in, *stream, skips_);
    if (processes_.empty()) {
      if (!skips_.empty()) return InvalidArgument("%s", DescribeSkip(skips_[0]));
      return InvalidArgument("this Perfetto trace holds none of rocprofv3's records");
    }
    for (auto& [id, process] : processes_) process.Finish();
    Skips& kept = *processes_.begin()->second.shard().info().mutable_skips();
    for (const pb::Skip& skip : skips_) AddSkip(kept, skip);
    return absl::OkStatus();
  }

 private:
  void ReadPacket(const WireField& packet, bool may_inflate) {
    bool damaged = packet.number != pf::kTracePacket || packet.type != WireType::kBytes;
    uint64_t sequence = 0;
    uint64_t flags = 0;
    std::string_view event;
    interned_.clear();
    for (const WireField& field : WireFields(packet.bytes, &damaged)) {
      if (field.number == pf::kPacketSequence) sequence = field.value;
      if (field.number == pf::kPacketFlags) flags = field.value;
      if (field.number == pf::kPacketEvent) event = field.bytes;
      if (field.number == pf::kPacketInterned) interned_.push_back(field.bytes);
      if (field.number == pf::kPacketTrack) ReadTrack(field.bytes);
      if (field.number == pf::kPacketStats) ReadStats(field.bytes);
      if (field.number == pf::kPacketCompressed && may_inflate &&
          kStreamInflation.Check(context_.file().size, inflated_).ok()) {
        const std::string packets = Inflate(field.bytes, inflated_);
        damaged = packets.empty();
        for (const WireField& inner : WireFields(packets, &damaged)) ReadPacket(inner, false);
        interned_.clear();
      }
    }
    if (!damaged && (flags & pf::kForgetsInterned) != 0) sequences_.erase(sequence);
    // A packet's names follow the event that uses them.
    for (const std::string_view names : interned_) Intern(names, sequences_[sequence]);
    if (damaged || (!event.empty() && !ReadEvent(event, sequences_[sequence]))) {
      CountSkip(skips_, skips::kMalformedRecord);
    }
  }

  static void Intern(std::string_view bytes, Sequence& sequence) {
    const std::array by_field = {&sequence.categories, &sequence.events, &sequence.annotations};
    for (const WireField& field : WireFields(bytes)) {
      if (field.number > pf::kInternedAnnotationName) continue;
      (*by_field[field.number -
                 pf::kInternedCategory])[FindWireField(field.bytes, pf::kEntryId).value] =
          FindWireField(field.bytes, pf::kEntryText).bytes;
    }
  }

  void ReadTrack(std::string_view bytes) {
    Track& track = tracks_[FindWireField(bytes, pf::kTrackId).value];
    for (const WireField& field : WireFields(bytes)) {
      if (field.number == pf::kTrackParent) track.parent = field.value;
      if (field.number != pf::kTrackProcess && field.number != pf::kTrackThread) continue;
      track.process = FindWireField(field.bytes, pf::kProcessId).integer();
      if (first_process_ == kNullInt) first_process_ = track.process;
    }
  }

  void ReadStats(std::string_view bytes) {
    for (const WireField& buffer : WireFields(bytes)) {
      if (buffer.number != pf::kStatsBuffer) continue;
      if (FindWireField(buffer.bytes, pf::kBufferOverwritten).value > 0 ||
          FindWireField(buffer.bytes, pf::kBufferDiscarded).value > 0) {
        CountSkip(skips_, skips::kFullBuffer);
      }
    }
  }

  bool ReadEvent(std::string_view bytes, const Sequence& sequence) {
    if (!event_.Decode(bytes, sequence)) return false;
    if (event_.type != pf::kSliceBegin && event_.type != pf::kInstant) return true;
    const std::string_view category = event_.category;
    const bool is_kernel = category == "kernel_dispatch";
    if (!is_kernel && category != "memory_copy" && !category.ends_with("_api")) {
      return !category.empty() || event_.Find("begin_ns").number == 0;
    }
    (is_kernel ? AddKernel : AddActivity)(event_, ProcessOf(event_.track));
    return true;
  }

  ProcessWriter& ProcessOf(uint64_t track_id) {
    constexpr int kMaxDepth = 8;
    int64_t id = kNullInt;
    for (int depth = 0; depth < kMaxDepth && id == kNullInt; ++depth) {
      const auto track = tracks_.find(track_id);
      if (track == tracks_.end()) break;
      id = track->second.process;
      track_id = track->second.parent;
    }
    if (id == kNullInt) id = first_process_;
    const auto [found, added] = processes_.try_emplace(id, context_, schema::kLossyCopy);
    if (added) found->second.SetIdentity({}, id);
    return found->second;
  }

  struct Track {
    uint64_t parent = 0;
    int64_t process = kNullInt;
  };

  ReadContext& context_;
  uint64_t inflated_ = 0;  // bytes from compressed packets
  Skips skips_;
  absl::flat_hash_map<uint64_t, Sequence> sequences_;
  absl::flat_hash_map<uint64_t, Track> tracks_;
  int64_t first_process_ = kNullInt;
  std::map<int64_t, ProcessWriter> processes_;
  // Reused from packet to packet.
  std::vector<std::string_view> interned_;
  Event event_;
};

absl::Status ReadPerfetto(ReadContext& context) { return Reader(context).Read(); }

// The format has no magic bytes, but its first packet is a message that names its sequence.
bool IsPerfetto(const InputFile& file) {
  std::string_view rest = file.head;
  WireField packet;
  if (!TakeWireHead(rest, packet) || packet.number != pf::kTracePacket ||
      packet.type != WireType::kBytes) {
    return false;
  }
  if (packet.value > rest.size()) return file.name().ends_with(".pftrace");
  bool damaged = false;
  bool known = false;
  for (const WireField& field : WireFields(rest.substr(0, packet.value), &damaged)) {
    known = known || field.number == pf::kPacketCompressed || field.number == pf::kPacketTrack ||
            (field.number == pf::kPacketSequence && field.type == WireType::kVarint);
  }
  rest.remove_prefix(packet.value);
  return known && !damaged && (rest.empty() || rest.front() == file.head.front());
}

bool IsOwnExport(const InputFile& file) {
  std::string_view rest = file.head;
  WireField packet;
  if (!IsPerfetto(file) || !TakeWireHead(rest, packet)) return false;
  bool damaged = false;
  for (const WireField& field : WireFields(rest.substr(0, packet.value), &damaged)) {
    if (field.number == pf::kPacketSequence) return field.value == pf::kExportSequence;
  }
  return false;
}

}  // namespace

const Format kPerfettoExportFormat = {"pftrace_export", IsOwnExport, nullptr};
const Format kPerfettoFormat = {"pftrace", IsPerfetto, ReadPerfetto};

}  // namespace purlin
