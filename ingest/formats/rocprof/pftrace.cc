// rocprofv3's Perfetto trace. Each record is one begin event, whose annotations hold all its facts.
#include <absl/container/flat_hash_map.h>
#include <libdeflate.h>

#include <map>
#include <optional>

#include "base/inflation_limit.h"
#include "base/wire.h"
#include "ingest/formats/process_writer.h"
#include "ingest/formats/rocprof/whole_run_formats.h"
#include "ingest/formats/wire_damage.h"
#include "proto/perfetto.pb.h"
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

// An event with its names looked up. It points into the packet and the sequence.
struct Event {
  struct Annotation {
    std::string_view name;
    const pf::Annotation* value;
  };

  void Resolve(const pf::Event& event, const Sequence& sequence) {
    const auto& ids = event.category_ids();
    category = event.has_category() || ids.empty() ? event.category()
                                                   : NameOf(sequence.categories, *ids.rbegin());
    name = event.has_name() ? event.name() : NameOf(sequence.events, event.name_id());
    annotations.clear();
    for (const pf::Annotation& each : event.annotations()) {
      annotations.push_back(
          {each.has_name() ? each.name() : NameOf(sequence.annotations, each.name_id()), &each});
    }
  }

  const pf::Annotation& Find(std::string_view key) const {
    const auto found = std::ranges::find(annotations, key, &Annotation::name);
    return found == annotations.end() ? pf::Annotation::default_instance() : *found->value;
  }

  // An agent is a number, or text that ends in one: "Agent-2", or "GPU-0" among the GPUs alone.
  int64_t Integer(std::string_view key) const {
    const pf::Annotation& value = Find(key);
    if (value.has_unsigned_value()) return static_cast<int64_t>(value.unsigned_value());
    if (value.has_signed_value()) return value.signed_value();
    const std::string_view text = value.text();
    return ParseInt(text.substr(text.find_last_of("- ") + 1)).value_or(kNullInt);
  }

  std::string_view category;
  std::string_view name;
  std::vector<Annotation> annotations;
};

void AddKernel(const Event& event, ProcessWriter& process) {
  const int64_t key = process.launches();
  const int64_t queue = event.Integer("queue");  // one less than in the other formats
  if (event.Find("agent").text().starts_with("GPU")) process.shard().info().set_gpu_ordinals(true);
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
    if (!value->has_double_value() || name.empty() || process.launches() == key) continue;
    process.AddCounter(key, process.InternCounter(name), value->double_value());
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

// Empty if the bytes are not zlib, or hold over 64 MiB, far more than Perfetto puts in a packet.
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
    ReadPackets(in, /*may_inflate=*/true);
    RETURN_IF_ERROR(CheckInflation(in));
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
  absl::Status CheckInflation(const WireStream& in) const {
    return kStreamInflation.Check(context_.file().size, in.offset() + inflated_);
  }

  void ReadPackets(WireStream& in, bool may_inflate) {
    pf::Packet packet;  // reused, so that parsing allocates nothing
    for (WireField field; in.Next(field) && in.Take(field);) {
      const bool intact = field.number == pf::Trace::kPacketFieldNumber && field.Parse(packet) &&
                          (!may_inflate || !packet.has_compressed() || ReadCompressed(packet)) &&
                          ReadPacket(packet);
      if (!intact) CountSkip(skips_, skips::kMalformedRecord);
      if (may_inflate && !CheckInflation(in).ok()) return;
    }
  }

  bool ReadCompressed(const pf::Packet& packet) {
    const std::unique_ptr<ByteStream> packets =
        StringStream(Inflate(packet.compressed(), inflated_));
    WireStream in(*packets);
    ReadPackets(in, /*may_inflate=*/false);
    return in.offset() > 0 && in.fault() == WireStream::Fault::kNone;
  }

  bool ReadPacket(const pf::Packet& packet) {
    if (packet.has_track()) ReadTrack(packet.track());
    for (const pf::Stats::Buffer& buffer : packet.stats().buffers()) {
      if (buffer.chunks_overwritten() > 0 || buffer.chunks_discarded() > 0) {
        CountSkip(skips_, skips::kFullBuffer);
      }
    }
    if ((packet.flags() & pf::Packet::FORGETS_NAMES) != 0) sequences_.erase(packet.sequence());
    if (!packet.has_names() && !packet.has_event()) return true;
    Sequence& sequence = sequences_[packet.sequence()];
    const pf::Names& added = packet.names();
    for (const auto& entry : added.categories()) sequence.categories[entry.id()] = entry.text();
    for (const auto& entry : added.events()) sequence.events[entry.id()] = entry.text();
    for (const auto& entry : added.annotations()) sequence.annotations[entry.id()] = entry.text();
    return ReadEvent(packet.event(), sequence);
  }

  void ReadTrack(const pf::Track& stored) {
    Track& track = tracks_[stored.id()];
    if (stored.has_parent()) track.parent = stored.parent();
    if (!stored.has_process() && !stored.has_thread()) return;
    track.process = (stored.has_thread() ? stored.thread() : stored.process()).process_id();
    if (first_process_ == kNullInt) first_process_ = track.process;
  }

  // False for one of rocprofv3's records whose category was lost.
  bool ReadEvent(const pf::Event& stored, const Sequence& sequence) {
    if (stored.type() != pf::Event::SLICE_BEGIN && stored.type() != pf::Event::INSTANT) return true;
    event_.Resolve(stored, sequence);
    const std::string_view category = event_.category;
    const bool is_kernel = category == "kernel_dispatch";
    if (!is_kernel && category != "memory_copy" && !category.ends_with("_api")) {
      return !category.empty() || event_.Integer("begin_ns") == kNullInt;
    }
    (is_kernel ? AddKernel : AddActivity)(event_, ProcessOf(stored.track()));
    return true;
  }

  ProcessWriter& ProcessOf(uint64_t track_id) {
    // Ends the walk where damaged tracks form a circle. A real track is a step or two below its
    // process.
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
  Event event_;  // reused from packet to packet
};

absl::Status ReadPerfetto(ReadContext& context) { return Reader(context).Read(); }

// The format has no magic bytes, but its first packet is a message that names its sequence. Returns
// that sequence, or 0 if it is not stated, or nothing for a file of another format.
std::optional<uint64_t> FirstSequence(const InputFile& file) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(file.head.data()),
                                            static_cast<int>(file.head.size()));
  constexpr uint32_t kPacketTag = TagOfBytes(pf::Trace::kPacketFieldNumber);
  int length = 0;
  if (!in.ExpectTag(kPacketTag) || !in.ReadVarintSizeAsInt(&length)) return std::nullopt;
  std::string bytes;
  if (length > std::ssize(file.head) || !in.ReadString(&bytes, length)) {
    return file.name().ends_with(".pftrace") ? std::optional<uint64_t>(0) : std::nullopt;
  }
  pf::Packet packet;
  const bool known = packet.ParseFromString(bytes) &&
                     (packet.has_sequence() || packet.has_compressed() || packet.has_track());
  const bool continues = in.CurrentPosition() == std::ssize(file.head) || in.ExpectTag(kPacketTag);
  return known && continues ? std::optional(packet.sequence()) : std::nullopt;
}

bool IsPerfetto(const InputFile& file) { return FirstSequence(file).has_value(); }

bool IsOwnExport(const InputFile& file) {
  return FirstSequence(file) == uint64_t{pf::EXPORT_SEQUENCE};
}

}  // namespace

const Format kPerfettoExportFormat = {"pftrace_export", IsOwnExport, nullptr};
const Format kPerfettoFormat = {"pftrace", IsPerfetto, ReadPerfetto};

}  // namespace purlin
