#include "commands/client/page_selection.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "analysis/choice/id_list.h"
#include "base/strings.h"
#include "commands/client/whole_path.h"

namespace purlin {
namespace {

// Each flag, and its name in the page's address.
constexpr auto kSelectionFlags = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"member", "member"},
    {"rank", "rank"},
    {"kernel-name", "kernel-name"},
    {"kernel", "kernel"},
    {"dispatch", "dispatch"},
    {"gpu-id", "gpu-id"},
    {"torch-operator", "torch-operator"},
    {"triton-operator", "triton-operator"},
    {"step-range", "step-range"},
    {"arch", "arch"},
    {"specs-correction", "specs"},
});

std::vector<std::string> PartsOfName(const Source& source) {
  if (source.is_stored()) return {source.ToString()};
  std::vector<std::string> parts;
  for (const std::filesystem::path& part : WholePath(source.name).relative_path())
    parts.push_back(part.string());
  return parts;
}

}  // namespace

std::vector<std::string> ShownNames(const std::vector<Source>& sources) {
  std::vector<std::vector<std::string>> paths(sources.size());
  std::ranges::transform(sources, paths.begin(), PartsOfName);
  std::vector<std::string> names;
  for (const std::vector<std::string>& path : paths) {
    size_t kept = 1;
    for (const std::vector<std::string>& other : paths) {
      const auto differs = std::mismatch(path.rbegin(), path.rend(), other.rbegin(), other.rend());
      if (other != path) kept = std::max<size_t>(kept, differs.first - path.rbegin() + 1);
    }
    const std::string name = Join(std::span(path).last(std::min(kept, path.size())), "/");
    const bool taken = std::ranges::count(names, name) > 0;
    names.push_back(taken ? StrCat(name, " #", names.size() + 1) : name);
  }
  return names;
}

std::vector<SelectionParameter> SelectionOfSource(const Query& query, size_t source) {
  const Flags flags = query.ForSource(source).flags;
  std::vector<SelectionParameter> parameters;
  for (const auto& [flag, name] : kSelectionFlags) {
    const auto given = flags.all().find(flag);
    if (given == flags.all().end()) continue;
    const bool lists_ids = flag == "dispatch" || flag == "gpu-id";
    for (const std::string& value : lists_ids ? RejoinIdWords(given->second) : given->second)
      parameters.push_back({std::string(name), value});
  }
  return parameters;
}

void AddSelectionTable(const Query& query, Report& report) {
  const std::vector<std::string> names = ShownNames(query.sources);
  std::vector<std::vector<SelectionParameter>> all(names.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = SelectionOfSource(query, i);
  Table& table = report.AddTable("selection", "Selection", {{"Name"}, {"Value"}, {"Source"}});
  table.hidden = true;
  for (size_t i = 0; i < all.size(); ++i) {
    for (const SelectionParameter& parameter : all[i]) {
      const bool shared = std::ranges::all_of(
          all, [&](const auto& other) { return std::ranges::count(other, parameter) > 0; });
      if (!shared || i == 0)
        table.rows.push_back({parameter.name, parameter.value, shared ? Cell() : Cell(names[i])});
    }
  }
}

}  // namespace purlin
