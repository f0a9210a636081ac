// Counter files with a row for each launch and counter. Blocks of lines are parsed on all cores,
// and then sorted into launches in order.
#include <absl/container/flat_hash_map.h>

#include <cmath>

#include "base/parallel.h"
#include "base/strings.h"
#include "ingest/formats/csv/counter_fields.h"
#include "ingest/formats/csv/counter_table.h"
#include "ingest/formats/csv/csv_formats.h"
#include "ingest/formats/csv/file_processes.h"
#include "ingest/formats/csv/long_batch.h"
#include "ingest/formats/csv/workload_files.h"

namespace purlin {
namespace {

bool IsLongHeader(const CsvHeader& header) {
  return header.Has("Counter_Name") && header.Has("Counter_Value") &&
         LaunchColumns::HasKernelName(header) && header.Find({"Dispatch_Id", "Correlation_Id"});
}

pb::ShardInfo InfoFor(bool from_rocprofv3) {
  pb::ShardInfo info;
  info.set_role(pb::ShardInfo::RERUN);
  info.set_long_workload(!from_rocprofv3);
  return info;
}

class LongReader {
 public:
  LongReader(ReadContext& context, ByteStream& stream, const CsvHeader& header)
      : file_(context.file()),
        header_(header),
        from_rocprofv3_(LaunchColumns(header).from_rocprofv3()),
        stream_(stream),
        processes_(context, InfoFor(from_rocprofv3_), /*may_be_joined=*/from_rocprofv3_) {}

  absl::Status Read() {
    // Blocks are read and filed by one thread at a time, so more threads than this would only wait.
    constexpr size_t kMaxBlocksAtOnce = 6;
    // A block stays in a core's L2 cache while it is parsed.
    constexpr size_t kBlockBytes = 128 << 10;
    CsvBlocks<LongBatch> blocks(stream_, header_, std::min(ThreadCount() + 1, kMaxBlocksAtOnce),
                                file_, header_);
    RETURN_IF_ERROR(
        blocks.Read(SIZE_MAX, kBlockBytes, std::bind_front(&LongReader::Store, this)).status());

    for (size_t process = 0; process < tables_.size(); ++process) {
      tables_[process].Write(counters_, processes_.rows(process), processes_.shard(process));
    }
    processes_.Finish(blocks.skips());
    return absl::OkStatus();
  }

 private:
  using LaunchKey = std::array<int64_t, 7>;

  absl::Status Store(LongBatch& batch, int64_t headers_before) {
    std::vector<uint32_t>& counters = batch.counters_in_file();
    while (counters.size() < batch.counters().size()) {
      const std::string& name = batch.counters()[counters.size()];
      counters.push_back(counters_.Intern(CounterName(name, file_.name())));
    }
    processes_.Number(batch.texts());
    values_ += batch.values().size();
    size_t next = 0;
    for (const LongBatch::Rows& rows : batch.rows()) {
      const FileProcesses::Place place =
          Find(rows.launch, batch.texts(), headers_before + rows.headers_before);
      RETURN_IF_ERROR(CheckCounterCells(launch_count_, counters_.size(), values_));
      if (place.process == tables_.size()) tables_.emplace_back();
      CounterTable& table = tables_[place.process];
      for (; next < rows.values_end; ++next) {
        // A counter that comes again is a second measurement, and is never added.
        const auto [counter, value] = batch.values()[next];
        double& cell = table.At(place.row, counters[counter]);
        if (std::isnan(cell) || (!from_rocprofv3_ && !std::isnan(value))) cell = value;
      }
    }
    return absl::OkStatus();
  }

  // Rows of one launch need not be adjacent. In a workload, each pass has its own timestamps.
  FileProcesses::Place Find(const LaunchRow& launch, const BatchTexts& texts, int64_t section) {
    const LaunchRecord& r = launch.record;
    const int64_t kernel = texts.in_file[launch.kernel];
    const int64_t owner =
        int64_t{texts.in_file[launch.application]} << 32 | texts.in_file[launch.guid];
    const int64_t stand_in_id = r.dispatch == kNullInt ? r.correlation : 0;
    const LaunchKey key =
        from_rocprofv3_
            ? LaunchKey{owner, kernel, r.dispatch, launch.process_id, r.correlation, r.gpu, r.start}
            : LaunchKey{owner, kernel, r.dispatch, stand_in_id, r.grid, r.workgroup, r.lds};
    if (r.dispatch <= highest_id_) {
      if (!latest_.empty() && latest_.back().first == key) return latest_.back().second;
      for (; !latest_.empty(); latest_.pop_front()) launches_.insert(latest_.front());
      if (const auto known = launches_.find(key); known != launches_.end()) return known->second;
    }
    highest_id_ = std::max(highest_id_, r.dispatch);
    ++launch_count_;
    return latest_.emplace_back(key, processes_.Add(launch, texts, section)).second;
  }

  const InputFile& file_;
  const CsvHeader& header_;
  const bool from_rocprofv3_;
  ByteStream& stream_;
  FileProcesses processes_;
  std::vector<CounterTable> tables_;  // one a process

  // Launches wait in `latest_` for as long as their ids rise, and so need not be looked up.
  absl::flat_hash_map<LaunchKey, FileProcesses::Place> launches_;
  std::deque<std::pair<LaunchKey, FileProcesses::Place>> latest_;
  int64_t highest_id_ = kNullInt;
  size_t launch_count_ = 0;
  StringPool counters_;
  size_t values_ = 0;  // of the batches that have been stored
};

absl::Status ReadLong(ReadContext& context) {
  const CsvHeader header = *FindCsvHeader(context.file().head, IsLongHeader);
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  return LongReader(context, *stream, header).Read();
}

}  // namespace

const Format kLongCountersFormat = {"long_counters_csv", HasCsvHeader<IsLongHeader>, ReadLong,
                                    IsSupersededInWorkload};

}  // namespace purlin
