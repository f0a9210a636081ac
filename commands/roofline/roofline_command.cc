// `purlin roofline`: its flags, and the files that it writes beside its report.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <filesystem>

#include "commands/client/console.h"
#include "commands/client/html_output.h"
#include "commands/client/print_report.h"
#include "commands/client/whole_path.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/diagnostics.h"
#include "commands/roofline/roofline_files.h"
#include "commands/roofline/roofline_tables.h"
#include "report/extractor_files.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;

constexpr FlagTable<RooflineOptions> kRooflineFlags = {
    [](FlagSet& flags, RooflineOptions& options) {
      flags.Add("-k,--kernel", options.kernels, "KERNEL",
                "Keep and explain these kernels: by place from 0, part of a name, glob or regular "
                "expression");
      flags.Add("--kernel-name", options.kernel_names, "NAME",
                "The same, by whole names and nothing else");
      flags
          .Add("--sig-runtime", options.significant_time_percent, "PERCENT",
               "Explain kernels with at least this share of time (default 10)")
          .Range(0, 100);
      flags.Add("-d,--dump", options.dispatch_details,
                "Write STEM_EXTRACTED.csv and STEM_EXTRACTED_AGG.csv");
      flags.Add("--per-dispatch", options.dispatch_points,
                "Add a short row for each dispatch: the table dispatch_points");
      flags.Add("--merged-counters", options.merged_counters,
                "Add a table of all passes, with a column per counter");
    }};

struct RooflineFileOptions {
  std::optional<std::string> counter_file;
  std::optional<std::string> trace_file;
  bool plot = false;
  std::optional<std::string> counters_csv;
};
void BindRooflineFileFlags(FlagSet& flags, RooflineFileOptions& options) {
  flags
      .Add("-c,--counter", options.counter_file, "FILE",
           "A file of counters, such as a merged counters.csv")
      .As(FlagSpec::Use::kPartOfSource);
  flags.Add("-r,--results", options.trace_file, "FILE", "The kernel trace that goes with it")
      .As(FlagSpec::Use::kPartOfSource);
  flags.Add("-p,--plot", options.plot, "Write STEM.html, the interactive roofline");
  flags.Add("--counters-csv", options.counters_csv, "FILE",
            "Write all passes as one file with a column per counter");
}
constexpr FlagTable<RooflineFileOptions> kRooflineFileFlags = {BindRooflineFileFlags,
                                                               FlagSpec::Use::kClient};

// What earlier steps tell the one that writes the files. These are not on the command line.
struct RooflineFileNotes {
  std::optional<std::string> stem;
  bool points_only_for_plot = false;
  bool counters_only_for_file = false;
};
constexpr FlagTable<RooflineFileNotes> kRooflineFileNotes = {
    [](FlagSet& flags, RooflineFileNotes& notes) {
      flags.Add("--stem", notes.stem, "PATH", "");
      flags.Add("--points-only-for-plot", notes.points_only_for_plot, "");
      flags.Add("--counters-only-for-file", notes.counters_only_for_file, "");
    }};

absl::StatusOr<Report> ReportRoofline(const Workload& workload, const Flags& flags) {
  ASSIGN_OR_RETURN(RooflineOptions options, kRooflineFlags.Read(flags));
  ASSIGN_OR_RETURN(const SourceOptions source, kSourceFlags.Read(flags));
  options.arch = source.arch;
  Diagnostics diagnostics;
  ASSIGN_OR_RETURN(const RooflineResult result, AnalyzeRoofline(workload, options, diagnostics));
  Report report;
  if (!result.measured.kernels.empty()) AddRooflineKernelTables(result, options, report);
  AddRooflineDispatchTables(result, workload, report);
  AddDiagnostics(diagnostics, report);
  return report;
}

absl::Status PrepareRoofline(Invocation& invocation) {
  Query& query = invocation.query;
  ASSIGN_OR_RETURN(const RooflineOptions asked, kRooflineFlags.Read(query.flags));
  ASSIGN_OR_RETURN(const RooflineFileOptions files, kRooflineFileFlags.Read(invocation.client));
  ASSIGN_OR_RETURN(const PagingOptions page, kPagingFlags.Read(query.flags));
  if (std::ranges::count(query.sources, Source::Kind::kBundleFolder, &Source::kind) > 0 &&
      (files.counter_file || files.trace_file)) {
    PrintNote("-D is given, so -c and -r are ignored");
  }
  if (page.given() && (asked.dispatch_details || files.counters_csv)) {
    PrintNote("--offset and --limit also shorten the files that have a row per dispatch");
  }
  RETURN_IF_ERROR(kRooflineFileNotes.Edit(invocation.client, [&](RooflineFileNotes& notes) {
    notes.points_only_for_plot = files.plot && !asked.dispatch_points;
    notes.counters_only_for_file = files.counters_csv && !asked.merged_counters;
  }));
  return kRooflineFlags.Edit(query.flags, [&](RooflineOptions& options) {
    options.dispatch_points |= files.plot;
    options.merged_counters |= files.counters_csv.has_value();
  });
}

fs::path WithoutExtension(fs::path path) {
  if (path.extension() == ".gz") path.replace_extension();
  return path.replace_extension();
}

// What Roofline Extractor puts before "_EXTRACTED.csv" and ".html": the -c file without its
// extension, or DIR/DIRNAME for -D. Any other source gives its own name, in the current folder.
std::string RooflineFileStem(const Source& source, const RooflineFileOptions& files) {
  if (source.kind == Source::Kind::kBundleFolder)
    return source.name / WholePath(source.name).filename();
  if (source.is_stored()) {
    std::string name = source.name;
    std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c) && c != '-'; }, '_');
    return name;
  }
  if (files.counter_file) return WithoutExtension(*files.counter_file);
  std::error_code ignored;
  const fs::path name = WholePath(source.name).filename();
  return fs::is_directory(source.name, ignored) ? name : WithoutExtension(name);
}

absl::Status WriteRooflineFiles(Report& report, const Invocation& invocation) {
  ASSIGN_OR_RETURN(const RooflineOptions options, kRooflineFlags.Read(invocation.query.flags));
  ASSIGN_OR_RETURN(const RooflineFileOptions files, kRooflineFileFlags.Read(invocation.client));
  ASSIGN_OR_RETURN(const RooflineFileNotes notes, kRooflineFileNotes.Read(invocation.client));
  const std::string stem =
      notes.stem.value_or(RooflineFileStem(invocation.query.sources.at(0), files));
  if (files.plot) RETURN_IF_ERROR(WriteHtmlFile(report, invocation, stem + ".html"));
  const ExtractorFiles wanted = {
      .counters_path = files.counters_csv,
      .dump_stem = options.dispatch_details ? std::optional(stem) : std::nullopt,
      .drop_points = notes.points_only_for_plot,
      .drop_counters = notes.counters_only_for_file};
  return RenderExtractorFiles(report, wanted, [&](const Table& table, const std::string& path) {
    RETURN_IF_ERROR(WriteCsvFile(table, path, invocation.inputs));
    NoteWritten(path, invocation);
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status AskForRooflineFiles(const std::string& stem, Invocation& invocation) {
  RETURN_IF_ERROR(kRooflineFileNotes.Edit(invocation.client, [&](auto& o) { o.stem = stem; }));
  RETURN_IF_ERROR(kRooflineFileFlags.Edit(invocation.client, [](auto& o) { o.plot = true; }));
  return kRooflineFlags.Edit(invocation.query.flags, [](auto& o) { o.dispatch_details = true; });
}

Command RooflineCommand() {
  CommandSpec spec =
      CommandSpec{
          .name = "roofline",
          .summary = "How close each kernel comes to the GPU's measured limits, and what to try",
          .min_sources = 1,
          .max_sources = 1,
          .flags = kRooflineFileFlags.specs(),
          .examples =
              {"purlin roofline ./output",
               "purlin roofline -c counters.csv -r trace_kernel_trace.csv --arch MI300X --dump",
               "purlin roofline -D ./applications --arch MI355X"},
      }
          .With(kRooflineFlags.specs())
          .With(AnalysisFlags());
  return {.spec = std::move(spec),
          .analyze = ReportRoofline,
          .prepare = PrepareRoofline,
          .write_files = WriteRooflineFiles,
          .prepare_for_page = [](Flags& flags) {
            return kRooflineFlags.Edit(flags, [](auto& o) { o.dispatch_points = true; });
          }};
}

}  // namespace purlin
