// ml_api_trace_* and torch_trace_*: for each pass, the operator calls and the launches they made.
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <tuple>

#include "base/csv.h"
#include "gpu/kernel_names.h"
#include "ingest/formats/csv/launch_columns.h"
#include "ingest/formats/workload/formats.h"
#include "ingest/paths.h"
#include "shard/workload_schema.h"

namespace purlin {
namespace {

using Fields = std::vector<std::string_view>;

constexpr std::string_view kMarkersEnding = "_marker_api_trace.csv";
constexpr std::string_view kLaunchesEnding = "_counter_collection.csv";
constexpr std::string_view kTraceEnding = "_kernel_trace.csv";

bool HasAll(const CsvHeader& header, std::initializer_list<std::string_view> names) {
  return std::ranges::all_of(names, [&](std::string_view name) { return header.Has(name); });
}

bool IsMarkersHeader(const CsvHeader& header) {
  return HasAll(header, {"Function", "Correlation_Id", "Start_Timestamp", "End_Timestamp"});
}

bool IsLaunchesHeader(const CsvHeader& header) {
  return HasAll(header, {"Kernel_Name", "Correlation_Id", "Start_Timestamp", "End_Timestamp"});
}

// Only its name and folder tell such a file from rocprofv3's own.
template <const std::string_view& kEnding>
bool IsOperatorFile(const InputFile& file) {
  const std::string_view name = file.name();
  // `purlin profile --torch-trace` records the launches without counters, in a folder of their own.
  const bool is_own = NameOf(file.folder()) == "operators" && name.starts_with("ml_api_trace");
  if (is_own && kEnding == kLaunchesEnding) return name.ends_with(kTraceEnding);
  return (file.in_workload || is_own) &&
         (name.starts_with("ml_api_trace") || name.starts_with("torch_trace")) &&
         name.ends_with(kEnding);
}

ShardWriter& NewPassShard(ReadContext& context, std::string_view ending) {
  ShardWriter& shard = context.NewShard(pb::ShardInfo::CONTEXT);
  std::string_view pass = context.file().name();
  pass.remove_suffix(pass.ends_with(ending) ? ending.size() : kTraceEnding.size());
  SetProperty(*shard.info().mutable_properties(), schema::kOperatorPass, pass);
  return shard;
}

// Calls `take` for each row, which has no times if it lacks one. A row that is malformed, or that
// `take` refuses, is counted. It fails if `take` refuses a row whose times were rounded: the file
// is then of no use, and another pass may still be.
absl::Status ForEachRow(ReadContext& context, const CsvHeader& header, size_t name_column,
                        ShardWriter& shard,
                        const std::function<bool(const Fields&, const RowTimes*)>& take) {
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  const size_t start = *header.Find({"Start_Timestamp"});
  const size_t end = *header.Find({"End_Timestamp"});
  CsvRows rows(*stream, header, name_column, *shard.info().mutable_skips());
  while (rows.Next()) {
    const Fields& fields = rows.fields();
    const std::optional<RowTimes> times = ParseRowTimes(fields[start], fields[end], header);
    const bool is_timed =
        times && !times->rounded && times->start != kNullInt && times->end != kNullInt;
    if (take(fields, is_timed ? &*times : nullptr)) continue;
    if (times && times->rounded) return InvalidArgument("%s", kRoundedTimesCause);
    rows.Reject();
  }
  return rows.status();
}

std::string_view FieldOr(const Fields& fields, std::optional<size_t> column,
                         std::string_view fallback) {
  const std::string_view field = column ? Trim(fields[*column]) : "";
  return field.empty() ? fallback : field;
}

struct Marker {
  std::string path;
  std::string context;
  std::string backend;
  std::string process;
  int64_t correlation = 0;
  // For a flat marker, which has yet to find its callers.
  int64_t thread = 0;
  int64_t start = 0;
  int64_t end = 0;
};

// "name:file:line|key=value|...|backend". The values describe arguments, and are not kept.
void ParseFlatMarker(std::string_view text, Marker& marker) {
  const std::vector<std::string_view> parts = Split(text, '|');
  if (parts.size() > 1 && !Contains(parts.back(), "=")) marker.backend = parts.back();
  std::string_view name = parts.front();
  const size_t line = name.rfind(':');
  if (line != std::string_view::npos && line > 0 && ParseInt(name.substr(line + 1))) {
    if (const size_t file = name.rfind(':', line - 1); file != std::string_view::npos) {
      marker.context = absl::StrReplaceAll(ToAbsl(name.substr(file + 1)), {{"/", "%2F"}});
      name = name.substr(0, file);
    }
  }
  marker.path = absl::StrReplaceAll(ToAbsl(name), {{"/", "%2F"}});
}

// Gives each flat marker the path of the markers that enclose it on its thread.
void Nest(std::vector<Marker>& markers) {
  std::ranges::stable_sort(markers, [](const Marker& a, const Marker& b) {
    return std::tie(a.process, a.thread, a.start, b.end) <
           std::tie(b.process, b.thread, b.start, a.end);
  });
  // Each operator's path repeats those of its callers, so memory grows with the square of the
  // depth. The value is a judgement: far deeper than a model's modules nest.
  constexpr size_t kMaxCallDepth = 256;
  std::vector<const Marker*> open;
  for (Marker& marker : markers) {
    while (!open.empty() &&
           (open.back()->process != marker.process || open.back()->thread != marker.thread ||
            open.back()->end < marker.end)) {
      open.pop_back();
    }
    marker.context = StrCat(marker.correlation, "@", marker.context);
    if (!open.empty()) {
      marker.path = StrCat(open.back()->path, "/", marker.path);
      marker.context = StrCat(open.back()->context, "/#", marker.context);
    }
    if (open.size() < kMaxCallDepth) open.push_back(&marker);
  }
}

absl::Status ReadMarkers(ReadContext& context) {
  const std::optional<CsvHeader> header = FindCsvHeader(context.file().head, IsMarkersHeader);
  if (!header) return InvalidArgument("it lacks the columns Function and Correlation_Id");
  ShardWriter& shard = NewPassShard(context, kMarkersEnding);
  TableWriter& table =
      shard.AddTable(schema::kOperatorMarkers, {{schema::kOperatorPath, ColumnType::kText},
                                                {schema::kOperatorContext, ColumnType::kText},
                                                {schema::kBackend, ColumnType::kText},
                                                {schema::kProcess, ColumnType::kText},
                                                {schema::kCorrelation}});
  const auto write = [&](const Marker& marker) {
    table.AddRow({shard.Intern(marker.path), shard.Intern(marker.context),
                  shard.Intern(marker.backend), shard.Intern(marker.process), marker.correlation});
  };
  const auto function = header->Find({"Function"});
  const auto correlation = header->Find({"Correlation_Id"});
  const auto backend = header->Find({"Backend"});
  const auto process = header->Find({"GUID"});
  const auto thread = header->Find({"Thread_Id"});
  std::vector<Marker> flat;
  const auto take = [&](const Fields& fields, const RowTimes* times) {
    const auto integer = [&](auto column) {
      return header->ParseInteger(FieldOr(fields, column, ""));
    };
    const std::string_view text = Trim(fields[*function]);
    if (text.empty() || !integer(correlation)) return false;
    Marker marker{.backend = Lower(FieldOr(fields, backend, "torch")),
                  .process = std::string(FieldOr(fields, process, "")),
                  .correlation = *integer(correlation)};
    if (const size_t split = text.find(":#"); split != std::string_view::npos) {
      marker.path = text.substr(0, split);
      marker.context = text.substr(split + 2);
      write(marker);
      return true;
    }
    if (times == nullptr) return false;
    marker.thread = integer(thread).value_or(0);
    marker.start = times->start;
    marker.end = times->end;
    ParseFlatMarker(text, marker);
    flat.push_back(std::move(marker));
    return true;
  };
  RETURN_IF_ERROR(ForEachRow(context, *header, *function, shard, take));
  Nest(flat);
  std::ranges::for_each(flat, write);
  return absl::OkStatus();
}

absl::Status ReadLaunches(ReadContext& context) {
  const std::optional<CsvHeader> header = FindCsvHeader(context.file().head, IsLaunchesHeader);
  if (!header) return InvalidArgument("it lacks the columns Kernel_Name and Correlation_Id");
  ShardWriter& shard = NewPassShard(context, kLaunchesEnding);
  TableWriter& table =
      shard.AddTable(schema::kOperatorLaunches, {{schema::kKernel, ColumnType::kText},
                                                 {schema::kProcess, ColumnType::kText},
                                                 {schema::kCorrelation},
                                                 {schema::kStart},
                                                 {schema::kEnd}});
  const size_t kernel = *header->Find({"Kernel_Name"});
  const size_t correlation = *header->Find({"Correlation_Id"});
  const auto process = header->Find({"GUID"});
  absl::flat_hash_set<std::array<int64_t, 5>> seen;  // the file has a row for each counter
  return ForEachRow(
      context, *header, kernel, shard, [&](const Fields& fields, const RowTimes* times) {
        const std::optional<int64_t> id = header->ParseInteger(Trim(fields[correlation]));
        if (!id || times == nullptr || times->start < 0 || times->end < times->start) return false;
        const std::array<int64_t, 5> row = {
            shard.Intern(WithoutDescriptorSuffix(Trim(fields[kernel]))),
            shard.Intern(FieldOr(fields, process, "")), *id, times->start, times->end};
        if (seen.insert(row).second) table.AddRow(row);
        return true;
      });
}

}  // namespace

const Format kOperatorMarkersFormat = {"operator_markers", IsOperatorFile<kMarkersEnding>,
                                       ReadMarkers};

const Format kOperatorLaunchesFormat = {"operator_launches", IsOperatorFile<kLaunchesEnding>,
                                        ReadLaunches};

}  // namespace purlin
