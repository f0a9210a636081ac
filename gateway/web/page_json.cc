#include "gateway/web/page_json.h"

#include <array>

#include "base/string_pool.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "gpu/kernel_names.h"
#include "report/json.h"

namespace purlin {
namespace {

constexpr size_t kShortNameWidth = 60;
constexpr std::array kStyles = {"plain",       "name",       "peak", "change",
                                "nanoseconds", "identifier", "prose"};

void AppendText(std::string_view key, std::string_view text, std::string& out) {
  StrAppend(&out, "\"", key, "\":");
  AppendJsonString(text, out);
  out += ',';
}

void AppendHead(const Table& table, std::string& out) {
  out += '{';
  AppendText("id", table.id, out);
  AppendText("title", table.title, out);
  if (!table.note.empty()) AppendText("note", table.note, out);
  if (!table.view.empty()) AppendText("view", table.view, out);
  if (table.hidden) out += "\"hidden\":true,";
  if (table.total_rows != kAllRows) StrAppend(&out, "\"total_rows\":", table.total_rows, ",");
  if (table.shown_rows != kAllRows) StrAppend(&out, "\"shown_rows\":", table.shown_rows, ",");
  out += "\"columns\":[";
  for (const Column& column : table.columns) {
    out += &column == table.columns.data() ? "{" : ",{";
    AppendText("name", column.name, out);
    if (column.hidden) out += "\"hidden\":true,";
    const auto style = static_cast<size_t>(column.style);
    StrAppend(&out, "\"style\":\"", kStyles[style < kStyles.size() ? style : 0], "\"}");
  }
  out += "],\"rows\":[";
}

// A name stands once, in `names`, and a cell holds its position there.
void AppendCell(const Cell& cell, Style style, StringPool& names, std::string& out) {
  constexpr int64_t kMaxExact = int64_t{1} << 53;
  const auto* integer = std::get_if<int64_t>(&cell.value());
  if (style == Style::kName && cell.is_text()) {
    StrAppend(&out, "[", names.Intern(cell.text()), "]");
  } else if (style == Style::kIdentifier && integer != nullptr && std::abs(*integer) > kMaxExact) {
    StrAppend(&out, "\"", *integer, "\"");
  } else {
    AppendJsonCell(cell, out);
  }
}

std::vector<std::string> ShortNames(const std::vector<std::string>& names) {
  // Fitting keeps a whole name that fits, but the page shows those on hovering.
  std::vector<std::string> fitted = FitKernelNames(names, kShortNameWidth);
  std::vector<std::string> brief(names.size());
  std::ranges::transform(names, brief.begin(), ShortKernelName);
  StringMap<int> uses;
  for (const std::string& name : brief) ++uses[name];
  for (size_t i = 0; i < names.size(); ++i) {
    if (uses[brief[i]] == 1 && brief[i].size() < fitted[i].size()) fitted[i] = Printable(brief[i]);
  }
  return fitted;
}

void AppendList(std::string_view key, const std::vector<std::string>& texts, std::string& out) {
  StrAppend(&out, ",\"", key, "\":[");
  for (const std::string& text : texts) {
    if (&text != texts.data()) out += ',';
    AppendJsonString(text, out);
  }
  out += ']';
}

}  // namespace

absl::Status RenderPageJson(const Report& report, const Output::Sink& sink) {
  Output output(sink);
  std::string& out = output.text();
  StringPool pool;
  out += "{\"tables\":[";
  for (const Table& table : report.tables) {
    if (&table != &report.tables.front()) out += ',';
    AppendHead(table, out);
    const char* separator = "[";
    RETURN_IF_ERROR(table.ForEachRow([&](const Row& row) {
      out += std::exchange(separator, ",[");
      for (size_t i = 0; i < std::min(row.size(), table.columns.size()); ++i) {
        if (i > 0) out += ',';
        AppendCell(row[i], table.columns[i].style, pool, out);
      }
      out += ']';
      return output.Pause();
    }));
    out += "]}";
  }
  out += ']';
  std::vector<std::string> names(pool.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = pool[i];
  AppendList("warnings", report.warnings, out);
  AppendList("names", names, out);
  AppendList("short_names", ShortNames(names), out);
  out += '}';
  return output.Flush();
}

}  // namespace purlin
