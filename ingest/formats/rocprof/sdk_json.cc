// rocprofv3's JSON: for each process, tables of names and then records that refer to them.
#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>

#include "ingest/formats/agent_facts.h"
#include "ingest/formats/json_node.h"
#include "ingest/formats/json_stream.h"
#include "ingest/formats/process_writer.h"
#include "ingest/formats/rocprof/whole_run_formats.h"
#include "shard/pc_sample_schema.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

constexpr std::string_view kRootKey = "rocprofiler-sdk-tool";
// The value of ROCPROFILER_AGENT_TYPE_GPU.
constexpr int64_t kGpuAgent = 2;

int64_t Handle(const JsonNode& id) { return id["handle"].Integer(); }

std::string_view TextAt(const std::vector<std::string>& texts, int64_t index) {
  return index >= 0 && index < std::ssize(texts) ? texts[index] : std::string_view();
}

std::string_view TextOf(const absl::flat_hash_map<int64_t, std::string>& texts, int64_t key) {
  const auto found = texts.find(key);
  return found == texts.end() ? std::string_view() : found->second;
}

enum class Stage { kNames, kRecords, kSamples };

class Process {
 public:
  explicit Process(ReadContext& context) : writer_(context, schema::kComplete) {}

  ShardWriter& shard() { return writer_.shard(); }

  // rocprofv3 writes each stage after those that it refers to. In a file whose keys were put in
  // another order, a stage that comes too early waits for the next pass.
  bool ReadsNow(Stage stage, int pass) {
    if (stage == Stage::kNames) return pass == 0;
    if (!records_pass_) {
      records_pass_ = symbols_.empty() || agents_.empty() || operations_.empty() ? 1 : 0;
    }
    if (stage == Stage::kRecords || pass < *records_pass_) return pass == records_pass_;
    if (!samples_pass_) samples_pass_ = traced_.empty() ? pass + 1 : pass;
    return pass == samples_pass_;
  }
  bool Awaits(int pass) const { return records_pass_ == pass || samples_pass_ == pass; }

  void ReadMetadata(const JsonNode& metadata) {
    writer_.SetIdentity(metadata["node"]["hostname"].Text(), metadata["pid"].Integer());
  }

  void ReadAgent(const JsonNode& agent) {
    const int64_t id =
        agent[agent["logical_node_id"].exists() ? "logical_node_id" : "node_id"].Integer();
    const bool is_gpu = agent["type"].Integer() == kGpuAgent;
    agents_[Handle(agent["id"])] = is_gpu ? id : kNullInt;
    if (is_gpu) *shard().info().add_gpus() = GpuOfAgentJson(agent, id);
  }

  void ReadCounterName(const JsonNode& counter) {
    const std::string_view name = counter["name"].Text();
    if (name.empty()) return;
    const uint32_t number = counters_[Handle(counter["id"])] = writer_.InternCounter(name);
    writer_.instances().Describe(number, counter);
  }

  void ReadOperations(const JsonNode& kind) {
    std::vector<std::string>& names = operations_.emplace_back();
    kind["operations"].ForEachElement(
        [&](const JsonNode& name) { names.emplace_back(name.Text()); });
  }

  void ReadLabel(const JsonNode& entry) { labels_[entry["key"].Integer()] = entry["value"].Text(); }
  void ReadRename(const JsonNode& entry) {
    renames_[entry["key"].Integer()] = entry["value"].Text();
  }
  void ReadInstruction(const JsonNode& text) { instructions_.emplace_back(text.Text()); }
  void ReadSourceLine(const JsonNode& text) { source_lines_.emplace_back(text.Text()); }

  void ReadSymbol(const JsonNode& symbol) {
    std::string_view name = symbol["formatted_kernel_name"].Text();
    if (name.empty()) name = symbol["kernel_name"].Text();
    symbols_[symbol["kernel_id"].Integer()] = {.name = std::string(name),
                                               .vgprs = symbol["arch_vgpr_count"].Integer(),
                                               .accum_vgprs = symbol["accum_vgpr_count"].Integer(),
                                               .sgprs = symbol["sgpr_count"].Integer()};
  }

  void ReadDispatch(const JsonNode& record) {
    const LaunchRecord launch = LaunchOf(record, record);
    writer_.AddLaunch(launch, launch.dispatch);
    traced_[launch.dispatch] = launch.kernel;
    if (labels_.empty()) {
      writer_.AddLabel(launch.correlation,
                       TextOf(renames_, record["correlation_id"]["external"].Integer()));
    }
  }

  void ReadCounters(const JsonNode& record) {
    const LaunchRecord launch = LaunchOf(record["dispatch_data"], record);
    if (launch.dispatch == kNullInt) return writer_.Count(skips::kMalformedRecord);
    counted_.emplace(launch.dispatch, launch);
    record["records"].ForEachElement([&](const JsonNode& instance) {
      const auto counter = counters_.find(Handle(instance["counter_id"]));
      if (counter == counters_.end()) return writer_.Count(skips::kMalformedRecord);
      writer_.AddCounter(launch.dispatch, counter->second, instance["value"].Number());
    });
  }

  void ReadCall(const JsonNode& record) {
    SpanRecord call = SpanOf(record);
    call.name = writer_.Text(OperationOf(record));
    writer_.trace().AddSpan(call);
  }

  void ReadMarker(const JsonNode& record) {
    const auto label = labels_.find(record["correlation_id"]["internal"].Integer());
    if (label == labels_.end()) return ReadCall(record);
    writer_.AddMarker(label->second, SpanOf(record));
  }

  void ReadCopy(const JsonNode& record) {
    const int64_t destination = GpuOf(record["dst_agent_id"]);
    writer_.trace().AddCopy(
        {.name = writer_.Text(OperationOf(record)),
         .start = record["start_timestamp"].Integer(),
         .end = record["end_timestamp"].Integer(),
         .gpu = destination != kNullInt ? destination : GpuOf(record["src_agent_id"]),
         .stream = Handle(record["stream_id"]),
         .correlation = record["correlation_id"]["internal"].Integer(),
         .bytes = record["bytes"].Integer()});
  }

  void ReadSample(const JsonNode& sample) {
    const JsonNode record = sample["record"];
    const JsonNode counter = record["pc"];
    if (!counter.exists()) return writer_.Count(skips::kMalformedRecord);
    if (samples_ == nullptr) {
      // clang-format off
      samples_ = &shard().AddTable(schema::kPcSamples, {
          {schema::kDispatch}, {schema::kKernel, ColumnType::kText}, {schema::kCodeObject},
          {schema::kOffset}, {schema::kInstruction, ColumnType::kText},
          {schema::kSourceLine, ColumnType::kText}, {schema::kIssued},
          {schema::kStallReason, ColumnType::kText}});
      // clang-format on
    }
    constexpr std::string_view kReasonPrefix = "NOT_ISSUED_REASON_";
    std::string_view reason = record["snapshot"]["stall_reason"].Text();
    if (const size_t at = reason.find(kReasonPrefix); at != std::string_view::npos) {
      reason.remove_prefix(at + kReasonPrefix.size());
    }
    const int64_t dispatch = record["dispatch_id"].Integer();
    const auto kernel = traced_.find(dispatch);
    const int64_t index = sample["inst_index"].Integer();
    samples_->AddRow({dispatch, kernel == traced_.end() ? kNullInt : kernel->second,
                      counter["code_object_id"].Integer(), counter["code_object_offset"].Integer(),
                      writer_.Text(TextAt(instructions_, index)),
                      writer_.Text(TextAt(source_lines_, index)), record["wave_issued"].Integer(),
                      writer_.Text(reason)});
  }

  void Finish() {
    for (const auto& [dispatch, launch] : counted_) {
      if (!traced_.contains(dispatch)) writer_.AddLaunch(launch, dispatch);
    }
    writer_.Finish();
  }

 private:
  struct Symbol {
    std::string name;
    int64_t vgprs = kNullInt;
    int64_t accum_vgprs = kNullInt;
    int64_t sgprs = kNullInt;
    int64_t kernel = kNullInt;  // interned when it first runs, which most never do
  };

  int64_t GpuOf(const JsonNode& agent_id) const {
    const auto found = agents_.find(Handle(agent_id));
    return found == agents_.end() ? kNullInt : found->second;
  }

  std::string_view OperationOf(const JsonNode& record) const {
    const int64_t kind = record["kind"].Integer();
    if (kind < 0 || kind >= std::ssize(operations_)) return {};
    return TextAt(operations_[kind], record["operation"].Integer());
  }

  LaunchRecord LaunchOf(const JsonNode& dispatch, const JsonNode& record) {
    const JsonNode info = dispatch["dispatch_info"];
    const int64_t kernel_id = info["kernel_id"].Integer();
    Symbol& symbol = symbols_[kernel_id];
    if (symbol.kernel == kNullInt) symbol.kernel = writer_.InternKernel(symbol.name);
    const JsonNode grid = info["grid_size"];
    const JsonNode workgroup = info["workgroup_size"];
    return {.kernel = symbol.kernel,
            .dispatch = info["dispatch_id"].Integer(),
            .start = dispatch["start_timestamp"].Integer(),
            .end = dispatch["end_timestamp"].Integer(),
            .gpu = GpuOf(info["agent_id"]),
            .queue = Handle(info["queue_id"]),
            .stream = Handle(record["stream_id"]),
            .thread = record["thread_id"].Integer(),
            .correlation = dispatch["correlation_id"]["internal"].Integer(),
            .kernel_id = kernel_id,
            .grid_x = grid["x"].Integer(),
            .grid_y = grid["y"].Integer(),
            .grid_z = grid["z"].Integer(),
            .workgroup_x = workgroup["x"].Integer(),
            .workgroup_y = workgroup["y"].Integer(),
            .workgroup_z = workgroup["z"].Integer(),
            .lds = info["group_segment_size"].Integer(),
            .scratch = info["private_segment_size"].Integer(),
            .vgprs = symbol.vgprs,
            .accum_vgprs = symbol.accum_vgprs,
            .sgprs = symbol.sgprs};
  }

  static SpanRecord SpanOf(const JsonNode& record) {
    return {.thread = record["thread_id"].Integer(),
            .start = record["start_timestamp"].Integer(),
            .end = record["end_timestamp"].Integer(),
            .correlation = record["correlation_id"]["internal"].Integer()};
  }

  ProcessWriter writer_;
  TableWriter* samples_ = nullptr;
  std::optional<int> records_pass_;
  std::optional<int> samples_pass_;

  absl::flat_hash_map<int64_t, int64_t> agents_;     // handle to GPU; null for a CPU
  absl::flat_hash_map<int64_t, uint32_t> counters_;  // by handle
  absl::flat_hash_map<int64_t, Symbol> symbols_;
  std::vector<std::vector<std::string>> operations_;   // by kind
  absl::flat_hash_map<int64_t, std::string> labels_;   // by correlation
  absl::flat_hash_map<int64_t, std::string> renames_;  // by external correlation
  std::vector<std::string> instructions_;
  std::vector<std::string> source_lines_;

  // By dispatch. A launch may have a record in the trace, among the counters, or both.
  absl::flat_hash_map<int64_t, int64_t> traced_;  // its kernel
  std::map<int64_t, LaunchRecord> counted_;
};

struct Part {
  std::string_view path;  // within a process
  void (Process::*read)(const JsonNode&);
  Stage stage = Stage::kNames;
};

constexpr auto kParts = std::to_array<Part>({
    {"metadata", &Process::ReadMetadata},
    {"agents[]", &Process::ReadAgent},
    {"counters[]", &Process::ReadCounterName},
    {"strings.buffer_records[]", &Process::ReadOperations},
    {"strings.marker_api[]", &Process::ReadLabel},
    {"strings.correlation_id.external[]", &Process::ReadRename},
    {"strings.pc_sample_instructions[]", &Process::ReadInstruction},
    {"strings.pc_sample_comments[]", &Process::ReadSourceLine},
    {"kernel_symbols[]", &Process::ReadSymbol},
    {"callback_records.counter_collection[]", &Process::ReadCounters, Stage::kRecords},
    {"buffer_records.kernel_dispatch[]", &Process::ReadDispatch, Stage::kRecords},
    {"buffer_records.hip_api[]", &Process::ReadCall, Stage::kRecords},
    {"buffer_records.hsa_api[]", &Process::ReadCall, Stage::kRecords},
    {"buffer_records.rccl_api[]", &Process::ReadCall, Stage::kRecords},
    {"buffer_records.marker_api[]", &Process::ReadMarker, Stage::kRecords},
    {"buffer_records.memory_copy[]", &Process::ReadCopy, Stage::kRecords},
    {"buffer_records.pc_sample_host_trap[]", &Process::ReadSample, Stage::kSamples},
    {"buffer_records.pc_sample_stochastic[]", &Process::ReadSample, Stage::kSamples},
});

absl::Status ReadPass(ReadContext& context, int pass, std::deque<Process>& processes,
                      Skips& skips) {
  size_t current = 0;
  bool started = false;
  std::deque<std::string> paths = {StrCat(kRootKey, "[]")};
  std::vector<JsonTarget> targets = {
      {.path = paths.front(), .on_end = [&] { current += std::exchange(started, false) ? 1 : 0; }}};
  for (const Part& part : kParts) {
    const auto visit = [&, part](const JsonValue& value) {
      started = true;
      if (processes.size() == current) processes.emplace_back(context);
      Process& process = processes[current];
      if (process.ReadsNow(part.stage, pass)) {
        (process.*part.read)(JsonNode(value.dom()));
      }
    };
    targets.push_back({paths.emplace_back(StrCat(paths.front(), ".", part.path)), visit});
  }
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  return StreamJson(*stream, targets, skips);
}

absl::Status ReadSdkJson(ReadContext& context) {
  std::deque<Process> processes;
  Skips skips;
  RETURN_IF_ERROR(ReadPass(context, 0, processes, skips));
  for (int pass = 1;
       std::ranges::any_of(processes, [&](const Process& each) { return each.Awaits(pass); });
       ++pass) {
    Skips repeated;
    RETURN_IF_ERROR(ReadPass(context, pass, processes, repeated));
  }
  if (processes.empty()) {
    return InvalidArgument("%s",
                           skips.empty() ? "it describes no process" : DescribeSkip(skips[0]));
  }
  for (Process& process : processes) process.Finish();
  for (const pb::Skip& skip : skips)
    AddSkip(*processes.back().shard().info().mutable_skips(), skip);
  return absl::OkStatus();
}

bool IsSdkJson(const InputFile& file) {
  const std::string_view text = Trim(file.head);
  return text.starts_with('{') && Trim(text.substr(1)).starts_with(StrCat("\"", kRootKey, "\""));
}

}  // namespace

const Format kRocprofJsonFormat = {"rocprofv3_json", IsSdkJson, ReadSdkJson};

}  // namespace purlin
