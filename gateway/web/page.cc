#include "gateway/web/page.h"

#include "base/embedded_file.h"
#include "base/strings.h"
#include "gateway/web/page_json.h"
#include "report/json.h"

namespace purlin {

std::span<const EmbeddedFile> WebFiles();

namespace {

constexpr std::string_view kMarker = "{{boot}}";

std::string_view Template() { return ContentsOf(WebFiles(), "page.html"); }
std::string_view BeforeBoot() { return Template().substr(0, Template().find(kMarker)); }
std::string_view AfterBoot() { return Template().substr(BeforeBoot().size() + kMarker.size()); }

// Up to the closing brace of the object that src/backend.ts reads.
std::string Opening(std::string_view mode, const std::vector<std::string>& sources) {
  std::string text = StrCat(BeforeBoot(), R"({"mode":")", mode, R"(","sources":[)");
  for (const std::string& source : sources) {
    if (&source != sources.data()) text += ',';
    AppendJsonString(source, text);
  }
  return text + "]";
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

std::string ServedPage(const std::vector<std::string>& local_sources) {
  return StrCat(Opening(local_sources.empty() ? "server" : "local", local_sources), "}",
                AfterBoot());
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
  std::string opening = Opening("file", sources) + R"(,"command":)";
  AppendJsonString(command, opening);
  RETURN_IF_ERROR(sink(opening + R"(,"report":)"));
  RETURN_IF_ERROR(RenderPageJson(shown, sink));
  return sink(StrCat("}", AfterBoot()));
}

}  // namespace purlin
