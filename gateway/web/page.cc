#include "gateway/web/page.h"

#include <algorithm>

#include "base/embedded_file.h"
#include "base/json_writer.h"
#include "base/strings.h"
#include "gateway/web/page_json.h"

namespace purlin {

std::span<const EmbeddedFile> WebFiles();

namespace {

constexpr std::string_view kMarker = "{{boot}}";

std::string_view Template() { return ContentsOf(WebFiles(), "page.html"); }
std::string_view BeforeBoot() { return Template().substr(0, Template().find(kMarker)); }
std::string_view AfterBoot() { return Template().substr(BeforeBoot().size() + kMarker.size()); }

// Starts the object that src/backend.ts reads.
void StartBoot(std::string_view mode, const std::vector<std::string>& sources, JsonWriter& json) {
  json.StartObject().Key("mode").Text(mode).Key("sources").StartArray();
  for (const std::string& source : sources) json.Text(source);
  json.EndArray();
}

// Of a table with a row per launch. A browser slows down well before memory runs out.
constexpr int64_t kMaxPageRows = 20'000;
constexpr int64_t kMaxPagePoints = 250'000;

Table FirstRows(const Table& table) {
  Table cut = table;
  if (!table.stream) return cut;
  cut.stream = [&table](const RowSink& sink) {
    int64_t left = table.id == "dispatch_points" ? kMaxPagePoints : kMaxPageRows;
    return table.stream([&](const Row& row) { return sink(row) && --left > 0; });
  };
  return cut;
}

}  // namespace

std::string ServedPage(const std::vector<LocalSource>& local_sources,
                       const std::string* proxy_sign_out) {
  std::vector<std::string> names(local_sources.size());
  std::ranges::transform(local_sources, names.begin(), &LocalSource::name);
  std::string page(BeforeBoot());
  JsonWriter json(page, JsonWriter::Spacing::kNone);
  StartBoot(local_sources.empty() ? "server" : "local", names, json);
  json.Key("selections").StartArray();
  for (const LocalSource& source : local_sources) json.Text(source.selection);
  json.EndArray();
  if (proxy_sign_out != nullptr)
    json.Key("proxy").StartObject().Key("sign_out").Text(*proxy_sign_out).EndObject();
  json.EndObject();
  return page.append(AfterBoot());
}

std::string PagePolicy() {
  const std::string_view rest = Template().substr(Template().find("default-src"));
  // This part counts only in a header.
  return StrCat(rest.substr(0, rest.find('"')), "; frame-ancestors 'none'");
}

absl::Status RenderHtml(const Report& report, const std::string& command,
                        const std::vector<std::string>& sources, const Output::Sink& sink) {
  Report shown = {.warnings = report.warnings};
  for (const Table& table : report.tables) {
    // These are for other files.
    if (table.id != "roofline_dispatches" && table.id != "counters")
      shown.tables.push_back(FirstRows(table));
  }
  std::string opening(BeforeBoot());
  JsonWriter json(opening, JsonWriter::Spacing::kNone);
  StartBoot("file", sources, json);
  json.Key("command").Text(command).Key("report").Raw("");  // the report follows in pieces
  RETURN_IF_ERROR(sink(opening));
  RETURN_IF_ERROR(RenderPageJson(shown, sink));
  return sink(StrCat("}", AfterBoot()));
}

}  // namespace purlin
