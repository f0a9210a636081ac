// The CSV files of what happened around the launches: calls, ranges and copies.
#include <map>

#include "base/strings.h"
#include "ingest/formats/csv/csv_formats.h"
#include "ingest/formats/csv/launch_columns.h"
#include "ingest/formats/process_writer.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// Each process gets a shard with buffers of its own, so a column of garbage could take all memory.
// The value is a judgement: a profiler writes one process to a file, and only merging adds more.
constexpr size_t kMaxActivityProcesses = 4096;

bool HasTimes(const CsvHeader& header) {
  return header.Has("Start_Timestamp") && header.Find({"End_Timestamp", "Stop_Timestamp"});
}
bool IsCallHeader(const CsvHeader& header) {
  return header.Has("Domain") && header.Has("Function") && HasTimes(header);
}
bool IsCopyHeader(const CsvHeader& header) { return header.Has("Direction") && HasTimes(header); }
bool IsOperationHeader(const CsvHeader& header) {
  return header.Has("Domain") && header.Has("Operation") && header.Has("Kernel_Name") &&
         HasTimes(header);
}

// Rows that have times. The others are counted and passed over.
class TimedRows {
 public:
  TimedRows(ByteStream& stream, const CsvHeader& header, std::string_view name, Skips& skips)
      : header_(header),
        name_(*header.Find({name})),
        start_(*header.Find({"Start_Timestamp"})),
        end_(*header.Find({"End_Timestamp", "Stop_Timestamp"})),
        rows_(stream, header, name_, skips),
        skips_(skips) {}

  bool Next() {
    while (rows_.Next()) {
      const std::optional<RowTimes> times = ParseRowTimes(Text(start_), Text(end_), header_);
      if (times && times->rounded) {
        // Not kRoundedTimestamps, which says that the launches lost their times.
        CountSkip(skips_, skips::kMalformedLine,
                  {.line = rows_.line(), .detail = kRoundedTimesCause});
      } else if (!times || times->start <= 0 || times->end < times->start) {
        rows_.Reject();
      } else {
        times_ = *times;
        return true;
      }
    }
    return false;
  }

  std::string_view name() const { return Text(name_); }
  const RowTimes& times() const { return times_; }
  std::string_view Text(std::optional<size_t> column) const {
    return column ? Trim(rows_.fields()[*column]) : std::string_view();
  }
  int64_t Integer(std::optional<size_t> column) const {
    if (const std::optional<int64_t> plain = ParseInt(Text(column))) return *plain;
    return column ? header_.ParseInteger(Text(column)).value_or(kNullInt) : kNullInt;
  }
  // "2", "Agent 2" or "GPU 0". Null for "CPU 0".
  int64_t Agent(std::optional<size_t> column) const {
    const std::string_view text = Text(column);
    if (ContainsIgnoringCase(text, "CPU")) return kNullInt;
    return header_.ParseInteger(text.substr(text.find_last_of(" -") + 1)).value_or(kNullInt);
  }
  void Reject() { rows_.Reject(); }
  const absl::Status& status() const { return rows_.status(); }

 private:
  const CsvHeader& header_;
  size_t name_;
  size_t start_;
  size_t end_;
  CsvRows rows_;
  Skips& skips_;
  RowTimes times_{};
};

absl::Status ReadCalls(ReadContext& context) {
  const CsvHeader header = *FindCsvHeader(context.file().head, IsCallHeader);
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  const auto domain = header.Find({"Domain"});
  const auto process = header.Find({"Process_Id"});
  const auto thread = header.Find({"Thread_Id"});
  const auto correlation = header.Find({"Correlation_Id"});
  // Correlation ids mean something only within a process, so a joined file makes several shards.
  std::deque<ProcessWriter> writers;
  std::map<int64_t, size_t> writer_of_process;
  ProcessWriter& first = writers.emplace_back(context, schema::kPrimary);
  TimedRows rows(*stream, header, "Function", *first.shard().info().mutable_skips());
  while (rows.Next()) {
    const size_t index =
        writer_of_process.try_emplace(rows.Integer(process), writer_of_process.size())
            .first->second;
    if (index == kMaxActivityProcesses) return InvalidArgument("it names over %d processes", index);
    if (index == writers.size()) writers.emplace_back(context, schema::kPrimary);
    ProcessWriter& writer = writers[index];
    SpanRecord span = {.thread = rows.Integer(thread),
                       .start = rows.times().start,
                       .end = rows.times().end,
                       .correlation = rows.Integer(correlation)};
    const std::string_view kind = rows.Text(domain);
    if (ContainsIgnoringCase(kind, "MARKER") || ContainsIgnoringCase(kind, "ROCTX")) {
      writer.AddMarker(rows.name(), span);
    } else {
      span.name = writer.Text(rows.name());
      writer.trace().AddSpan(span);
    }
  }
  return rows.status();
}

absl::Status ReadCopies(ReadContext& context) {
  const CsvHeader header = *FindCsvHeader(context.file().head, IsCopyHeader);
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  const auto source = header.Find({"Source_Agent_Id"});
  const auto destination = header.Find({"Destination_Agent_Id"});
  const auto stream_id = header.Find({"Stream_Id"});
  const auto correlation = header.Find({"Correlation_Id"});
  const auto bytes = header.Find({"Bytes", "Size"});
  ProcessWriter writer(context, schema::kPrimary);
  TimedRows rows(*stream, header, "Direction", *writer.shard().info().mutable_skips());
  while (rows.Next()) {
    if (rows.name().empty()) {  // such as a spreadsheet's row of totals
      rows.Reject();
      continue;
    }
    writer.trace().AddCopy(
        {.name = writer.Text(rows.name()),
         .start = rows.times().start,
         .end = rows.times().end,
         .gpu = rows.Agent(ContainsIgnoringCase(rows.name(), "TO_HOST") ? source : destination),
         .stream = rows.Integer(stream_id),
         .correlation = rows.Integer(correlation),
         .bytes = rows.Integer(bytes)});
  }
  return rows.status();
}

absl::Status ReadOperations(ReadContext& context) {
  const CsvHeader header = *FindCsvHeader(context.file().head, IsOperationHeader);
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  const auto operation = header.Find({"Operation"});
  const auto correlation_id = header.Find({"Correlation_Id"});
  ProcessWriter writer(context, schema::kSecondary);
  TimedRows rows(*stream, header, "Kernel_Name", *writer.shard().info().mutable_skips());
  while (rows.Next()) {
    const std::string_view kind = rows.Text(operation);
    const auto [start, end, rounded] = rows.times();
    const int64_t correlation = rows.Integer(correlation_id);
    if (kind.starts_with("Copy") || kind.starts_with("Fill")) {
      writer.trace().AddCopy({.kind = kind.starts_with("Fill") ? CopyKind::kFill : CopyKind::kCopy,
                              .name = writer.Text(kind),
                              .start = start,
                              .end = end,
                              .correlation = correlation});
    } else if (kind == "KernelExecution" || !rows.name().empty()) {  // not a barrier
      writer.AddLaunch({.kernel = writer.InternKernel(rows.name()),
                        .start = start,
                        .end = end,
                        .correlation = correlation});
    }
  }
  writer.Finish();
  return rows.status();
}

}  // namespace

const Format kHostCallsFormat = {"host_calls_csv", HasCsvHeader<IsCallHeader>, ReadCalls};
const Format kGpuOperationsFormat = {"gpu_operations_csv", HasCsvHeader<IsOperationHeader>,
                                     ReadOperations};
const Format kMemoryCopiesFormat = {"memory_copies_csv", HasCsvHeader<IsCopyHeader>, ReadCopies};

}  // namespace purlin
