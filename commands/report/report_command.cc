#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/perfetto/export.h"
#include "commands/client/print_report.h"
#include "commands/command.h"
#include "commands/gpu_choice.h"
#include "commands/invocation.h"
#include "commands/report/tables.h"
#include "commands/report/trace_choice.h"
#include "commands/timeline/with_timeline.h"
#include "commands/trace_flags.h"
#include "report/xlsx.h"

namespace purlin {
namespace {

struct ReportFlags : ReportOptions {
  GpuChoice gpu;
  double short_kernel_us = 10;
  std::optional<int64_t> world_size;
  std::optional<std::string> rank_regex;
  bool perfetto = false;
  std::vector<std::string> perfetto_ranks;
};

void BindReportFlags(FlagSet& flags, ReportFlags& options) {
  TraceOptions& analysis = options.analysis;
  flags.Add("--table", options.tables, "ID", "Keep only these tables, and show all their rows");
  BindStepRangeFlag(flags, analysis.step_ranges);
  flags.Add("--include_unlinked_kernels", analysis.profile.include_unlinked,
            "Also count kernels launched before the recording");
  flags.Add("--rank_regex", options.rank_regex, "REGEX",
            "Take ranks from paths, by the group (?P<rank>...)");
  flags.Add("--world_size", options.world_size, "N", "How many ranks the job had")
      .Range(1, kMaxRanks);
  flags.Add("--gpu_arch_platform", options.gpu.model, "MODEL", "The GPU whose peaks to use");
  flags.Add("--gpu_arch_json_path", options.gpu.file, "FILE", "A GPU file whose peaks to use");
  flags.Add("--enable-origami,--enable_origami", options.origami_columns,
            "Give purlin's simulated times under TraceLens' column names too");
  flags.Add("--no-simulation", analysis.skip_simulation,
            "Leave out the simulated times and the diagnosis");
  flags.Add("--full-diagnosis", options.full_diagnosis,
            "Give all the tables of `diagnose`, and not only its verdict");
  flags.Add("--enable_kernel_summary", options.shows_kernels,
            "Show kernels by operator; files always have them");
  flags.Add("--short_kernel_study", options.short_kernels, "Add a table of the short kernels");
  flags
      .Add("--short_kernel_threshold_us", options.short_kernel_us, "US",
           "What counts as short (default 10)")
      .Range(0, 1e12);
  flags.Add("--disable_coll_analysis", analysis.skip_collectives, "Leave out the collectives");
  flags.Add("--detailed_analysis", options.every_part,
            "Add a row for each rank's part in each collective");
  flags.Add("--topk_ops", options.max_signatures, "N", "Keep this many rows of ops_unique_args")
      .Range(1);
  flags
      .Add("--topk_roofline_ops", options.max_shapes, "N",
           "Keep this many rows of GEMM and of each table like it")
      .Range(1);
  flags
      .Add("--topk_short_kernels", options.max_short_kernels, "N",
           "Keep this many rows of the short kernels")
      .Range(1);
  flags.Add("--perfetto-trace", options.perfetto,
            "Over HTTP: attach a trace for Perfetto's viewer");
  flags.Add("--perfetto-ranks", options.perfetto_ranks, "RANKS",
            "The ranks in that trace, such as 0,4-7 (default all)");
}

// The files on the user's machine.
struct ReportFiles {
  std::optional<std::string> perfetto;
  std::optional<std::string> csv_folder;
  std::optional<std::string> workbook;
  std::string trace_pattern;
  std::string trace_glob;
};

void BindReportFiles(FlagSet& flags, ReportFiles& files) {
  constexpr auto kPath = FlagSpec::Use::kPartOfSource;
  flags.Add("--perfetto", files.perfetto, "FILE", "Also write a trace for Perfetto's viewer");
  flags.Add("--output_csvs_dir", files.csv_folder, "DIR", "Also write a CSV file for each table");
  flags.Add("--output_xlsx_path", files.workbook, "FILE", "Also write an Excel workbook");
  flags.AddUnbound("--profile_json_path,--profile_path", "PATH", "The trace, in place of a source")
      .As(kPath);
  BindCaptureFolderFlag(flags);
  flags.AddUnbound("--trace_dir", "DIR", "A folder with a trace for each rank").As(kPath);
  flags
      .Add("--trace_pattern", files.trace_pattern, "PATTERN",
           "The ranks' traces, with one * for the rank")
      .As(kPath);
  flags.Add("--trace_glob", files.trace_glob, "PATTERN", "The ranks' traces, by *, ? and **")
      .As(kPath);
}

constexpr FlagTable<ReportFlags> kReportFlags = {BindReportFlags};
constexpr FlagTable<ReportFiles> kReportFiles = {BindReportFiles, FlagSpec::Use::kClient};

absl::Status PrepareTraceReport(Invocation& invocation) {
  ASSIGN_OR_RETURN(const ReportFiles files, kReportFiles.Read(invocation.client));
  ASSIGN_OR_RETURN(ReportFlags given, kReportFlags.Read(invocation.query.flags));
  RETURN_IF_ERROR(JoinFiles(invocation.query.sources));
  Source& source = invocation.query.sources.front();
  if (!files.perfetto && (given.perfetto || !given.perfetto_ranks.empty())) {
    return InvalidArgument("--perfetto-%s needs --perfetto FILE",
                           given.perfetto_ranks.empty() ? "trace" : "ranks");
  }
  if (files.workbook) RETURN_IF_ERROR(CheckXlsxAvailable());
  if (given.rank_regex && source.is_stored()) {
    return InvalidArgument("--rank_regex is for files; a stored job has its ranks already");
  }
  RETURN_IF_ERROR(ExpandPattern(files.trace_glob, source));
  RETURN_IF_ERROR(ExpandPattern(files.trace_pattern, source));
  if (!files.trace_pattern.empty() && !given.rank_regex) {
    ASSIGN_OR_RETURN(given.rank_regex, RankRegexOf(files.trace_pattern));
  }
  source.rank_pattern = given.rank_regex.value_or("");
  return kReportFlags.Edit(invocation.query.flags, [&](ReportFlags& options) {
    options.perfetto = files.perfetto.has_value();
    options.rank_regex = given.rank_regex;
  });
}

// The trace is made only when the attachment is read.
absl::StatusOr<Attachment> PerfettoAttachment(Workload workload,
                                              std::span<const std::string> ranks) {
  RETURN_IF_ERROR(KeepPerfettoRanks(ranks, workload));
  workload.progress = nullptr;  // may be gone by then
  return Attachment{"perfetto", [workload = std::move(workload)](const Output::Sink& sink) {
                      return WritePerfettoTrace(workload, sink);
                    }};
}

absl::StatusOr<Report> ReportOnTrace(Workload workload, const Flags& flags) {
  ASSIGN_OR_RETURN(ReportFlags options, kReportFlags.Read(flags));
  if (options.origami_columns && options.analysis.skip_simulation) {
    return InvalidArgument("--enable-origami asks for what --no-simulation leaves out");
  }
  if (options.full_diagnosis && options.analysis.skip_simulation) {
    return InvalidArgument("--full-diagnosis asks for what --no-simulation leaves out");
  }
  ProfileOptions& profile = options.analysis.profile;
  ASSIGN_OR_RETURN(profile.device, ChosenDevice(options.gpu, flags));
  profile.short_kernel_ns =
      options.short_kernels ? static_cast<int64_t>(1e3 * options.short_kernel_us) : 0;
  std::optional<Attachment> perfetto;
  if (options.perfetto) {
    ASSIGN_OR_RETURN(perfetto, PerfettoAttachment(workload, options.perfetto_ranks));
  }
  for (JobShards& job : workload.jobs) {
    job.expected_ranks = static_cast<int>(options.world_size.value_or(job.expected_ranks));
  }
  DiagnosedTrace found;
  // Without simulated times, a diagnosis would call a job with slow kernels healthy.
  if (options.analysis.skip_simulation) {
    ASSIGN_OR_RETURN(found.trace, AnalyzeTrace(workload, options.analysis));
  } else {
    ASSIGN_OR_RETURN(found, DiagnoseTrace(workload, options.analysis, options.full_diagnosis));
  }
  ASSIGN_OR_RETURN(Report report, TraceReport(found, options));
  RETURN_IF_ERROR(AddTimelineIfAsked(workload, flags, options.analysis.step_ranges, report));
  if (perfetto) report.attachments.push_back(*std::move(perfetto));
  return report;
}

absl::Status PrepareTraceReportForPage(Flags& flags) {
  RETURN_IF_ERROR(AskForTimeline(flags));
  return kReportFlags.Edit(flags, [](ReportFlags& options) {
    if (!options.analysis.skip_simulation) options.full_diagnosis = true;
  });
}

absl::Status WriteTraceReportFiles(Report& report, const Invocation& invocation) {
  ASSIGN_OR_RETURN(const ReportFiles files, kReportFiles.Read(invocation.client));
  if (files.csv_folder) {
    RETURN_IF_ERROR(WriteCsvFolder(report, *files.csv_folder, invocation.inputs));
    NoteWritten(*files.csv_folder, invocation);
  }
  if (files.workbook) {
    RETURN_IF_ERROR(
        WriteOutputFile(*files.workbook, invocation.inputs,
                        [&](const Output::Sink& to) { return RenderXlsx(report, to); }));
    NoteWritten(*files.workbook, invocation);
  }
  if (!files.perfetto) return absl::OkStatus();
  for (const Attachment& trace : std::exchange(report.attachments, {})) {
    RETURN_IF_ERROR(WriteOutputFile(*files.perfetto, invocation.inputs, trace.stream));
    NoteWritten(*files.perfetto, invocation);
  }
  return absl::OkStatus();
}

}  // namespace

Command ReportCommand() {
  CommandSpec spec =
      CommandSpec{
          .name = "report",
          .summary =
              "Where a trace's GPU time goes: operators, shapes, ranges, steps and collectives",
          .min_sources = 1,
          .flags = kReportFlags.specs(),
          .examples =
              {"purlin report trace.json.gz",
               "purlin report traces/*.json.gz --rank 3 --table GEMM operator_tree",
               "purlin report app_results.db --step-range timestep",
               "purlin report job:nightly-412 --perfetto view.pftrace --perfetto-ranks 0-3"},
          .warns_of_unknown_flags = true,
      }
          .With(kReportFiles.specs())
          .With(WithTimelineFlags())
          .With(AnalysisFlags());
  return {.spec = std::move(spec),
          .analyze = ReportOnTrace,
          .prepare = PrepareTraceReport,
          .write_files = WriteTraceReportFiles,
          .prepare_for_page = PrepareTraceReportForPage};
}

}  // namespace purlin
