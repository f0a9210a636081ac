#include "ingest/formats/pytorch.h"

#include <simdjson.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/utf8.h"
#include "ingest/formats/application.h"
#include "ingest/formats/compute_capability.h"
#include "ingest/formats/json_node.h"
#include "ingest/formats/json_text.h"
#include "ingest/formats/pytorch_events.h"
#include "ingest/formats/unused_events.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

using Element = simdjson::dom::element;

constexpr std::string_view kCaptureListName = "execution_details.json";

int64_t Integer(Element object, std::string_view key, int64_t fallback = kNullInt) {
  double value = 0;  // which also takes 8.0
  const bool fits = object[key].get(value) == simdjson::SUCCESS && std::abs(value) <= 0x1p53;
  return fits ? static_cast<int64_t>(value) : fallback;
}

std::string_view Text(Element object, std::string_view key) { return JsonNode(object)[key].Text(); }

bool OpensWith(std::string_view head, char bracket) {
  return head.substr(SkipJsonSpace(head, 0)).starts_with(bracket);
}

// Other tools write Chrome traces too. Only PyTorch's have these keys or categories.
bool RecognisesTrace(const InputFile& file) {
  constexpr std::array<std::string_view, 9> kMarks = {
      R"("schemaVersion")", R"("deviceProperties")", R"("cpu_op")",
      R"("cuda_runtime")",  R"("python_function")",  R"("user_annotation")",
      R"("External id")",   R"("correlation")",      R"("distributedInfo")"};
  const std::string_view head = file.head;
  if (!OpensWith(head, '{') && !(OpensWith(head, '[') && Contains(head, R"("ph")"))) return false;
  const bool has_events = OpensWith(head, '[') || Contains(head, R"("traceEvents")") ||
                          Contains(head, R"("deviceProperties")");
  // A large piece of metadata can push all else beyond the head.
  if (!has_events) {
    return head.size() == InputFile::kHeadBytes && file.name().ends_with(".pt.trace.json");
  }
  return std::ranges::any_of(kMarks, [&](std::string_view mark) { return Contains(head, mark); }) ||
         (Contains(head, R"("cat")") && Contains(head, R"("kernel")"));
}

pb::Gpu GpuOf(Element device) {
  pb::Gpu gpu;
  gpu.set_id(Integer(device, "id", 0));
  gpu.set_product(std::string(Text(device, "name")));
  gpu.set_compute_units(std::clamp<int>(Integer(device, "numSms", 0), 0, 1 << 20));
  if (Integer(device, "warpSize") == 64) {
    gpu.set_gfx(
        GfxOfCapability(Integer(device, "computeMajor"), Integer(device, "computeMinor"), gpu));
  }
  if (const int64_t bytes = Integer(device, "totalGlobalMem"); bytes > 0) {
    SetProperty(*gpu.mutable_properties(), schema::kMemoryBytesProperty, StrCat(bytes));
  }
  return gpu;
}

// ROCm numbers the devices of events after the CPUs, so they need not be among those described.
void AddUsedGpus(const std::vector<pb::Gpu>& described, const std::set<int64_t>& used,
                 pb::ShardInfo& info) {
  if (described.empty()) return;
  for (const int64_t id : used) {
    const auto found = std::ranges::find(described, id, &pb::Gpu::id);
    pb::Gpu& gpu = *info.add_gpus();
    gpu = found == described.end() ? described.front() : *found;
    gpu.set_id(id);
  }
}

void ReadDistributedInfo(Element distributed, pb::ShardInfo& info) {
  const int64_t rank = Integer(distributed, "rank");
  const int64_t world_size = Integer(distributed, "world_size");
  if (rank >= 0 && rank <= INT32_MAX) info.set_rank(static_cast<int>(rank));
  if (world_size > 0 && world_size <= INT32_MAX) info.set_world_size(static_cast<int>(world_size));
}

bool IsCapture(const InputFile& file, const PytorchEvents& events) {
  const std::string_view location = file.location;
  const std::string_view folder = location.substr(0, location.rfind('/') + 1);
  if (folder.ends_with("/capture_traces/")) return true;
  return events.captures_without_replaying() &&
         (events.has_capture_label() ||
          access(StrCat(folder, kCaptureListName).c_str(), F_OK) == 0);
}

// What a trace says besides its events.
struct TraceHead {
  pb::ShardInfo info;
  std::vector<pb::Gpu> gpus;
};

absl::Status StreamTrace(ByteStream& stream, TraceHead& head,
                         const std::function<void(const JsonValue&)>& add_event,
                         decltype(JsonTarget::length_of_unused) length_of_unused = nullptr) {
  const std::vector<JsonTarget> targets = {
      {.path = "traceEvents[]", .visit = add_event, .length_of_unused = length_of_unused},
      {"[]", add_event},
      {"deviceProperties[]",
       [&](const JsonValue& value) { head.gpus.push_back(GpuOf(value.dom())); }},
      {"distributedInfo",
       [&](const JsonValue& value) { ReadDistributedInfo(value.dom(), head.info); }},
      {"host_name", [&](const JsonValue& value) {
         std::string_view host;
         if (value.dom().get(host) == simdjson::SUCCESS) head.info.set_host(std::string(host));
       }}};
  return StreamJson(stream, targets, *head.info.mutable_skips());
}

// The shard of one process.
struct TracedProcess {
  explicit TracedProcess(ReadContext& context)
      : shard(context.NewShard(pb::ShardInfo::CONTEXT)), events(shard) {}

  void Complete(const InputFile& file, const TraceHead& head, bool is_tangled) {
    pb::ShardInfo& info = shard.info();
    const Skips of_events = info.skips();
    info = head.info;
    for (const pb::Skip& skip : of_events) AddSkip(*info.mutable_skips(), skip);
    const bool is_merged = FindProperty(info.properties(), kMergedTraceProperty).has_value();
    if (!is_merged && events.process() != kNullInt) info.set_process_id(events.process());
    events.WriteHostTables();
    if (IsCapture(file, events)) {
      return SetProperty(*info.mutable_properties(), schema::kCaptureProperty, "1");
    }
    if (!events.has_gpu_events())
      return SetProperty(*info.mutable_properties(), kCpuOnlyProperty, "1");
    if (is_tangled || events.merge_signs().repeats_itself()) {
      if (is_tangled) info.clear_world_size();
      CountSkip(*info.mutable_skips(), skips::kMergedRanks);
    }
    info.set_role(pb::ShardInfo::LAUNCHES);
    SetProperty(*info.mutable_properties(), schema::kEveryLaunchCallProperty, "1");
    AddUsedGpus(head.gpus, events.devices(), info);
    events.WriteGpuEvents();
  }

  ShardWriter& shard;
  PytorchEvents events;
};

// Ends early on request.
class StoppableStream : public ByteStream {
 public:
  explicit StoppableStream(ByteStream& stream) : stream_(stream) {}

  absl::StatusOr<size_t> Read(std::span<char> out) override {
    return stopped_ ? 0 : stream_.Read(out);
  }
  std::string damage() const override { return stream_.damage(); }
  void Stop() { stopped_ = true; }
  bool stopped() const { return stopped_; }

 private:
  ByteStream& stream_;
  std::atomic<bool> stopped_ = false;
};

// Gives up, and returns false, at the first sign of several processes, unless `survey` has shown
// that they cannot be split.
absl::StatusOr<bool> ReadAsOneProcess(ReadContext& context, const MergedTrace* survey) {
  ASSIGN_OR_RETURN(ByteStream* const text, context.OpenText());
  StoppableStream stream(*text);
  TraceHead head;
  TracedProcess process(context);
  const auto add_event = [&](const JsonValue& event) {
    process.events.Add(event);
    if (survey == nullptr && process.events.merge_signs().has_several_processes()) stream.Stop();
  };
  const absl::Status status = StreamTrace(stream, head, add_event, LengthOfUnusedEvent);
  if (stream.stopped()) return false;
  RETURN_IF_ERROR(status);
  process.Complete(context.file(), head, survey != nullptr && survey->is_tangled());
  return true;
}

// Reads the parts of a surveyed file. A part is finished at its last event, so traces that were put
// one after another take one pass and the memory of one. Where their events are mixed, as in a file
// sorted by time, each pass takes as many parts as fit.
class MergedTraceReader {
 public:
  MergedTraceReader(ReadContext& context, const MergedTrace& survey, TraceHead head, int64_t events)
      : context_(context),
        survey_(survey),
        head_(std::move(head)),
        done_(survey.parts().size()),
        max_open_(
            std::clamp<int64_t>(kMaxOpenEvents * std::ssize(done_) / events, 1, kMaxOpenParts)) {
    // A merger keeps the first trace's rank and host, which say nothing about the others.
    head_.info.clear_rank();
    head_.info.clear_host();
    SetProperty(*head_.info.mutable_properties(), kMergedTraceProperty, "1");
  }

  absl::Status Read() {
    for (size_t before = SIZE_MAX; finished_ < done_.size() && finished_ != before;) {
      before = finished_;
      RETURN_IF_ERROR(ReadPass());
    }
    return absl::OkStatus();
  }

 private:
  // An open part holds about 200 bytes for each GPU event, and up to 1 MB of buffers.
  static constexpr int64_t kMaxOpenEvents = 2'000'000;
  static constexpr int64_t kMaxOpenParts = 128;

  absl::Status ReadPass() {
    ASSIGN_OR_RETURN(ByteStream* const stream, context_.OpenText());
    std::vector<bool> passed_over = done_;
    TraceHead known;
    absl::Status status;
    int64_t position = -1;
    RETURN_IF_ERROR(StreamTrace(*stream, known, [&](const JsonValue& event) {
      ++position;
      const std::optional<EventOrigin> origin = OriginOfEvent(event);
      const bool is_kept = origin && origin->kind != EventOrigin::Kind::kProcessName;
      if (const auto found = is_kept ? survey_.PartOf(*origin, position) : std::nullopt) {
        const size_t part = *found;
        if (!open_.contains(part) && (done_[part] || std::ssize(open_) == max_open_)) {
          passed_over[part] = true;
        }
        if (!passed_over[part]) {
          const auto [entry, is_new] = open_.try_emplace(part, context_);
          if (is_new) ends_.emplace(survey_.parts()[part].last_position, part);
          entry->second.events.Add(event);
        }
      }
      status.Update(FinishUpTo(position));
    }));
    status.Update(FinishUpTo(INT64_MAX));
    return status;
  }

  absl::Status FinishUpTo(int64_t position) {
    while (!ends_.empty() && ends_.begin()->first <= position) {
      const size_t number = ends_.extract(ends_.begin()).value().second;
      const MergedTrace::Part& part = survey_.parts()[number];
      const auto node = open_.extract(number);
      TracedProcess& process = node.mapped();
      done_[number] = true;
      const bool is_last = ++finished_ == done_.size();
      // Damage to the file is told once, with the part that a cut is likeliest to have hit.
      Skips damage;
      if (!is_last) damage.Swap(head_.info.mutable_skips());
      process.Complete(context_.file(), head_, /*is_tangled=*/false);
      if (!is_last) damage.Swap(head_.info.mutable_skips());
      pb::ShardInfo& info = process.shard.info();
      SetProperty(*info.mutable_properties(), kApplicationProperty, ToValidUtf8(part.name));
      if (part.rank) info.set_rank(*part.rank);
      if (part.process_id) info.set_process_id(*part.process_id);
      if (!is_last) RETURN_IF_ERROR(context_.FinishEarly(process.shard, kPytorchTrace.name));
    }
    return absl::OkStatus();
  }

  ReadContext& context_;
  const MergedTrace& survey_;
  TraceHead head_;
  std::vector<bool> done_;  // for each part
  size_t finished_ = 0;
  int64_t max_open_;
  std::map<size_t, TracedProcess> open_;       // by part
  std::set<std::pair<int64_t, size_t>> ends_;  // the last position of each open part
};

absl::Status ReadTrace(ReadContext& context) {
  ASSIGN_OR_RETURN(const bool is_one_process, ReadAsOneProcess(context, nullptr));
  if (is_one_process) return absl::OkStatus();
  context.DiscardShards();

  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  MergedTrace survey;
  TraceHead head;
  int64_t events = 0;
  RETURN_IF_ERROR(StreamTrace(*stream, head, [&](const JsonValue& event) {
    if (const std::optional<EventOrigin> origin = OriginOfEvent(event)) survey.Add(*origin, events);
    if (!event.dom().is_object()) CountSkip(*head.info.mutable_skips(), skips::kMalformedRecord);
    ++events;
  }));
  RETURN_IF_ERROR(survey.Split());
  if (survey.parts().size() == 1) return ReadAsOneProcess(context, &survey).status();
  return MergedTraceReader(context, survey, std::move(head), events).Read();
}

bool RecognisesCaptureList(const InputFile& file) {
  return OpensWith(file.head, '[') && Contains(file.head, R"("file")") &&
         Contains(file.head, R"("batch_size")");
}

absl::Status ReadCaptureList(ReadContext& context) {
  ASSIGN_OR_RETURN(ByteStream * stream, context.OpenText());
  ShardWriter& shard = context.NewShard(pb::ShardInfo::CONTEXT);
  TableWriter& table = shard.AddTable(schema::kCaptures, {{schema::kName, ColumnType::kText},
                                                          {schema::kBatchSize},
                                                          {schema::kMode, ColumnType::kText}});
  const std::vector<JsonTarget> targets = {
      {"[]", [&](const JsonValue& value) {
         const std::string_view path = Text(value.dom(), "file");
         table.AddRow({shard.Intern(path.substr(path.rfind('/') + 1)),
                       Integer(value.dom(), "batch_size"),
                       shard.Intern(Text(value.dom(), "mode"))});
       }}};
  return StreamJson(*stream, targets, *shard.info().mutable_skips());
}

}  // namespace

const Format kPytorchTrace = {"pytorch_trace", RecognisesTrace, ReadTrace};
const Format kPytorchCaptureList = {"pytorch_capture_list", RecognisesCaptureList, ReadCaptureList};

}  // namespace purlin
