#include "report/json.h"

#include <algorithm>
#include <vector>

#include "base/strings.h"
#include "base/utf8.h"

namespace purlin {
namespace {

bool NeedsEscape(char c) {
  return c == '"' || c == '\\' || static_cast<unsigned char>(c) < 0x20 || c == 0x7f;
}

absl::Status AppendTable(const Table& table, Output& output) {
  std::string& out = output.text();
  out += "{\"id\": ";
  AppendJsonString(table.id, out);
  out += ", \"title\": ";
  AppendJsonString(table.title, out);
  if (table.total_rows != kAllRows) StrAppend(&out, ", \"total_rows\": ", table.total_rows);
  out += ", \"rows\": [";
  std::vector<std::string> keys;
  for (const Column& column : table.columns) {
    std::string& key = keys.emplace_back(keys.empty() ? "" : ", ");
    AppendJsonString(column.name, key);
    key += ": ";
  }
  const char* separator = "\n  {";
  RETURN_IF_ERROR(table.ForEachRow([&](const Row& row) {
    out += std::exchange(separator, ",\n  {");
    for (size_t i = 0; i < keys.size(); ++i) {
      out += keys[i];
      AppendJsonCell(i < row.size() ? row[i] : Cell(), out);
    }
    out += '}';
    return output.Pause();
  }));
  out += "]}";
  return absl::OkStatus();
}

}  // namespace

void AppendJsonString(std::string_view text, std::string& out) {
  std::string mended;
  if (std::ranges::any_of(text, [](char c) { return (c & 0x80) != 0; })) {
    text = mended = ToValidUtf8(text);
  }
  out += '"';
  size_t copied = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool opens_markup =
        c == '<' && i + 1 < text.size() && (text[i + 1] == '/' || text[i + 1] == '!');
    // Terminals obey U+0080 to U+009F too.
    const bool is_control = c == '\xc2' && static_cast<unsigned char>(text[i + 1]) < 0xa0;
    if (!NeedsEscape(c) && !opens_markup && !is_control) continue;
    out += text.substr(copied, i - copied);
    if (is_control) ++i;
    copied = i + 1;
    if (c == '"' || c == '\\') {
      out += {'\\', c};
    } else {
      absl::StrAppendFormat(&out, "\\u%04x", static_cast<unsigned char>(text[i]));
    }
  }
  out += text.substr(copied);
  out += '"';
}

void AppendJsonCell(const Cell& cell, std::string& out) {
  const Cell::Value& value = cell.value();
  if (const auto* text = std::get_if<std::string>(&value)) {
    AppendJsonString(*text, out);
  } else if (const auto* real = std::get_if<double>(&value)) {
    AppendDouble(*real, out);
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    StrAppend(&out, *integer);
  } else if (const auto* truth = std::get_if<bool>(&value)) {
    out += *truth ? "true" : "false";
  } else {
    out += "null";
  }
}

absl::Status RenderJson(const Report& report, const Output::Sink& sink) {
  Output output(sink);
  std::string& out = output.text();
  out += "{\"tables\": [";
  const char* separator = "\n ";
  for (const Table& table : report.tables) {
    out += std::exchange(separator, ",\n ");
    RETURN_IF_ERROR(AppendTable(table, output));
  }
  out += "],\n \"warnings\": [";
  separator = "\n  ";
  for (const std::string& warning : report.warnings) {
    out += std::exchange(separator, ",\n  ");
    AppendJsonString(warning, out);
  }
  out += "]}\n";
  return output.Flush();
}

}  // namespace purlin
