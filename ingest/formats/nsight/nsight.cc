// Nsight Systems' SQLite export. It has a table only if something was recorded for it, and later
// versions add columns, so whatever is absent is null. Its table of strings also holds paths and
// the program's output; only the strings that records refer to as names are read.
#include "ingest/formats/nsight/nsight.h"

#include <algorithm>
#include <array>

#include "base/strings.h"
#include "ingest/formats/cuda_names.h"
#include "ingest/formats/database.h"
#include "ingest/formats/nsight/cuda_waits.h"
#include "ingest/formats/nsight/nvtx.h"
#include "ingest/formats/nsight/session.h"
#include "ingest/formats/traced_processes.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// By the values of copyKind, and of srcKind, dstKind and memKind. Spelt as in PyTorch's traces.
constexpr auto kCopyDirections = std::to_array<std::string_view>(
    {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP",
     "HtoD (unified memory)", "DtoH (unified memory)", "DtoD (unified memory)"});
constexpr int64_t kFirstMigration = 11;
constexpr auto kMemoryKinds = std::to_array<std::string_view>(
    {"Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"});

// The eventClass of a second row for a call whose backtrace was taken.
constexpr int64_t kBacktraceClass = 67;

std::string_view NameOfKind(std::span<const std::string_view> names, int64_t kind) {
  return kind >= 0 && kind < std::ssize(names) ? names[kind] : "Unknown";
}

class NsightReader {
 public:
  NsightReader(ReadContext& context, Database& database)
      : database_(database),
        session_(database),
        strings_(database, "StringIds", "value"),
        processes_(context) {}

  absl::Status Read() {
    ReadKernels();
    ReadWholeGraphs();
    ReadCopies();
    ASSIGN_OR_RETURN(ProcessTrace* const first, processes_.Finish(session_.host()));
    if (first == nullptr) {
      if (database_.damaged())
        return InvalidArgument("the database is damaged, and has no kernels");
      return InvalidArgument("this Nsight Systems export has no kernels; record with --trace=cuda");
    }
    session_.Describe(processes_);
    // The first table has the driver's calls too.
    for (const char* table : {"CUPTI_ACTIVITY_KIND_RUNTIME", "CUBLAS_EVENTS", "CUDNN_EVENTS"}) {
      ReadHostSpans(table, "nameId", SpanKind::kCall);
    }
    // Earlier versions recorded MPI's calls as NVTX ranges.
    for (const char* table : {"MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS", "MPI_START_WAIT_EVENTS",
                              "MPI_OTHER_EVENTS"}) {
      ReadHostSpans(table, "textId", SpanKind::kRange);
    }
    ReadCudaWaits(database_, processes_);
    ReadNvtx(database_, session_, strings_, last_time_, processes_);
    database_.CountDamage(first->shard());
    return absl::OkStatus();
  }

 private:
  // What every record of a GPU has. A table's own columns follow, from kOwn on.
  struct GpuRecord {
    ProcessTrace& process;
    LaunchRecord launch;
  };
  static constexpr int kOwn = 6;

  void ScanGpuRecords(std::string_view table, std::vector<std::string_view> columns,
                      absl::FunctionRef<void(GpuRecord, const DatabaseRow&)> visit) {
    columns.insert(columns.begin(),
                   {"globalPid", "start", "end", "deviceId", "streamId", "correlationId"});
    database_.Scan(table, columns, [&](const DatabaseRow& row) {
      const NsightId id = {row.Integer(0)};
      ProcessTrace* process = processes_.FindOrAdd(id.process(), id.process_id());
      if (process == nullptr) return;
      visit({*process,
             {.start = session_.Time(row.Integer(1)),
              .end = EndTime(row.Integer(2)),
              .gpu = row.Integer(3),
              .stream = row.Integer(4),
              .correlation = row.Integer(5)}},
            row);
    });
  }

  int64_t EndTime(int64_t recorded) {
    const int64_t time = session_.Time(recorded);
    last_time_ = std::max(last_time_, time);
    return time;
  }

  void ReadKernels() {
    const auto read = [&](GpuRecord record, const DatabaseRow& row) {
      LaunchRecord& launch = record.launch;
      launch.workgroup_x = row.Integer(kOwn);
      launch.workgroup_y = row.Integer(kOwn + 1);
      launch.workgroup_z = row.Integer(kOwn + 2);
      launch.grid_x = MultiplySizes(row.Integer(kOwn + 3), launch.workgroup_x);
      launch.grid_y = MultiplySizes(row.Integer(kOwn + 4), launch.workgroup_y);
      launch.grid_z = MultiplySizes(row.Integer(kOwn + 5), launch.workgroup_z);
      const int64_t fixed = row.Integer(kOwn + 6);
      const int64_t dynamic = row.Integer(kOwn + 7);
      if (fixed >= 0 && dynamic >= 0 && dynamic <= INT64_MAX - fixed) launch.lds = fixed + dynamic;
      launch.scratch = row.Integer(kOwn + 8);
      launch.vgprs = row.Integer(kOwn + 9);
      std::string_view name;
      for (int i = 10; i < 13 && name.empty(); ++i) name = strings_.Find(row.Integer(kOwn + i));
      record.process.AddLaunch(name, launch);
    };
    ScanGpuRecords("CUPTI_ACTIVITY_KIND_KERNEL",
                   {"blockX", "blockY", "blockZ", "gridX", "gridY", "gridZ", "staticSharedMemory",
                    "dynamicSharedMemory", "localMemoryPerThread", "registersPerThread",
                    "demangledName", "mangledName", "shortName"},
                   read);
  }

  // By default nsys records a graph's launch as a whole. Leaving it out would show the GPU as idle.
  void ReadWholeGraphs() {
    ScanGpuRecords("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", {"graphId"},
                   [&](GpuRecord record, const DatabaseRow& row) {
                     const int64_t id = row.Integer(kOwn);
                     record.process.AddLaunch(
                         id == kNullInt ? "CUDA graph" : StrCat("CUDA graph ", id), record.launch);
                     record.process.Count(skips::kWholeGraphs);
                   });
  }

  static void AddCopy(const GpuRecord& record, CopyKind kind, std::string_view name,
                      int64_t bytes) {
    const LaunchRecord& at = record.launch;
    record.process.trace().AddCopy({kind, record.process.shard().Intern(name), at.start, at.end,
                                    at.gpu, at.stream, at.correlation, bytes});
  }

  void ReadCopies() {
    ScanGpuRecords("CUPTI_ACTIVITY_KIND_MEMCPY", {"bytes", "copyKind", "srcKind", "dstKind"},
                   [&](GpuRecord record, const DatabaseRow& row) {
                     const int64_t kind = row.Integer(kOwn + 1);
                     std::string name = StrCat("Memcpy ", NameOfKind(kCopyDirections, kind));
                     if (kind < kFirstMigration) {
                       StrAppend(&name, " (", NameOfKind(kMemoryKinds, row.Integer(kOwn + 2)),
                                 " -> ", NameOfKind(kMemoryKinds, row.Integer(kOwn + 3)), ")");
                     } else {
                       // The driver moves pages while kernels run, on no stream of the program's.
                       record.launch.stream = record.launch.correlation = kNullInt;
                     }
                     AddCopy(record, CopyKind::kCopy, name, row.Integer(kOwn));
                   });
    ScanGpuRecords(
        "CUPTI_ACTIVITY_KIND_MEMSET", {"bytes", "memKind"},
        [&](GpuRecord record, const DatabaseRow& row) {
          const std::string_view memory = NameOfKind(kMemoryKinds, row.Integer(kOwn + 1));
          AddCopy(record, CopyKind::kFill, StrCat("Memset (", memory, ")"), row.Integer(kOwn));
        });
  }

  void ReadHostSpans(std::string_view table, std::string_view name_column, SpanKind kind) {
    const auto read = [&](const DatabaseRow& row) {
      const NsightId thread = {row.Integer(0)};
      ProcessTrace* process = processes_.Find(thread.process());
      if (process == nullptr || row.Integer(5) == kBacktraceClass) return;
      const std::string_view name = WithoutCudaVersion(strings_.Find(row.Integer(1)));
      if (name.empty()) return process->Count(skips::kMalformedRecord);
      process->trace().AddSpan({kind, process->shard().Intern(name), thread.thread_id(),
                                session_.Time(row.Integer(2)), EndTime(row.Integer(3)),
                                row.Integer(4)});
    };
    database_.Scan(table, {"globalTid", name_column, "start", "end", "correlationId", "eventClass"},
                   read);
  }

  Database& database_;
  const NsightSession session_;
  DatabaseStrings strings_;
  ProcessTraces processes_;
  int64_t last_time_ = kNullInt;
};

absl::Status ReadNsightExport(ReadContext& context) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> database, Database::Open(context));
  return NsightReader(context, *database).Read();
}

bool IsNsightExport(const InputFile& file) {
  if (IsDatabaseWithTable(file, "StringIds")) return true;
  return IsDatabase(file) && file.location.ends_with(".sqlite.gz");
}

bool IsNsightReport(const InputFile& file) {
  return file.head.starts_with("NVIDIA Tegra Profiler Report") ||
         (!file.head.empty() &&
          (file.name().ends_with(".nsys-rep") || file.name().ends_with(".qdrep")));
}

absl::Status AskForExport(ReadContext& /*context*/) {
  return InvalidArgument(
      "this is Nsight Systems' own format; export it with `nsys export --type sqlite "
      "--include-blobs true FILE`, and give purlin the .sqlite file");
}

bool HasExportBeside(const InputFile& file, std::span<const std::string> names_beside) {
  const std::string_view stem = file.name().substr(0, file.name().rfind('.'));
  return std::ranges::count(names_beside, StrCat(stem, ".sqlite")) > 0;
}

}  // namespace

const Format kNsightExportFormat = {"nsight_sqlite", IsNsightExport, ReadNsightExport};
const Format kNsightReportFormat = {"nsight_report", IsNsightReport, AskForExport, HasExportBeside};

}  // namespace purlin
