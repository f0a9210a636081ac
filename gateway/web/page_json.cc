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

void WriteHead(const Table& table, JsonWriter& json) {
  json.Key("id").Text(table.id).Key("title").Text(table.title);
  if (!table.note.empty()) json.Key("note").Text(table.note);
  if (!table.view.empty()) json.Key("view").Text(table.view);
  if (table.hidden) json.Key("hidden").Bool(true);
  if (table.total_rows != kAllRows) json.Key("total_rows").Integer(table.total_rows);
  if (table.shown_rows != kAllRows) json.Key("shown_rows").Integer(table.shown_rows);
  json.Key("columns").StartArray();
  for (const Column& column : table.columns) {
    json.StartObject().Key("name").Text(column.name);
    if (column.hidden) json.Key("hidden").Bool(true);
    const auto style = static_cast<size_t>(column.style);
    json.Key("style").Text(kStyles[style < kStyles.size() ? style : 0]).EndObject();
  }
  json.EndArray();
}

// A name stands once, in `names`, and a cell holds its position there.
void WriteCell(const Cell& cell, Style style, StringPool& names, JsonWriter& json) {
  constexpr int64_t kMaxExact = int64_t{1} << 53;
  const auto* integer = std::get_if<int64_t>(&cell.value());
  if (style == Style::kName && cell.is_text()) {
    json.StartArray().Integer(names.Intern(cell.text())).EndArray();
  } else if (style == Style::kIdentifier && integer != nullptr && std::abs(*integer) > kMaxExact) {
    json.Text(StrCat(*integer));
  } else {
    WriteJsonCell(cell, json);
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

void WriteList(std::string_view key, const std::vector<std::string>& texts, JsonWriter& json) {
  json.Key(key).StartArray();
  for (const std::string& text : texts) json.Text(text);
  json.EndArray();
}

}  // namespace

absl::Status RenderPageJson(const Report& report, const Output::Sink& sink) {
  Output output(sink);
  JsonWriter json(output.text(), JsonWriter::Spacing::kNone);
  StringPool pool;
  json.StartObject().Key("tables").StartArray();
  for (const Table& table : report.tables) {
    WriteHead(table, json.StartObject());
    json.Key("rows").StartArray();
    RETURN_IF_ERROR(table.ForEachRow([&](const Row& row) {
      json.StartArray();
      for (size_t i = 0; i < std::min(row.size(), table.columns.size()); ++i) {
        WriteCell(row[i], table.columns[i].style, pool, json);
      }
      json.EndArray();
      return output.Pause();
    }));
    json.EndArray().EndObject();
  }
  json.EndArray();
  std::vector<std::string> names(pool.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = pool[i];
  WriteList("warnings", report.warnings, json);
  WriteList("names", names, json);
  WriteList("short_names", ShortNames(names), json);
  json.EndObject();
  return output.Flush();
}

}  // namespace purlin
