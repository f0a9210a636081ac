#include "commands/simulate/simulate_steps.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "analysis/simulate/shape_sheet.h"
#include "base/file_descriptor.h"
#include "base/strings.h"
#include "commands/client/print_report.h"

namespace purlin {
namespace {

constexpr size_t kHeadBytes = 16 << 10;

absl::Status AddFlagFile(std::string_view key, const std::string& path, Invocation& invocation) {
  ASSIGN_OR_RETURN(const NamedText file, invocation.inputs.ReadForQuery(path));
  invocation.query.flags.AddFile(key, file);
  return absl::OkStatus();
}

bool IsFile(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

absl::StatusOr<bool> IsSheet(const Source& source) {
  if (source.kind != Source::Kind::kPaths || !IsFile(source.name)) return false;
  ASSIGN_OR_RETURN(const FileDescriptor file, FileDescriptor::Open(source.name, O_RDONLY));
  std::string head(kHeadBytes, '\0');
  ASSIGN_OR_RETURN(const size_t size, file.Read(head));
  head.resize(size);
  return HasShapeHeader(head);
}

// The name may come from a user's GPU file, and must not lead out of the folder.
std::string FileNameOf(std::string gpu) {
  std::ranges::replace_if(gpu, [](char c) { return !absl::ascii_isalnum(c) && c != '-'; }, '_');
  return gpu + ".calibrated.json";
}

}  // namespace

absl::Status PrepareSimulate(Invocation& invocation) {
  Query& query = invocation.query;
  std::vector<Source> jobs;
  for (Source& source : query.sources) {
    ASSIGN_OR_RETURN(const bool sheet, IsSheet(source));
    if (sheet) RETURN_IF_ERROR(AddFlagFile("shapes", source.name, invocation));
    if (!source.flags.all().empty() && query.sources.size() > 1) {
      return InvalidArgument("simulate takes --arch and --rank only once, for all its sources");
    }
    query.flags = query.flags.OverriddenBy(std::exchange(source.flags, {}));
    if (!sheet) jobs.push_back(std::move(source));
  }
  query.sources = std::move(jobs);
  return absl::OkStatus();
}

absl::Status WriteGpuFiles(Report& report, const Invocation& invocation) {
  const Table* files = report.FindTable("gpu_files");
  if (files == nullptr) return absl::OkStatus();
  const std::filesystem::path folder = invocation.client.Text("gpu-file-dir");
  for (const Row& row : files->rows) {
    const std::string path = folder / FileNameOf(files->At(row, "gpu").text());
    RETURN_IF_ERROR(WriteOutputFile(path, invocation.inputs, [&](const Output::Sink& sink) {
      return sink(files->At(row, "contents").text());
    }));
    NoteWritten(path, invocation);
  }
  return absl::OkStatus();
}

absl::Status PrepareForecast(Invocation& invocation) {
  Flags& flags = invocation.query.flags;
  const std::string to = flags.Text("to");
  if (!Contains(to, "/") && !Lower(to).ends_with(".json") && !IsFile(to)) return absl::OkStatus();
  flags.Remove("to");
  return AddFlagFile("to-file", to, invocation);
}

}  // namespace purlin
