// The command `simulate`: one shape, sheets of shapes, or a calibration.

#include <fcntl.h>

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/calibrate/calibrate_gpus.h"
#include "analysis/simulate/sheet_times.h"
#include "base/file_descriptor.h"
#include "base/strings.h"
#include "commands/client/print_report.h"
#include "commands/diagnostics.h"
#include "commands/gpu_choice.h"
#include "commands/invocation.h"
#include "commands/simulate/shape_flags.h"
#include "commands/simulate/simulate_tables.h"
#include "report/gpu_files.h"

namespace purlin {
namespace {

struct SimulateFlags {
  std::string type = "bf16";
  std::vector<NamedText> sheets;
  GpuChoice gpu;
  bool calibrate = false;
  bool from_scratch = false;
  bool cross_validate = false;
  bool has_l1_bandwidth = false;
};

constexpr FlagTable<SimulateFlags> kSimulateFlags = {[](FlagSet& flags, SimulateFlags& options) {
  flags.Add("--dtype", options.type, "TYPE",
            "fp64, fp32, tf32, fp16, bf16 (default), fp8, int8, fp6 or fp4");
  flags.Add("--shapes", options.sheets, "FILE", "A CSV with a shape in each row");
  flags.Add("--gpu_arch_platform,--arch_name,--gpu", options.gpu.model, "MODEL",
            "The GPU (default: each row's, else MI300X)");
  flags.Add("--gpu_arch_json_path", options.gpu.file, "FILE",
            "A GPU file, such as --calibrate writes");
  flags.AddUnbound("--l1_bw_gbps", "GB/S", "Accepted for TraceLens' scripts, and ignored")
      .Given(options.has_l1_bandwidth);
  flags.AddUnbound("--enable_origami,--enable-origami", "",
                   "Accepted for TraceLens' scripts; the model is purlin's own");
  flags.Add("--calibrate", options.calibrate,
            "Fit constants to the sources: jobs, or CSVs with measured_us");
  flags.Add("--from-scratch", options.from_scratch,
            "Calibrate from typical constants, not from the GPU's own");
  flags.Add("--cross-validate", options.cross_validate,
            "Only report the error on models left out of the fit");
}};

// The ranges reach far beyond any GPU. They only keep the arithmetic finite.
constexpr FlagTable<HardwareChanges> kHardwareFlags = {[](FlagSet& flags, HardwareChanges& gpu) {
  flags
      .Add("--num_cus", gpu.compute_units, "N",
           "Change the GPU's compute units, and its peaks with them")
      .Range(1, 1e6);
  flags.Add("--freq_mhz", gpu.clock_mhz, "MHZ", "Change the GPU's clock, and its peaks with it")
      .Range(1, 1e6);
  flags.Add("--mem_bw_gbps", gpu.bandwidth_gbps, "GB/S", "Change the GPU's memory bandwidth")
      .Range(1e-3, 1e9);
}};

constexpr FlagTable<std::string> kGpuFileFolderFlag = {
    [](FlagSet& flags, std::string& folder) {
      flags.Add("--gpu-file-dir", folder, "DIR", "Where to write GPU.calibrated.json (default .)");
    },
    FlagSpec::Use::kClient};

absl::StatusOr<Report> AnswerCalibration(const std::vector<ShapeSheet>& sheets,
                                         const Workload& workload, const SimulateFlags& given,
                                         const Flags& flags) {
  RETURN_IF_ERROR(RefuseGivenFlags(ShapeFlags(), flags,
                                   "describes one shape, and does not go with a calibration"));
  RETURN_IF_ERROR(RefuseGivenFlags(kHardwareFlags.specs(), flags,
                                   "does not go with a calibration; give a GPU file instead"));
  // Constants that have seen the held-out rows must not be where a cross-validation starts.
  CalibrationOptions options{.from_scratch = given.from_scratch || given.cross_validate};
  ASSIGN_OR_RETURN(options.device, ChosenDevice(given.gpu, flags));
  Diagnostics diagnostics;
  ASSIGN_OR_RETURN(const CalibratedGpus result,
                   CalibrateGpus(sheets, workload, options, diagnostics));
  Report report;
  AddDiagnostics(diagnostics, report);
  report.warnings.insert(report.warnings.end(), result.warnings.begin(), result.warnings.end());
  AddPredictionErrorsTables(result, report);
  if (given.calibrate) AddConstantsTables(result.gpus, report);
  return report;
}

// The workload is empty unless a calibration names jobs.
absl::StatusOr<Report> AnswerSimulate(const Workload& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(const SimulateFlags given, kSimulateFlags.Read(flags));
  std::vector<ShapeSheet> sheets;
  for (const NamedText& file : given.sheets) {
    ASSIGN_OR_RETURN(sheets.emplace_back(), ParseShapeSheet(file.name, file.contents, given.type));
  }
  if (given.calibrate || given.cross_validate) {
    return AnswerCalibration(sheets, workload, given, flags);
  }
  if (given.from_scratch) return InvalidArgument("--from-scratch needs --calibrate");
  if (!workload.jobs.empty()) {
    return InvalidArgument(
        "simulate takes jobs only to --calibrate; `report` simulates their shapes");
  }
  std::vector<std::string> ignored;
  if (sheets.empty()) {
    ASSIGN_OR_RETURN(sheets.emplace_back(), SheetOfShapeFlags(flags, given.type, ignored));
  } else {
    RETURN_IF_ERROR(RefuseGivenFlags(ShapeFlags(), flags,
                                     "describes one shape, and does not go with --shapes"));
  }
  if (given.has_l1_bandwidth) {
    ignored.emplace_back("--l1_bw_gbps is ignored: the model has no use for it");
  }
  SheetTimesOptions options;
  ASSIGN_OR_RETURN(options.device, ChosenDevice(given.gpu, flags));
  ASSIGN_OR_RETURN(options.changes, kHardwareFlags.Read(flags));
  Report report;
  std::vector<SheetTimes> times;
  for (const ShapeSheet& sheet : sheets) {
    ASSIGN_OR_RETURN(times.emplace_back(), SimulateSheet(sheet, options));
    for (const std::string& warning : times.back().warnings) report.warnings.push_back(warning);
  }
  report.warnings.insert(report.warnings.end(), ignored.begin(), ignored.end());
  AddSheetTimesTable(sheets, times, report);
  return report;
}

absl::StatusOr<bool> IsShapeSheet(const Source& source) {
  // Enough for a header and any title above it, without reading a large trace.
  constexpr size_t kHeadBytes = 16 << 10;
  std::error_code ignored;
  if (source.kind != Source::Kind::kPaths) return false;
  if (!std::filesystem::is_regular_file(source.name, ignored)) return false;
  ASSIGN_OR_RETURN(const FileDescriptor file, FileDescriptor::Open(source.name, O_RDONLY));
  std::string head(kHeadBytes, '\0');
  ASSIGN_OR_RETURN(const size_t size, file.Read(head));
  head.resize(size);
  return HasShapeHeader(head);
}

// Sources that are sheets of shapes are sent as --shapes, since a server opens no client's file.
absl::Status PrepareSimulate(Invocation& invocation) {
  Query& query = invocation.query;
  std::vector<Source> jobs;
  std::vector<NamedText> sheets;
  for (Source& source : query.sources) {
    if (!source.flags.all().empty() && query.sources.size() > 1) {
      return InvalidArgument("simulate takes --arch and --rank only once, for all its sources");
    }
    query.flags = query.flags.OverriddenBy(std::exchange(source.flags, {}));
    ASSIGN_OR_RETURN(const bool is_sheet, IsShapeSheet(source));
    if (is_sheet) {
      ASSIGN_OR_RETURN(sheets.emplace_back(), invocation.inputs.ReadForQuery(source.name));
    } else {
      jobs.push_back(std::move(source));
    }
  }
  query.sources = std::move(jobs);
  return kSimulateFlags.Edit(query.flags, [&](SimulateFlags& given) {
    given.sheets.insert(given.sheets.end(), sheets.begin(), sheets.end());
  });
}

absl::Status WriteGpuFiles(Report& report, const Invocation& invocation) {
  ASSIGN_OR_RETURN(const std::string folder, kGpuFileFolderFlag.Read(invocation.client));
  for (const NamedText& file : RenderGpuFiles(report)) {
    const std::string path = std::filesystem::path(folder) / file.name;
    RETURN_IF_ERROR(WriteOutputFile(path, invocation.inputs,
                                    [&](const Output::Sink& sink) { return sink(file.contents); }));
    NoteWritten(path, invocation);
  }
  return absl::OkStatus();
}

}  // namespace

Command SimulateCommand() {
  CommandSpec spec = {
      .name = "simulate",
      .summary = "The time of a kernel or a collective on a GPU, from a model",
      .flags = ShapeFlags(),
      .examples = {
          "purlin simulate --gpu MI355X --M 4096 --N 4096 --K 8192 --dtype fp8",
          "purlin simulate --op sdpa --H_Q 32 --H_KV 8 --N_Q 4096 --d_h 128 --causal",
          "purlin simulate --gpu H100 --shape tokens=64,hidden=4096,inter=1536,experts=128,topk=8",
          "purlin simulate --shapes shapes.csv --output-format csv",
          "purlin simulate --calibrate ./traces measured.csv"}};
  return {.spec = std::move(spec)
                      .With(kHardwareFlags.specs())
                      .With(kSimulateFlags.specs())
                      .With(kGpuFileFolderFlag.specs())
                      .With(AnalysisFlags()),
          .analyze = AnswerSimulate,
          .prepare = PrepareSimulate,
          .write_files = WriteGpuFiles};
}

}  // namespace purlin
