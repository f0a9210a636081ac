#include "report/gpu_files.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string>

namespace purlin {

constexpr const char* kGpuFilesTable = "gpu_files";

void AddGpuFilesTable(std::span<const NamedText> gpus, Report& report) {
  Table& table = report.AddTable(kGpuFilesTable, "GPU files", {{"gpu"}, {"contents"}});
  table.hidden = true;
  for (const NamedText& gpu : gpus) table.rows.push_back({gpu.name, gpu.contents});
}

std::vector<NamedText> RenderGpuFiles(const Report& report) {
  std::vector<NamedText> files;
  const Table* table = report.FindTable(kGpuFilesTable);
  if (table == nullptr) return files;
  for (const Row& row : table->rows) {
    // The name may come from a user's GPU file, and must not lead out of the folder.
    std::string gpu = table->At(row, "gpu").text();
    std::ranges::replace_if(gpu, [](char c) { return !absl::ascii_isalnum(c) && c != '-'; }, '_');
    files.push_back({gpu + ".calibrated.json", table->At(row, "contents").text()});
  }
  return files;
}

}  // namespace purlin
