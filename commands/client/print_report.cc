#include "commands/client/print_report.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <map>

#include "base/file_descriptor.h"
#include "base/strings.h"
#include "commands/analyze/analyze_files.h"
#include "commands/client/console.h"
#include "commands/client/html_output.h"
#include "report/csv.h"
#include "report/json.h"
#include "report/markdown.h"
#include "report/terminal.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<TextOptions> TextOptionsOf(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const int64_t decimals, invocation.client.Int("decimal", 2, 0, 17));
  return TextOptions{.decimals = static_cast<int>(decimals)};
}

absl::Status PrintText(const Report& report, const Invocation& invocation) {
  ASSIGN_OR_RETURN(TextOptions options, TextOptionsOf(invocation));
  const Terminal terminal = TerminalAt(STDOUT_FILENO);
  options.width = terminal.width;
  options.colour = terminal.colour;
  return RenderText(report, options, WriteToStandardOutput);
}

absl::Status PrintJson(const Report& report, const Invocation& /*invocation*/) {
  return RenderJson(report, WriteToStandardOutput);
}

absl::Status PrintMarkdown(const Report& report, const Invocation& invocation) {
  ASSIGN_OR_RETURN(const TextOptions options, TextOptionsOf(invocation));
  return RenderMarkdown(report, options, WriteToStandardOutput);
}

absl::Status WriteText(const Report& report, const Invocation& invocation) {
  ASSIGN_OR_RETURN(const TextOptions options, TextOptionsOf(invocation));
  const std::string path = OutputPath(invocation, ".txt");
  RETURN_IF_ERROR(WriteOutputFile(path, invocation.inputs, [&](const Output::Sink& sink) {
    return RenderText(report, options, sink);
  }));
  NoteWritten(path, invocation);
  return absl::OkStatus();
}

absl::Status WriteCsv(const Report& report, const Invocation& invocation) {
  const std::string folder = OutputPath(invocation, "");
  RETURN_IF_ERROR(WriteCsvFolder(report, folder, invocation.inputs));
  NoteWritten(folder + "/", invocation);
  return absl::OkStatus();
}

absl::Status WriteHtml(const Report& report, const Invocation& invocation) {
  return WriteHtmlFile(report, invocation, OutputPath(invocation, ".html"));
}

struct Format {
  absl::Status (*deliver)(const Report& report, const Invocation& invocation);
  bool prints = false;
};

// A format is also a choice of --output-format, in commands/command.cc.
absl::StatusOr<Format> FormatOf(const Invocation& invocation) {
  static const std::map<std::string, Format> formats = {
      {"stdout", {PrintText, /*prints=*/true}},
      {"json", {PrintJson, /*prints=*/true}},
      {"md", {PrintMarkdown, /*prints=*/true}},
      {"txt", {WriteText}},
      {"csv", {WriteCsv}},
      {"db", {WriteDatabase}},
      {"html", {WriteHtml}},
  };
  const std::string name = invocation.client.Text("output-format", "stdout");
  const auto found = formats.find(name);
  if (found == formats.end()) return InvalidArgument("there is no output format '%s'", name);
  return found->second;
}

absl::Status MakeFolder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) return SystemError(error.value(), StrCat("cannot make the folder ", folder.string()));
  return absl::OkStatus();
}

absl::Status RenderInto(const std::string& path, int flags,
                        const std::function<absl::Status(const Output::Sink&)>& render) {
  ASSIGN_OR_RETURN(FileDescriptor file, FileDescriptor::Open(path, O_WRONLY | flags));
  RETURN_IF_ERROR(render([&](std::string_view text) { return file.Write(text); }));
  return file.Close();
}

}  // namespace

absl::Status CheckOutputFlags(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const Format format, FormatOf(invocation));
  if (format.prints && invocation.client.Has("output-name")) {
    PrintWarning(StrCat("--output-name is not used, since --output-format ",
                        invocation.client.Text("output-format", "stdout"), " prints"));
  }
  return TextOptionsOf(invocation).status();
}

absl::Status PrintReport(const Report& report, const Invocation& invocation) {
  ASSIGN_OR_RETURN(const Format format, FormatOf(invocation));
  const absl::Status status = format.deliver(report, invocation);
  // Last, where they do not scroll away.
  for (const std::string& warning : report.warnings) PrintWarning(warning);
  return status;
}

std::string OutputPath(const Invocation& invocation, std::string_view extension) {
  std::string name = invocation.client.Text("output-name");
  if (name.empty()) {
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    std::array<char, 32> time{};
    std::strftime(time.data(), time.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    name = StrCat("purlin_", invocation.query.command, "_", time.data());
  }
  return name.ends_with(extension) ? name : StrCat(name, extension);
}

absl::Status WriteOutputFile(const std::string& path, const InputFiles& inputs,
                             const std::function<absl::Status(const Output::Sink&)>& render) {
  RETURN_IF_ERROR(inputs.CheckOutput(path));
  std::error_code error;
  // A pipe or a device cannot be replaced, and a link should stay one.
  if (fs::is_other(fs::status(path, error))) return RenderInto(path, 0, render);
  const fs::path resolved = fs::canonical(path, error);
  const fs::path target = error ? fs::path(path) : resolved;
  RETURN_IF_ERROR(MakeFolder(target.parent_path()));
  const std::string partial = StrCat(target.string(), ".", getpid(), ".partial");
  absl::Status status = RenderInto(partial, O_CREAT | O_TRUNC | O_NOFOLLOW, render);
  if (status.ok() && std::rename(partial.c_str(), target.c_str()) != 0) {
    status = SystemError(errno, StrCat("cannot write ", path));
  }
  if (!status.ok()) fs::remove(partial, error);
  return status;
}

absl::Status WriteCsvFile(const Table& table, const std::string& path, const InputFiles& inputs) {
  return WriteOutputFile(path, inputs,
                         [&](const Output::Sink& sink) { return RenderCsv(table, sink); });
}

absl::Status WriteCsvFolder(const Report& report, const std::string& folder,
                            const InputFiles& inputs) {
  RETURN_IF_ERROR(MakeFolder(folder));
  const std::vector<std::string> names = CsvFileNames(report);
  for (size_t i = 0; i < names.size(); ++i)
    RETURN_IF_ERROR(WriteCsvFile(report.tables[i], StrCat(folder, "/", names[i]), inputs));
  return absl::OkStatus();
}

void NoteWritten(const std::string& path, const Invocation& invocation) {
  if (!invocation.client.Has("quiet")) PrintNote(StrCat("wrote ", path));
}

absl::Status WriteToStandardOutput(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    return SystemError(errno, "cannot write to standard output");
  }
  return absl::OkStatus();
}

}  // namespace purlin
