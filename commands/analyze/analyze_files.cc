#include "commands/analyze/analyze_files.h"

#include <absl/strings/ascii.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "commands/analyze/compute_database.h"
#include "commands/analyze/metric_table.h"
#include "commands/client/print_report.h"
#include "commands/client/whole_path.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;

// A folder is named by the last two parts of its path, as rocprof-compute names it.
WorkloadName NameOf(const Source& source) {
  if (source.is_stored()) return {source.name, source.ToString()};
  const fs::path path = WholePath(source.name);
  return {path.parent_path().filename().string(), path.filename().string()};
}

absl::Status Fill(const Report& report, const Query& query, OutputDatabase& database) {
  std::vector<WorkloadName> names;
  names.reserve(query.sources.size());
  for (const Source& source : query.sources) names.push_back(NameOf(source));
  return report.FindTable("0.2") != nullptr
             ? WriteComputeDatabase(report, names, "purlin " PURLIN_VERSION, database)
             : WriteTables(report, database);
}

// A file for each kernel, named by its number in table 0.1 and the start of its name.
absl::Status WriteSamplesByKernel(const Table& samples, const Table& kernels,
                                  const std::string& stem, const InputFiles& inputs) {
  std::map<std::string, Table> by_kernel;
  for (const Row& row : samples.rows) {
    by_kernel.try_emplace(samples.At(row, "Kernel_Name").text(), Table{.columns = samples.columns})
        .first->second.rows.push_back(row);
  }
  size_t unlisted = kernels.rows.size();
  for (const auto& [kernel, table] : by_kernel) {
    const auto listed = std::ranges::find(kernels.rows, kernel, [&](const Row& row) {
      return kernels.At(row, "Kernel_Name").text();
    });
    std::string name = kernel.empty() ? "unknown" : ShortKernelName(kernel).substr(0, 64);
    std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    const size_t index = listed == kernels.rows.end() ? unlisted++ : listed - kernels.rows.begin();
    RETURN_IF_ERROR(WriteCsvFile(table, StrCat(stem, index, "_", name, ".csv"), inputs));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PrepareAnalyze(Invocation& invocation) {
  const OutputFormat format = invocation.output.format;
  if (format != OutputFormat::kCsv && format != OutputFormat::kDatabase) return absl::OkStatus();
  invocation.fill_database = Fill;
  invocation.query.flags.Add("per-kernel");
  // The default name holds the time, and two steps write into that folder.
  invocation.output.name = OutputPath(invocation, "");
  return absl::OkStatus();
}

absl::Status WriteAnalyzeFiles(Report& report, const Invocation& invocation) {
  if (invocation.output.format != OutputFormat::kCsv || report.FindTable("0.2") == nullptr)
    return absl::OkStatus();
  const std::string folder = OutputPath(invocation, "");
  OutputDatabase database("");
  RETURN_IF_ERROR(Fill(report, invocation.query, database));
  RETURN_IF_ERROR(database.Commit());
  for (const std::string_view view : kComputeViews) {
    RETURN_IF_ERROR(WriteCsvFile(database.Select(StrCat("SELECT * FROM compute_", view, "_view")),
                                 StrCat(folder, "/", view, ".csv"), invocation.inputs));
  }
  const size_t sources = invocation.query.sources.size();
  for (size_t i = 0; i < sources; ++i) {
    const Table* samples = report.FindTable("21.1" + SourceMark(i, ""));
    const Table* kernels = report.FindTable("0.1" + SourceMark(i, ""));
    if (samples == nullptr || kernels == nullptr) continue;
    RETURN_IF_ERROR(WriteSamplesByKernel(*samples, *kernels,
                                         StrCat(folder, "/per_kernel_pc_sampling/",
                                                sources > 1 ? StrCat("source_", i + 1, "/") : ""),
                                         invocation.inputs));
  }
  std::erase_if(report.tables, [](const Table& table) {
    return table.id.starts_with("kernel_metrics") || table.id.starts_with("metric_definitions");
  });
  return absl::OkStatus();
}

}  // namespace purlin
