// rocmProfileData's .rpd, in versions 1 to 3 of its schema. Its tables' names begin like rocpd's,
// but it is another format. An "op" is what a GPU ran, an "api" is a call or a marker on the host,
// and rocpd_api_ops ties the two. The arguments of calls are never read.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/strings.h"
#include "ingest/formats/cuda_names.h"
#include "ingest/formats/database.h"
#include "ingest/formats/marker_labels.h"
#include "ingest/formats/process_writer.h"
#include "ingest/formats/rocprof/whole_run_formats.h"
#include "ingest/formats/traced_processes.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

bool IsCallOfCuda(std::string_view name) {
  return name.starts_with("cuda") ||
         (name.starts_with("cu") && name.size() > 2 && absl::ascii_isupper(name[2]));
}

// Each process that appends to the file has a session, whose number is the upper half of its ids.
int64_t SessionOfId(int64_t id) { return id >> 32; }

// The tracer numbers markers, and a program's own records, from 2^31 on.
bool IsIdOfMarker(int64_t id) { return (id & (int64_t{1} << 31)) != 0; }

// The first string of each session is the empty one.
bool IsIdOfEmptyString(int64_t id) { return (id & UINT32_MAX) == 1; }

// The tracer records the time that it spends on its own buffers.
bool IsTracerOverhead(std::string_view name) {
  return name.ends_with("Table::writeRows") || name.ends_with("::buffer_callback") ||
         name == "hcc_activity_callback" || name == "BLOCKING" || name == "rpdflush";
}

// A set of ids that takes no memory for those that follow each other.
class IdRuns {
 public:
  // False if it was there already.
  bool Insert(int64_t id) {
    if (Holds(id)) return false;
    const auto next = lasts_.upper_bound(id);
    if (next != lasts_.begin() && std::prev(next)->second == id - 1) {
      std::prev(next)->second = id;
    } else {
      lasts_[id] = id;
    }
    return true;
  }

  bool Holds(int64_t id) const {
    const auto next = lasts_.upper_bound(id);
    return next != lasts_.begin() && std::prev(next)->second >= id;
  }

 private:
  std::map<int64_t, int64_t> lasts_;  // of each run, by its first
};

class RpdReader {
 public:
  RpdReader(ReadContext& context, Database& database)
      : database_(database),
        strings_(database, "rocpd_string", "string"),
        // Version 3 moved the arguments, and with them the markers' labels, to a table of their
        // own.
        labels_(database,
                database.tables().contains("rocpd_ustring") ? "rocpd_ustring" : "rocpd_string",
                "string"),
        calls_(database, "rocpd_api", "id", {"pid", "tid", "apiName_id"}),
        kernel_calls_(database, "rocpd_kernelapi", "api_ptr_id",
                      {"kernelName_id", "gridX", "gridY", "gridZ", "workgroupX", "workgroupY",
                       "workgroupZ", "groupSegmentSize", "privateSegmentSize", "stream"}),
        copy_calls_(database, "rocpd_copyapi", "api_ptr_id",
                    {"size", "width", "height", "kind", "stream"}),
        operators_(database, "ext_autogradapi", "api_ptr_id", {"seq", "sizes"}),
        processes_(context) {}

  absl::Status Read() {
    FindSessions();
    ReadOps();
    ASSIGN_OR_RETURN(ProcessTrace* const first, processes_.Finish(/*host=*/""));
    if (first == nullptr) {
      if (database_.damaged())
        return InvalidArgument("this rocmProfileData database is damaged, and has no kernels");
      return InvalidArgument(
          "this rocmProfileData database has no kernels%s",
          sessions_.empty() ? ", and no calls. Its tracer saves them when the program exits, so "
                              "set RPDT_AUTOFLUSH=1 for one that is killed"
                            : "");
    }
    database_.Scan("rocpd_api", {"id", "pid", "tid", "start", "end", "apiName_id", "args_id"},
                   [&](const DatabaseRow& row) { ReadCallOrMarker(row); });
    database_.CountDamage(first->shard());
    return absl::OkStatus();
  }

 private:
  enum OpColumn : uint8_t { kId, kGpu, kQueue, kSequence, kStart, kEnd, kDescription, kType };

  struct Session {
    int64_t process_id = kNullInt;  // null if it has several, as a converted file may
    bool uses_sdk = false;          // it was recorded with rocprofiler-sdk, and not roctracer
    bool uses_cuda = false;
  };

  // Where a process's kernels ran. Only rocprofiler-sdk's copies need it.
  struct KernelPlaces {
    std::map<std::string, std::set<std::pair<int64_t, int64_t>>> queues;  // with GPUs, by stream
    std::map<std::pair<int64_t, int64_t>, std::set<std::string>> streams;
  };

  void FindSessions() {
    database_.Scan("rocpd_api", {"id", "pid", "apiName_id"}, [&](const DatabaseRow& row) {
      const auto [entry, is_new] = sessions_.try_emplace(SessionOfId(row.Integer(0)));
      Session& session = entry->second;
      session.process_id =
          is_new || session.process_id == row.Integer(1) ? row.Integer(1) : kNullInt;
      const std::string_view name = strings_.Find(row.Integer(2));
      session.uses_sdk |= name.starts_with("RocprofDataSource");
      session.uses_cuda |= IsCallOfCuda(name) && !IsIdOfMarker(row.Integer(0));
    });
  }

  void ReadOps() {
    const std::vector<std::string_view> columns = {"id",    "gpuId", "queueId",        "sequenceId",
                                                   "start", "end",   "description_id", "opType_id"};
    RowsByKey ops(database_, "rocpd_op", "id", columns);
    IdRuns done;
    database_.Scan("rocpd_api_ops", {"api_id", "op_id"}, [&](const DatabaseRow& link) {
      const std::optional<DatabaseRow> op = ops.Find(link.Integer(1));
      if (op && done.Insert(link.Integer(1))) ReadOp(*op, link.Integer(0));
    });
    database_.Scan("rocpd_op", columns, [&](const DatabaseRow& op) {
      if (!done.Holds(op.Integer(kId))) ReadOp(op, kNullInt);
    });
    for (const auto& [op_id, call_id] : sdk_copies_) {
      if (const std::optional<DatabaseRow> op = ops.Find(op_id))
        ReadOp(*op, call_id, /*knows_kernels=*/true);
    }
  }

  // Processes in two containers, or of two runs that were appended, can have one pid. The session
  // that first uses a GPU keeps the pid as its key.
  ProcessTrace* FindOrAddProcess(int64_t session, int64_t process_id) {
    const auto [entry, is_new] = process_keys_.try_emplace({session, process_id}, process_id);
    if (is_new && process_id != kNullInt && processes_.Find(process_id) != nullptr)
      entry->second = ((session + 1) << 32) | (process_id & UINT32_MAX);
    return processes_.FindOrAdd(entry->second, process_id);
  }

  // A session that used no GPU joins the process of its pid, which it was before an exec.
  ProcessTrace* FindProcess(int64_t session, int64_t process_id) {
    const auto found = process_keys_.find({session, process_id});
    return processes_.Find(found == process_keys_.end() ? process_id : found->second);
  }

  void ReadOp(const DatabaseRow& op, int64_t call_id, bool knows_kernels = false) {
    const std::string type = Lower(strings_.Find(op.Integer(kType)));
    if (Contains(type, "barrier") || Contains(type, "marker")) return;
    // The tracer gives these copies GPU 0 and queue 0, wherever they ran.
    const bool is_sdk_copy = type.starts_with("memory_copy_");
    if (is_sdk_copy && !knows_kernels) {
      sdk_copies_.emplace_back(op.Integer(kId), call_id);
      return;
    }
    const Session& session = sessions_[SessionOfId(op.Integer(kId))];
    const std::optional<DatabaseRow> call = calls_.Find(call_id);
    const int64_t process_id = call ? call->Integer(0) : session.process_id;
    ProcessTrace* process = FindOrAddProcess(SessionOfId(op.Integer(kId)), process_id);
    if (process == nullptr) return;

    const std::string call_name(call ? strings_.Find(call->Integer(2)) : "");
    // On NVIDIA's GPUs the queue is the context, and the stream stands in place of the sequence.
    const bool is_cuda = session.uses_cuda || type == "concurrentkernel";
    LaunchRecord launch = {.start = op.Integer(kStart),
                           .end = op.Integer(kEnd),
                           .gpu = op.Integer(kGpu),
                           .stream = op.Integer(is_cuda ? kSequence : kQueue),
                           .thread = call ? call->Integer(1) : kNullInt,
                           .correlation = call_id};
    // All the ops of a graph share one row of sizes, which is the first one's or has none.
    const int64_t sized_call = Contains(call_name, "GraphLaunch") ? kNullInt : call_id;
    if (is_sdk_copy) PlaceCopy(sized_call, *process, launch);
    const bool is_fill = Contains(type, "fill") || Contains(type, "memset");
    if (is_fill || Contains(type, "copy") || Contains(type, "memcpy")) {
      return AddCopy(op, launch, sized_call, is_fill ? CopyKind::kFill : CopyKind::kCopy, *process);
    }
    // roctracer gives the grid as the call did, which for most calls is in workgroups.
    const bool from_sdk = session.uses_sdk || (!is_cuda && op.Integer(kSequence) > 0);
    const bool in_work_items = from_sdk || call_name == "hipExtModuleLaunchKernel" ||
                               call_name == "hipHccModuleLaunchKernel";
    const std::optional<DatabaseRow> sizes = kernel_calls_.Find(sized_call);
    // So do the kernels that the runtime launches for one call, such as a fill.
    const bool is_of_another = from_sdk && sizes && sizes->Integer(0) != kNullInt &&
                               sizes->Integer(0) != op.Integer(kDescription);
    const bool has_sizes = sizes && sizes->Integer(1) > 0 && !is_of_another;
    if (from_sdk && sizes) {
      KernelPlaces& places = kernel_places_[process];
      const std::string stream(sizes->Text(9));
      places.queues[stream].emplace(launch.gpu, launch.stream);
      places.streams[{launch.gpu, launch.stream}].insert(stream);
    }
    if (has_sizes) SetSizes(*sizes, in_work_items, launch);
    std::string_view name = strings_.Find(op.Integer(kDescription));
    if (name.empty() && has_sizes) name = strings_.Find(sizes->Integer(0));
    process->AddLaunch(name, launch);
  }

  // A copy ran where the kernels of its HIP stream did. A queue stands for that stream only if no
  // other shares it, since a copy may overlap the kernels of those.
  void PlaceCopy(int64_t call_id, const ProcessTrace& process, LaunchRecord& copy) {
    copy.gpu = process.gpus().size() == 1 ? *process.gpus().begin() : kNullInt;
    copy.stream = kNullInt;
    const std::optional<DatabaseRow> call = copy_calls_.Find(call_id);
    if (!call) return;
    KernelPlaces& places = kernel_places_[&process];
    const auto found = places.queues.find(std::string(call->Text(4)));
    if (found == places.queues.end() || found->second.size() != 1) return;
    const auto& place = *found->second.begin();
    copy.gpu = place.first;
    if (places.streams[place].size() == 1) copy.stream = place.second;
  }

  static void SetSizes(const DatabaseRow& sizes, bool in_work_items, LaunchRecord& launch) {
    launch.workgroup_x = sizes.Integer(4);
    launch.workgroup_y = sizes.Integer(5);
    launch.workgroup_z = sizes.Integer(6);
    launch.grid_x = MultiplySizes(sizes.Integer(1), in_work_items ? 1 : launch.workgroup_x);
    launch.grid_y = MultiplySizes(sizes.Integer(2), in_work_items ? 1 : launch.workgroup_y);
    launch.grid_z = MultiplySizes(sizes.Integer(3), in_work_items ? 1 : launch.workgroup_z);
    launch.lds = sizes.Integer(7);
    launch.scratch = sizes.Integer(8);
  }

  void AddCopy(const DatabaseRow& op, const LaunchRecord& at, int64_t sized_call, CopyKind kind,
               ProcessTrace& process) {
    // By the values of hipMemcpyKind.
    constexpr std::array kDirections = {" HtoH", " HtoD", " DtoH", " DtoD"};
    std::string name(strings_.Find(op.Integer(kType)));
    const std::string_view description = strings_.Find(op.Integer(kDescription));
    const std::optional<DatabaseRow> call = copy_calls_.Find(sized_call);
    const int64_t direction = call ? call->Integer(3) : kNullInt;
    if (name == "Memcpy" && !description.empty()) {
      StrAppend(&name, " ", description);
    } else if (name == "Memcpy" && direction > 0 && direction < std::ssize(kDirections)) {
      name += kDirections[direction];  // 0 is also what a call without a kind has
    }
    int64_t bytes = call ? call->Integer(0) : kNullInt;
    if (call && bytes <= 0) bytes = MultiplySizes(call->Integer(1), call->Integer(2));
    process.trace().AddCopy({kind, process.shard().Intern(name), at.start, at.end, at.gpu,
                             at.stream, at.correlation, bytes > 0 ? bytes : kNullInt});
  }

  void ReadCallOrMarker(const DatabaseRow& row) {
    ProcessTrace* process = FindProcess(SessionOfId(row.Integer(0)), row.Integer(1));
    const std::string_view name = strings_.Find(row.Integer(5));
    if (process == nullptr || IsTracerOverhead(name)) return;
    const bool is_marker = name == "UserMarker" || name == "PytorchAutograd";
    const std::string_view label = is_marker ? labels_.Find(row.Integer(6)) : name;
    if (label.empty()) {
      // The end of a range that began before the recording has no name, and a made-up start.
      // Otherwise the name was never saved: a flush leaves labels out, and only an exit adds them.
      const bool is_lone_end =
          IsIdOfMarker(row.Integer(0)) && IsIdOfEmptyString(row.Integer(is_marker ? 6 : 5));
      if (!is_lone_end) process->Count(skips::kMalformedRecord);
      return;
    }
    SpanRecord span;
    if (is_marker) {
      span = MarkerLabel::Parse(WholeLabel(row.Integer(0), label)).ToSpan(process->shard());
      if (span.kind == SpanKind::kRange) {
        span.kind = KindOfMarker(label, row.Integer(2), row.Integer(3), row.Integer(4));
      }
    } else {
      // A program can add records of its own, under any name.
      constexpr auto kLibraries = std::to_array<std::string_view>({"hip", "hsa_", "cu", "nccl"});
      const bool is_call = !IsIdOfMarker(row.Integer(0)) &&
                           std::ranges::any_of(kLibraries, [&](std::string_view prefix) {
                             return name.starts_with(prefix);
                           });
      span.kind = is_call                      ? SpanKind::kCall
                  : name.starts_with("aten::") ? SpanKind::kOperator
                                               : SpanKind::kRange;
      span.name = process->shard().Intern(is_call ? WithoutCudaVersion(name) : name);
      if (is_call) span.correlation = row.Integer(0);
    }
    span.thread = row.Integer(2);
    span.start = row.Integer(3);
    span.end = row.Integer(4);
    process->trace().AddSpan(span);
  }

  // Older versions of `python -m rocpd.autograd` cut an operator's label down to its name, and keep
  // the rest in a table of their own.
  std::string WholeLabel(int64_t id, std::string_view label) {
    std::string whole(label);
    const std::optional<DatabaseRow> fields = operators_.Find(id);
    if (!fields || Contains(label, ", op_id = ")) return whole;
    if (fields->Integer(0) != kNullInt) StrAppend(&whole, ", seq = ", fields->Integer(0));
    return StrCat(whole, ", op_id = 0, sizes = ", fields->Text(1));
  }

  Database& database_;
  DatabaseStrings strings_;
  DatabaseStrings labels_;
  RowsByKey calls_;
  RowsByKey kernel_calls_;
  RowsByKey copy_calls_;
  RowsByKey operators_;
  ProcessTraces processes_;
  std::map<int64_t, Session> sessions_;
  std::map<std::pair<int64_t, int64_t>, int64_t> process_keys_;  // by session and pid
  std::map<const ProcessTrace*, KernelPlaces> kernel_places_;
  std::vector<std::pair<int64_t, int64_t>> sdk_copies_;  // the ids of each op and its call
};

absl::Status ReadRpd(ReadContext& context) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> database, Database::Open(context));
  return RpdReader(context, *database).Read();
}

bool IsRpd(const InputFile& file) {
  if (!IsDatabase(file) || Contains(file.head, "rocpd_kernel_dispatch")) return false;
  return file.name().ends_with(".rpd") || IsDatabaseWithTable(file, "rocpd_api_ops");
}

}  // namespace

const Format kRpdFormat = {"rpd", IsRpd, ReadRpd};

}  // namespace purlin
