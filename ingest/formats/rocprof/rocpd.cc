// rocpd, rocprofv3's database. Its table of processes also holds each one's whole environment and
// command line, which are never selected.
#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "ingest/formats/json_node.h"
#include "ingest/formats/process_writer.h"
#include "ingest/formats/rocprof/agent_json.h"
#include "ingest/formats/rocprof/database.h"
#include "ingest/formats/rocprof/whole_run_formats.h"
#include "proto/skip_kinds.h"

namespace purlin {
namespace {

constexpr std::string_view kProcessTable = "rocpd_info_process";

// Tables are named rocpd_NAME and a suffix, and ids hold only within one suffix and guid.
struct ProcessKey {
  std::string suffix;
  std::string guid;
  int64_t pid = kNullInt;
  int64_t node = kNullInt;
  bool shares_suffix = false;
  bool shares_guid = false;
};

std::vector<ProcessKey> ListProcesses(Database& database) {
  constexpr std::string_view kDispatchTable = "rocpd_kernel_dispatch";
  std::vector<ProcessKey> all;
  for (const auto& [table, columns] : database.tables()) {
    if (!table.starts_with(kDispatchTable)) continue;
    const std::string suffix = table.substr(kDispatchTable.size());
    std::vector<ProcessKey> keys;
    database.Scan(
        StrCat(kProcessTable, suffix), {"guid", "pid", "nid"}, [&](const DatabaseRow& row) {
          keys.push_back({suffix, std::string(row.Text(0)), row.Integer(1), row.Integer(2)});
        });
    if (keys.empty()) keys.push_back({suffix});
    for (ProcessKey& key : keys) {
      key.shares_suffix = keys.size() > 1;
      key.shares_guid = std::ranges::count(keys, key.guid, &ProcessKey::guid) > 1;
    }
    all.insert(all.end(), keys.begin(), keys.end());
  }
  return all;
}

class ProcessReader {
 public:
  ProcessReader(ReadContext& context, Database& database, const ProcessKey& key)
      : database_(database), key_(key), writer_(context, schema::kComplete) {
    if (key.shares_suffix) filters_.push_back({"guid", key.guid});
    if (key.shares_guid) filters_.push_back({"pid", StrCat(key.pid)});
  }

  ShardWriter& Read() {
    std::string host;
    Scan("info_node", {"id", "hostname"}, [&](const DatabaseRow& row) {
      if (row.Integer(0) == key_.node) host = row.Text(1);
    });
    writer_.SetIdentity(host, key_.pid);
    Scan("string", {"id", "string"},
         [&](const DatabaseRow& row) { strings_[row.Integer(0)] = row.Text(1); });
    ReadAgents();
    ReadSymbols();
    ReadEvents();
    ReadRegions();
    ReadDispatches();
    ReadCounters();
    ReadCopies();
    writer_.Finish();
    return writer_.shard();
  }

 private:
  struct Symbol {
    std::string name;
    LaunchRecord launch;
  };
  struct Event {
    int64_t id = kNullInt;
    int64_t correlation = kNullInt;
    int64_t label = kNullInt;
  };

  void Scan(std::string_view table, const std::vector<std::string_view>& columns,
            Database::Visitor visit) {
    database_.Scan(StrCat("rocpd_", table, key_.suffix), columns, visit, filters_);
  }

  Event EventOf(int64_t id) const {
    const auto found = std::ranges::lower_bound(events_, id, {}, &Event::id);
    return found != events_.end() && found->id == id ? *found : Event();
  }

  int64_t GpuOf(int64_t agent) const {
    const auto found = gpus_.find(agent);
    return found == gpus_.end() ? kNullInt : found->second;
  }

  // A record whose name was lost with a damaged page is part of that one loss.
  bool IsLost(int64_t name) const { return name == kNullInt && database_.damaged(); }

  void ReadAgents() {
    const auto read = [&](const DatabaseRow& row) {
      if (row.Text(1) != "GPU") return;
      const int64_t id = row.Integer(2) != kNullInt ? row.Integer(2) : row.Integer(0);
      gpus_[row.Integer(0)] = id;
      ParseJson(row.Text(5), [&](const JsonNode& agent) {
        *writer_.shard().info().add_gpus() = GpuOfAgentJson(agent, id, row.Text(3), row.Text(4));
      });
    };
    Scan("info_agent", {"id", "type", "logical_index", "name", "product_name", "extdata"}, read);
  }

  void ReadSymbols() {
    Scan("info_kernel_symbol",
         {"id", "display_name", "kernel_name", "arch_vgpr_count", "accum_vgpr_count", "sgpr_count"},
         [&](const DatabaseRow& row) {
           symbols_[row.Integer(0)] = {std::string(row.Text(row.Text(1).empty() ? 2 : 1)),
                                       {.kernel_id = row.Integer(0),
                                        .vgprs = row.Integer(3),
                                        .accum_vgprs = row.Integer(4),
                                        .sgprs = row.Integer(5)}};
         });
  }

  // stack_id is what the other formats call the correlation id.
  void ReadEvents() {
    Scan("event", {"id", "stack_id", "extdata"}, [&](const DatabaseRow& row) {
      Event& event = events_.emplace_back(Event{row.Integer(0), row.Integer(1)});
      if (!Contains(row.Text(2), "\"message\"")) return;
      ParseJson(row.Text(2), [&](const JsonNode& extra) {
        if (!extra.exists()) writer_.Count(skips::kMalformedRecord);
        event.label = writer_.Text(extra["message"].Text());
      });
    });
    if (!std::ranges::is_sorted(events_, {}, &Event::id))
      std::ranges::sort(events_, {}, &Event::id);
  }

  void ReadRegions() {
    Scan("region", {"name_id", "event_id", "tid", "start", "end"}, [&](const DatabaseRow& row) {
      const Event event = EventOf(row.Integer(1));
      SpanRecord span = {.name = event.label,
                         .thread = row.Integer(2),
                         .start = row.Integer(3),
                         .end = row.Integer(4),
                         .correlation = event.correlation};
      if (event.label == kNullInt) {
        span.name = writer_.Text(strings_[row.Integer(0)]);
      } else {
        span.kind = KindOfMarker({}, span.thread, span.start, span.end);
        has_ranges_ = true;
      }
      writer_.trace().AddSpan(span);
    });

    absl::flat_hash_map<int64_t, int64_t> threads;  // by track
    Scan("track", {"id", "tid"},
         [&](const DatabaseRow& row) { threads[row.Integer(0)] = row.Integer(1); });
    Scan("sample", {"event_id", "track_id", "timestamp"}, [&](const DatabaseRow& row) {
      const Event mark = EventOf(row.Integer(0));
      const auto thread = threads.find(row.Integer(1));
      if (mark.label == kNullInt || thread == threads.end()) return;
      writer_.trace().AddSpan({SpanKind::kFreeRange, mark.label, thread->second, row.Integer(2),
                               row.Integer(2), mark.correlation});
    });
  }

  void ReadDispatch(const DatabaseRow& row) {
    Symbol& symbol = symbols_[row.Integer(0)];
    if (symbol.launch.kernel == kNullInt) symbol.launch.kernel = writer_.InternKernel(symbol.name);
    if (IsLost(symbol.launch.kernel)) return;
    LaunchRecord launch = symbol.launch;
    launch.correlation = EventOf(row.Integer(1)).correlation;
    launch.gpu = GpuOf(row.Integer(2));
    for (int column = kFirstPlainColumn; const auto& plain : kPlainColumns) {
      launch.*plain.second = row.Integer(column++);
    }
    writer_.AddLaunch(launch, row.Integer(1));
    // Unless kernels are renamed, the region's name is empty or the kernel's own.
    const std::string& region = strings_[row.Integer(3)];
    if (!has_ranges_ && region != symbol.name) writer_.AddLabel(launch.correlation, region);
  }

  void ReadDispatches() {
    std::vector<std::string_view> columns = {"kernel_id", "event_id", "agent_id", "region_name_id"};
    for (const auto& plain : kPlainColumns) columns.push_back(plain.first);
    Scan("kernel_dispatch", columns, [&](const DatabaseRow& row) { ReadDispatch(row); });
  }

  void ReadCounters() {
    absl::flat_hash_map<int64_t, uint32_t> counters;
    Scan("info_pmc", {"id", "name"}, [&](const DatabaseRow& row) {
      if (!row.Text(1).empty()) counters[row.Integer(0)] = writer_.InternCounter(row.Text(1));
    });
    // Where rows are lost, the launches on either side may lack instances, and so be too low.
    std::vector<int64_t> beside_gaps;
    int64_t last_row = 0;
    int64_t last_event = kNullInt;
    Scan("pmc_event", {"id", "event_id", "pmc_id", "value"}, [&](const DatabaseRow& row) {
      const int64_t event = row.Integer(1);
      if (database_.damaged() && row.Integer(0) != last_row + 1) {
        beside_gaps.insert(beside_gaps.end(), {last_event, event});
      }
      last_row = std::min(row.Integer(0), std::numeric_limits<int64_t>::max() - 1);
      last_event = event;
      if (const auto counter = counters.find(row.Integer(2)); counter != counters.end()) {
        writer_.AddCounter(event, counter->second, row.Number(3));
      } else if (!database_.damaged()) {
        writer_.Count(skips::kMalformedRecord);
      }
    });
    if (database_.damaged()) beside_gaps.push_back(last_event);
    for (const int64_t event : beside_gaps) writer_.ForgetCounters(event);
  }

  void ReadCopies() {
    Scan("memory_copy",
         {"name_id", "start", "end", "dst_agent_id", "src_agent_id", "stream_id", "event_id",
          "size"},
         [&](const DatabaseRow& row) {
           const int64_t destination = GpuOf(row.Integer(3));
           writer_.trace().AddCopy(
               {.name = writer_.Text(strings_[row.Integer(0)]),
                .start = row.Integer(1),
                .end = row.Integer(2),
                .gpu = destination != kNullInt ? destination : GpuOf(row.Integer(4)),
                .stream = row.Integer(5),
                .correlation = EventOf(row.Integer(6)).correlation,
                .bytes = row.Integer(7)});
         });
  }

  static constexpr int kFirstPlainColumn = 4;
  static constexpr auto kPlainColumns =
      std::to_array<std::pair<std::string_view, int64_t LaunchRecord::*>>({
          {"dispatch_id", &LaunchRecord::dispatch},
          {"start", &LaunchRecord::start},
          {"end", &LaunchRecord::end},
          {"queue_id", &LaunchRecord::queue},
          {"stream_id", &LaunchRecord::stream},
          {"tid", &LaunchRecord::thread},
          {"grid_size_x", &LaunchRecord::grid_x},
          {"grid_size_y", &LaunchRecord::grid_y},
          {"grid_size_z", &LaunchRecord::grid_z},
          {"workgroup_size_x", &LaunchRecord::workgroup_x},
          {"workgroup_size_y", &LaunchRecord::workgroup_y},
          {"workgroup_size_z", &LaunchRecord::workgroup_z},
          {"group_segment_size", &LaunchRecord::lds},
          {"private_segment_size", &LaunchRecord::scratch},
      });

  Database& database_;
  const ProcessKey& key_;
  std::vector<ColumnEquals> filters_;
  ProcessWriter writer_;
  absl::flat_hash_map<int64_t, std::string> strings_;
  absl::flat_hash_map<int64_t, int64_t> gpus_;  // by agent
  absl::flat_hash_map<int64_t, Symbol> symbols_;
  std::vector<Event> events_;  // by id
  bool has_ranges_ = false;
};

absl::Status ReadRocpd(ReadContext& context) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> database, Database::Open(context));
  ShardWriter* last = nullptr;
  for (const ProcessKey& key : ListProcesses(*database)) {
    last = &ProcessReader(context, *database, key).Read();
  }
  if (last == nullptr) {
    return InvalidArgument("the database %s no table rocpd_kernel_dispatch",
                           database->damaged() ? "is damaged, and has" : "has");
  }
  database->CountDamage(*last);
  return absl::OkStatus();
}

bool IsRocpd(const InputFile& file) {
  if (!IsDatabase(file)) return false;
  // In write-ahead mode, even the names of the tables may still be in the log.
  constexpr size_t kWriteVersion = 18;
  const bool logs_ahead = file.head[kWriteVersion] == 2;
  return Contains(file.head, "rocpd_") || (logs_ahead && file.name().ends_with("_results.db"));
}

}  // namespace

const Format kRocpdFormat = {"rocpd", IsRocpd, ReadRocpd};

}  // namespace purlin
