#include "commands/report/trace_report_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/strings.h"
#include "commands/client/print_report.h"
#include "report/xlsx.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> Entries(const fs::path& folder, const std::string& pattern) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0) found.push_back(folder / name);
  }
  return found;
}

// As a shell would, with ** for any depth of folders.
absl::StatusOr<std::vector<std::string>> Expand(const std::string& pattern) {
  std::vector<fs::path> paths = {{}};
  std::error_code error;
  for (const fs::path& part : fs::path(pattern)) {
    std::vector<fs::path> next;
    for (size_t i = 0; i < paths.size(); ++i) {
      const fs::path folder = paths[i];
      if (part == "**") {
        next.push_back(folder);
        for (const fs::path& entry : Entries(folder, "*")) {
          if (fs::is_directory(fs::symlink_status(entry, error))) paths.push_back(entry);
        }
      } else if (fs::exists(folder / part, error)) {
        next.push_back(folder / part);
      } else {
        std::ranges::move(Entries(folder, part), std::back_inserter(next));
      }
    }
    paths = std::move(next);
  }
  if (paths.empty()) return NotFound("no file matches '%s'", pattern);
  std::ranges::sort(paths);
  return std::vector<std::string>(paths.begin(), paths.end());
}

// In --trace_pattern, the one * stands for the rank.
std::string RankRegexOf(const std::string& pattern) {
  std::string regex;
  for (const char c : fs::path(pattern).lexically_normal().string()) {
    if (c == '*') {
      regex += "(\\d+)";
    } else {
      if (Contains("\\.+?()[]{}|^$", {&c, 1})) regex += '\\';
      regex += c;
    }
  }
  const size_t slash = regex.rfind('/', regex.find("(\\d+)"));
  return StrCat("(?:^|/)", regex.substr(slash + 1), "$");
}

// Several files, as a shell's * gives them, are the ranks of one job.
absl::Status JoinFiles(std::vector<Source>& sources) {
  if (sources.size() == 1) return absl::OkStatus();
  std::vector<std::string> paths;
  for (const Source& source : sources) {
    std::error_code error;
    if (source.kind != Source::Kind::kPaths || fs::is_directory(source.name, error) ||
        !source.flags.all().empty()) {
      return InvalidArgument("report takes one source, or the files of one job; see also compare");
    }
    paths.push_back(source.name);
    paths.insert(paths.end(), source.more_paths.begin(), source.more_paths.end());
  }
  sources = {{.name = paths.front(), .more_paths = {paths.begin() + 1, paths.end()}}};
  return absl::OkStatus();
}

absl::Status ExpandPatterns(Invocation& invocation) {
  Source& source = invocation.query.sources.front();
  std::vector<std::string> given = std::exchange(source.more_paths, {});
  given.insert(given.begin(), source.name);
  std::vector<std::string> paths;
  for (const std::string& path : given) {
    if (path == invocation.client.Text("trace_glob") ||
        path == invocation.client.Text("trace_pattern")) {
      ASSIGN_OR_RETURN(const std::vector<std::string> matches, Expand(path));
      paths.insert(paths.end(), matches.begin(), matches.end());
    } else {
      paths.push_back(path);
    }
  }
  source.name = paths.front();
  source.more_paths.assign(paths.begin() + 1, paths.end());
  const std::string pattern = invocation.client.Text("trace_pattern");
  if (pattern.empty() || invocation.query.flags.Has("rank_regex")) return absl::OkStatus();
  if (std::ranges::count(pattern, '*') != 1) {
    return InvalidArgument("--trace_pattern needs exactly one *, which stands for the rank");
  }
  invocation.query.flags.Add("rank_regex", {RankRegexOf(pattern)});
  return absl::OkStatus();
}

}  // namespace

absl::Status PrepareTraceReport(Invocation& invocation) {
  const Flags& client = invocation.client;
  Flags& flags = invocation.query.flags;
  RETURN_IF_ERROR(JoinFiles(invocation.query.sources));
  if (client.Has("perfetto")) {
    flags.Add("perfetto-trace");
  } else if (flags.Has("perfetto-ranks") || flags.Has("perfetto-trace")) {
    return InvalidArgument("--perfetto-%s needs --perfetto FILE",
                           flags.Has("perfetto-ranks") ? "ranks" : "trace");
  }
  if (client.Has("output_xlsx_path")) RETURN_IF_ERROR(CheckXlsxAvailable());
  if (flags.Has("rank_regex") && invocation.query.sources.front().is_stored()) {
    return InvalidArgument("--rank_regex is for files; a stored job has its ranks already");
  }
  const bool has_pattern = client.Has("trace_glob") || client.Has("trace_pattern");
  if (has_pattern) RETURN_IF_ERROR(ExpandPatterns(invocation));
  invocation.query.sources.front().rank_pattern = flags.Text("rank_regex");
  return absl::OkStatus();
}

absl::Status WriteTraceReportFiles(Report& report, const Invocation& invocation) {
  const Flags& client = invocation.client;
  if (client.Has("output_csvs_dir")) {
    RETURN_IF_ERROR(WriteCsvFolder(report, client.Text("output_csvs_dir"), invocation.inputs));
    NoteWritten(client.Text("output_csvs_dir"), invocation);
  }
  if (client.Has("output_xlsx_path")) {
    RETURN_IF_ERROR(
        WriteOutputFile(client.Text("output_xlsx_path"), invocation.inputs,
                        [&](const Output::Sink& to) { return RenderXlsx(report, to); }));
    NoteWritten(client.Text("output_xlsx_path"), invocation);
  }
  for (const Attachment& trace : std::exchange(report.attachments, {})) {
    RETURN_IF_ERROR(WriteOutputFile(client.Text("perfetto"), invocation.inputs, trace.stream));
    NoteWritten(client.Text("perfetto"), invocation);
  }
  return absl::OkStatus();
}

}  // namespace purlin
