#include "ingest/formats/pytorch.h"

#include <simdjson.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "ingest/formats/compute_capability.h"
#include "ingest/formats/json_text.h"
#include "ingest/formats/pytorch_events.h"

namespace purlin {
namespace {

using Element = simdjson::dom::element;

constexpr std::string_view kCaptureListName = "execution_details.json";

int64_t Integer(Element object, std::string_view key, int64_t fallback = kNullInt) {
  double value = 0;  // which also takes 8.0
  const bool fits = object[key].get(value) == simdjson::SUCCESS && std::abs(value) <= 0x1p53;
  return fits ? static_cast<int64_t>(value) : fallback;
}

std::string_view Text(Element object, std::string_view key) {
  std::string_view text;
  return object[key].get(text) == simdjson::SUCCESS ? text : std::string_view();
}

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

absl::Status ReadTrace(ReadContext& context) {
  ASSIGN_OR_RETURN(ByteStream * stream, context.OpenText());
  ShardWriter& shard = context.NewShard(pb::ShardInfo::CONTEXT);
  pb::ShardInfo& info = shard.info();
  PytorchEvents events(shard);
  std::vector<pb::Gpu> gpus;
  const auto add_event = [&](const JsonValue& event) { events.Add(event); };
  const std::vector<JsonTarget> targets = {
      {"traceEvents[]", add_event},
      {"[]", add_event},
      {"deviceProperties[]", [&](const JsonValue& value) { gpus.push_back(GpuOf(value.dom())); }},
      {"distributedInfo", [&](const JsonValue& value) { ReadDistributedInfo(value.dom(), info); }},
      {"host_name", [&](const JsonValue& value) {
         std::string_view host;
         if (value.dom().get(host) == simdjson::SUCCESS) info.set_host(std::string(host));
       }}};
  RETURN_IF_ERROR(StreamJson(*stream, targets, *info.mutable_skips()));

  if (IsCapture(context.file(), events)) {
    SetProperty(*info.mutable_properties(), schema::kCaptureProperty, "1");
    return absl::OkStatus();
  }
  if (!events.has_gpu_events()) {
    return InvalidArgument(
        "this PyTorch trace has no GPU events; record with ProfilerActivity.CUDA among the "
        "activities");
  }
  info.set_role(pb::ShardInfo::LAUNCHES);
  if (events.process() != kNullInt) info.set_process_id(events.process());
  SetProperty(*info.mutable_properties(), schema::kEveryLaunchCallProperty, "1");
  AddUsedGpus(gpus, events.devices(), info);
  events.WriteGpuEvents();
  return absl::OkStatus();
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
