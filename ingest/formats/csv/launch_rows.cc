// Files with a row for each launch. Blocks of lines are parsed, and row groups encoded, on all
// cores, since one file may hold a whole job: thousands of counters for each of many launches.
#include <algorithm>

#include "base/parallel.h"
#include "ingest/formats/csv/counter_fields.h"
#include "ingest/formats/csv/counter_groups.h"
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
        groups_(layout.counters.size()),
        processes_(context, InfoFor(layout), /*may_be_joined=*/layout.launch.from_rocprofv3()),
        one_process_(!layout.launch.from_rocprofv3() && !layout.header.Has("Application")) {}

  absl::Status Read() {
    // Blocks are read and filed by one thread at a time, so more threads than this would only wait.
    constexpr size_t kMaxBlocksAtOnce = 12;
    // Enough for starting the threads to cost little, and few for the cells that wait.
    constexpr size_t kBlocksInRound = 32;
    // Some dozens of the widest rows, which is worth handing to another thread.
    constexpr size_t kBlockBytes = 512 << 10;
    CsvBlocks<RowBatch> blocks(stream_, layout_.header,
                               std::min(2 * ThreadCount(), kMaxBlocksAtOnce), layout_);
    // The threads take turns between parsing and encoding.
    for (bool more = true; more;) {
      ASSIGN_OR_RETURN(more, blocks.Read(kBlocksInRound, kBlockBytes,
                                         std::bind_front(&LaunchRowsReader::Store, this)));
      if (!groups_.empty()) RETURN_IF_ERROR(groups_.Write(CountersOf(0), /*only_full=*/more));
    }
    processes_.Finish(blocks.skips());
    return absl::OkStatus();
  }

 private:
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

  absl::Status Store(RowBatch& batch, int64_t earlier_headers) {
    processes_.Number(batch.texts());
    CounterCells cells = batch.TakeCells();
    std::vector<int64_t> values(one_process_ ? 0 : layout_.counters.size());
    for (size_t i = 0; i < batch.rows().size(); ++i) {
      const auto& [launch, headers_before] = batch.rows()[i];
      const size_t process =
          processes_.Add(launch, batch.texts(), earlier_headers + headers_before).process;
      if (values.empty()) continue;
      std::transform(cells.Row(i), cells.Row(i) + values.size(), values.begin(),
                     [&](int32_t cell) { return TableWriter::NumberBits(cells.Value(cell)); });
      CountersOf(process).AddRow(values);
    }
    if (one_process_ && !layout_.counters.empty()) groups_.Add(std::move(cells));
    return absl::OkStatus();
  }

  const RowLayout& layout_;
  ByteStream& stream_;
  CounterGroups groups_;  // of the one process
  FileProcesses processes_;
  const bool one_process_;
  std::vector<TableWriter*> tables_;  // one a process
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
