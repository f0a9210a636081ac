// Files with a row for each launch. Batches of lines are parsed and encoded on all cores, since one
// file may hold a whole job: thousands of counters for each of many launches.
#include <algorithm>

#include "base/parallel.h"
#include "ingest/formats/csv/counter_fields.h"
#include "ingest/formats/csv/csv_formats.h"
#include "ingest/formats/csv/file_processes.h"
#include "ingest/formats/csv/row_batch.h"
#include "ingest/formats/csv/workload_files.h"
#include "shard/shard_schema.h"

namespace purlin {
namespace {

bool IsLaunchRowsHeader(const CsvHeader& header) {
  if (!LaunchColumns::HasKernelName(header)) return false;
  const LaunchColumns columns(header);
  if (columns.has_times() && (columns.has_shape() || columns.from_rocprofv3())) return true;
  return std::ranges::any_of(header.names, NamesHardwareBlock) ||
         (columns.has_shape() && header.Find({"Index", "Dispatch_Id"}) &&
          header.Find({"Agent_Id", "Queue_Id", "queue-id"}));
}

pb::ShardInfo InfoFor(const RowLayout& layout) {
  const std::string_view name = layout.file.name();
  const bool is_trace = layout.counters.empty() && layout.launch.has_times() && !IsTimingPass(name);
  const bool is_merged = layout.launch.from_rocprofv3() && !layout.launch.has_times();
  pb::ShardInfo info;
  info.set_role(is_trace ? pb::ShardInfo::LAUNCHES : pb::ShardInfo::RERUN);
  info.set_precedence(is_merged ? schema::kSecondary : WorkloadPrecedence(name));
  return info;
}

class LaunchRowsReader {
 public:
  LaunchRowsReader(ReadContext& context, ByteStream& stream, const RowLayout& layout)
      : layout_(layout),
        stream_(stream),
        lines_(stream),
        processes_(context, InfoFor(layout), /*may_be_joined=*/layout.launch.from_rocprofv3()),
        one_process_(!layout.launch.from_rocprofv3() && !layout.header.Has("Application")) {}

  absl::Status Read() {
    // A batch of the widest files takes 60 MB, so this keeps the reader under 500 MB.
    constexpr size_t kMaxBatchesAtOnce = 8;
    const size_t window = std::min(ThreadCount() + 1, kMaxBatchesAtOnce);
    std::deque<RowBatch> batches;
    for (size_t i = 0; i < window; ++i) batches.emplace_back(layout_);
    std::vector<EncodedGroup> groups(window);
    RETURN_IF_ERROR(RunPipeline({
        .window = window,
        .take = [&](size_t item) { return Fill(batches[item % window]); },
        .work =
            [&](size_t item) {
              RowBatch& batch = batches[item % window];
              batch.Parse();
              if (one_process_) groups[item % window] = batch.cells().Encode(batch.rows().size());
              return absl::OkStatus();
            },
        .finish =
            [&](size_t item) {
              Write(batches[item % window], groups[item % window]);
              return absl::OkStatus();
            },
    }));
    processes_.Finish(skips_);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<bool> Fill(RowBatch& batch) {
    batch.Clear(std::max(lines_.number(), layout_.header.line) + 1);
    for (std::string_view line; !batch.full() && lines_.Next(line);) {
      if (lines_.number() <= layout_.header.line) continue;
      batch.AddLine(line);
      if (lines_.unterminated()) batch.MarkUnterminated(/*cut=*/!stream_.damage().empty());
    }
    RETURN_IF_ERROR(lines_.status());
    return !batch.empty();
  }

  TableWriter& CountersOf(size_t process) {
    if (process == tables_.size()) {
      std::vector<ColumnSpec> columns;
      columns.reserve(layout_.counters.size());
      for (const std::string& name : layout_.counters)
        columns.push_back({name, ColumnType::kNumber});
      tables_.push_back(&processes_.shard(process).AddTable(schema::kCounters, columns));
    }
    return *tables_[process];
  }

  void Write(const RowBatch& batch, const EncodedGroup& group) {
    if (ended_) return;
    ended_ = batch.ends_table();
    std::vector<int64_t> values(layout_.counters.size());
    std::vector<std::vector<double>> columns(one_process_ ? 0 : values.size());
    for (size_t counter = 0; counter < columns.size(); ++counter) {
      columns[counter].resize(batch.rows().size());
      batch.cells().Read(counter, columns[counter]);
    }
    for (size_t i = 0; i < batch.rows().size(); ++i) {
      const RowBatch::Row& row = batch.rows()[i];
      const size_t process = processes_.Add(row.launch, headers_ + row.headers_before).process;
      if (one_process_ || values.empty()) continue;
      for (size_t counter = 0; counter < values.size(); ++counter) {
        values[counter] = TableWriter::NumberBits(columns[counter][i]);
      }
      CountersOf(process).AddRow(values);
    }
    if (one_process_ && !values.empty() && !batch.rows().empty()) CountersOf(0).AddGroup(group);
    headers_ += batch.headers();
    for (const pb::Skip& skip : batch.skips()) AddSkip(skips_, skip);
  }

  const RowLayout& layout_;
  ByteStream& stream_;
  LineReader lines_;
  FileProcesses processes_;
  const bool one_process_;
  std::vector<TableWriter*> tables_;  // one a process
  int64_t headers_ = 0;
  bool ended_ = false;
  Skips skips_;
};

absl::Status ReadLaunchRows(ReadContext& context) {
  const CsvHeader header = *FindCsvHeader(context.file().head, IsLaunchRowsHeader);
  const RowLayout layout(context.file(), header);
  RETURN_IF_ERROR(CheckCounterCount(layout.counters.size()));
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  return LaunchRowsReader(context, *stream, layout).Read();
}

}  // namespace

const Format kLaunchRowsFormat = {"launch_rows_csv", HasCsvHeader<IsLaunchRowsHeader>,
                                  ReadLaunchRows, IsSupersededInWorkload};

}  // namespace purlin
