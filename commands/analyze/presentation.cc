#include "commands/analyze/presentation.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <set>

#include "commands/analyze/demangle.h"
#include "commands/analyze/metric_table.h"

namespace purlin {
namespace {

constexpr int kWholeName = 5;

// Demangled, without namespaces, and with `level` - 1 levels of template arguments.
std::string KernelNameAtLevel(const std::string& name, int level) {
  const std::string whole = absl::StrReplaceAll(Demangled(name), {{"(anonymous namespace)::", ""}});
  std::string shortened;
  int depth = 0;
  for (size_t i = 0; i < whole.size(); ++i) {
    const char c = whole[i];
    if (c == '<') ++depth;
    if (depth < level && whole.compare(i, 2, "::") == 0 && !shortened.empty() &&
        (absl::ascii_isalnum(shortened.back()) || shortened.back() == '_')) {
      while (!shortened.empty() &&
             (absl::ascii_isalnum(shortened.back()) || shortened.back() == '_'))
        shortened.pop_back();
      ++i;
    } else if (depth < level) {
      shortened += c;
    }
    if (c == '>' && depth > 0) --depth;
  }
  return shortened.empty() ? whole : shortened;
}

}  // namespace

absl::Status KeepColumns(const Flags& flags, Report& report) {
  std::set<size_t> kept;
  for (const std::string& text : flags.Texts("cols")) {
    const int64_t index = ParseInt(text).value_or(-1);
    if (index < 0)
      return InvalidArgument("--cols takes column numbers, where 0 is Metric, not '%s'", text);
    kept.insert(index + 1);  // Metric_ID is not counted
  }
  for (Table& table : report.tables) {
    if (kept.empty() || !IsMetricTable(table)) continue;
    for (size_t i = 1; i < EndOfMetricColumns(table); ++i)
      table.columns[i].hidden = !kept.contains(i);
  }
  return absl::OkStatus();
}

absl::Status IncludeColumns(const Flags& flags, Report& report) {
  for (const std::string& wanted : flags.Texts("include-cols")) {
    std::set<std::string> hidden;
    bool found = false;
    for (Table& table : report.tables) {
      for (Column& column : table.columns) {
        const std::string name = column.name.substr(0, column.name.rfind(" #"));
        if (column.hidden && !table.hidden) hidden.insert(name);
        if (!EqualsIgnoringCase(name, wanted)) continue;
        column.hidden = false;
        found = true;
      }
    }
    // A report without metrics has no descriptions, and scripts pass the flag all the same.
    if (!found && !EqualsIgnoringCase(wanted, "Description")) {
      return InvalidArgument("--include-cols: no table has a column '%s'; the hidden ones are %s",
                             wanted,
                             Join(std::vector<std::string>(hidden.begin(), hidden.end()), ", "));
    }
  }
  return absl::OkStatus();
}

absl::Status ShortenKernelNames(const Flags& flags, Report& report) {
  ASSIGN_OR_RETURN(const int64_t level, flags.Int("kernel-verbose", kWholeName, 1, kWholeName));
  for (Table& table : report.tables) {
    const std::optional<size_t> column = table.FindColumn("Kernel_Name");
    // An export joins its tables by the full name.
    if (level == kWholeName || !column || flags.Has("per-kernel")) continue;
    const auto shorten = [level, column = *column](Row& row, StringMap<std::string>& known) {
      if (!row[column].is_text()) return;
      const auto [entry, added] = known.try_emplace(row[column].text());
      if (added) entry->second = KernelNameAtLevel(entry->first, static_cast<int>(level));
      row[column] = entry->second;
    };
    StringMap<std::string> known;
    for (Row& row : table.rows) shorten(row, known);
    if (!table.stream) continue;
    table.stream = [shorten, stream = std::move(table.stream)](const RowSink& sink) {
      StringMap<std::string> seen;
      return stream([&](Row row) {
        shorten(row, seen);
        return sink(row);
      });
    };
  }
  return absl::OkStatus();
}

}  // namespace purlin
