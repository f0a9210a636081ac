#include "commands/roofline/roofline_files.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <filesystem>

#include "base/strings.h"
#include "commands/client/console.h"
#include "commands/client/html_output.h"
#include "commands/client/print_report.h"
#include "commands/client/whole_path.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;

fs::path WithoutExtension(fs::path path) {
  if (path.extension() == ".gz") path.replace_extension();
  return path.replace_extension();
}

absl::Status WriteTable(const Table& table, const std::string& path, const Invocation& invocation) {
  RETURN_IF_ERROR(WriteCsvFile(table, path, invocation.inputs));
  NoteWritten(path, invocation);
  return absl::OkStatus();
}

// Roofline Extractor's columns, and of ours those that a row cannot be understood without.
Table KernelDump(const Table& roofline) {
  const size_t last = roofline.FindColumn("PercentAchieved_LINEAR").value_or(0);
  Table dump = {.rows = std::vector<Row>(roofline.rows.size())};
  for (size_t c = 0; c < roofline.columns.size(); ++c) {
    const Column& column = roofline.columns[c];
    const bool needed = !column.hidden && (column.name == "GPU" || column.name == "Estimated");
    if (c > last && !needed) continue;
    dump.columns.push_back(column);
    for (size_t r = 0; r < dump.rows.size(); ++r) dump.rows[r].push_back(roofline.rows[r][c]);
  }
  return dump;
}

// With an unnamed first column that numbers the rows.
Table DispatchDump(const Table& dispatches) {
  Table dump = {.columns = dispatches.columns};
  dump.columns.insert(dump.columns.begin(), Column());
  dump.stream = [&dispatches](const RowSink& sink) {
    int64_t number = 0;
    Row numbered;
    return dispatches.ForEachRow([&](const Row& row) {
      numbered.assign(1, number++);
      numbered.insert(numbered.end(), row.begin(), row.end());
      return sink(numbered);
    });
  };
  return dump;
}

// What Roofline Extractor puts before "_EXTRACTED.csv" and ".html": the -c file without its
// extension, or DIR/DIRNAME for -D. Any other source gives its own name, in the current folder.
std::string RooflineFileStem(const Invocation& invocation) {
  // `profile` keeps these files with its recording.
  if (invocation.client.Has("stem")) return invocation.client.Text("stem");
  const Source& source = invocation.query.sources.at(0);
  if (source.kind == Source::Kind::kBundleFolder)
    return source.name / WholePath(source.name).filename();
  if (source.is_stored()) {
    std::string name = source.name;
    std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c) && c != '-'; }, '_');
    return name;
  }
  if (invocation.client.Has("counter")) return WithoutExtension(invocation.client.Text("counter"));
  std::error_code ignored;
  const fs::path name = WholePath(source.name).filename();
  return fs::is_directory(source.name, ignored) ? name : WithoutExtension(name);
}

}  // namespace

absl::Status AskForRooflineFiles(const std::string& stem, Invocation& invocation) {
  invocation.query.flags.Add("dump");
  invocation.client.Add("plot").Add("stem", {stem});
  return absl::OkStatus();
}

absl::Status PrepareRoofline(Invocation& invocation) {
  Query& query = invocation.query;
  if (invocation.client.Has("directory") &&
      (invocation.client.Has("counter") || invocation.client.Has("results"))) {
    PrintNote("-D is given, so -c and -r are ignored");
  }
  const bool pages = query.flags.Has("offset") || query.flags.Has("limit");
  if (pages && (query.flags.Has("dump") || invocation.client.Has("counters-csv"))) {
    PrintNote("--offset and --limit also shorten the files that have a row per dispatch");
  }
  if (invocation.client.Has("plot")) {
    if (query.flags.Has("per-dispatch")) invocation.client.Add("per-dispatch");
    query.flags.Add("per-dispatch");
  }
  if (!invocation.client.Has("counters-csv")) return absl::OkStatus();
  if (query.flags.Has("merged-counters")) invocation.client.Add("merged-counters");
  query.flags.Add("merged-counters");
  return absl::OkStatus();
}

absl::Status WriteRooflineFiles(Report& report, const Invocation& invocation) {
  if (invocation.client.Has("plot")) {
    RETURN_IF_ERROR(WriteHtmlFile(report, invocation, RooflineFileStem(invocation) + ".html"));
    if (!invocation.client.Has("per-dispatch")) {
      std::erase_if(report.tables,
                    [](const Table& table) { return table.id == "dispatch_points"; });
    }
  }
  const Table* counters = report.FindTable("counters");
  if (counters != nullptr && invocation.client.Has("counters-csv")) {
    RETURN_IF_ERROR(WriteTable(*counters, invocation.client.Text("counters-csv"), invocation));
    if (!invocation.client.Has("merged-counters")) {
      std::erase_if(report.tables, [](const Table& table) { return table.id == "counters"; });
    }
  }
  const Table* kernels = report.FindTable("roofline");
  const Table* dispatches = report.FindTable("roofline_dispatches");
  if (!invocation.query.flags.Has("dump") || kernels == nullptr || dispatches == nullptr) {
    return absl::OkStatus();
  }
  const std::string stem = RooflineFileStem(invocation);
  RETURN_IF_ERROR(WriteTable(DispatchDump(*dispatches), stem + "_EXTRACTED.csv", invocation));
  return WriteTable(KernelDump(*kernels), stem + "_EXTRACTED_AGG.csv", invocation);
}

}  // namespace purlin
