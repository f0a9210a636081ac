#include "ingest/formats/workload/native_counters.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/file_system.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "ingest/formats/csv/counter_fields.h"
#include "ingest/formats/csv/counter_table.h"
#include "ingest/formats/csv/csv_rows.h"
#include "ingest/formats/csv/launch_columns.h"
#include "ingest/paths.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

constexpr std::string_view kBesideDatabase = "_native_counter_collection.csv";

struct NativeName {
  std::string_view pass;
  int64_t process_id = 0;
};

// Of counters_PASS_PID.csv.
std::optional<NativeName> ParseNativeName(std::string_view name) {
  constexpr std::string_view kStart = "counters_";
  constexpr std::string_view kEnd = ".csv";
  if (!name.starts_with(kStart) || !name.ends_with(kEnd)) return std::nullopt;
  name = name.substr(kStart.size(), name.size() - kStart.size() - kEnd.size());
  const size_t mark = name.rfind('_');
  const std::optional<int64_t> process_id = NumberNamed(name.substr(mark + 1));
  if (mark == std::string_view::npos || !process_id) return std::nullopt;
  return NativeName{name.substr(0, mark), *process_id};
}

// With or without .gz. The name itself if there is neither, so that the error has it.
std::string PackedOrPlain(const std::filesystem::path& plain) {
  std::error_code ignored;
  const std::string packed = plain.string() + ".gz";
  const bool only_packed =
      !std::filesystem::exists(plain, ignored) && std::filesystem::exists(packed, ignored);
  return only_packed ? packed : plain.string();
}

absl::StatusOr<std::unique_ptr<ByteStream>> OpenNativeText(const std::string& location) {
  ASSIGN_OR_RETURN(auto stream, OpenFileStream(location));
  return DecodeText(Decompress(std::move(stream)));
}

// A row's fields, in the order in which their columns were asked for.
class NativeRow {
 public:
  NativeRow(const CsvHeader& header, const CsvFields& fields,
            const std::vector<std::optional<size_t>>& columns)
      : header_(header), fields_(fields), columns_(columns) {}

  std::string_view Text(size_t i) const { return columns_[i] ? Trim(fields_[*columns_[i]]) : ""; }
  int64_t Integer(size_t i) const { return header_.ParseInteger(Text(i)).value_or(kNullInt); }
  double Number(size_t i) const { return header_.ParseNumber(Text(i)).value_or(kNullDouble); }
  std::optional<RowTimes> Times(size_t start, size_t end) const {
    return ParseRowTimes(Text(start), Text(end), header_);
  }

 private:
  const CsvHeader& header_;
  const CsvFields& fields_;
  const std::vector<std::optional<size_t>>& columns_;
};

// `take` returns false for a malformed row. The first two columns must exist.
absl::Status ScanNativeRows(const std::string& location, const std::vector<std::string_view>& names,
                            Skips& skips,
                            const std::function<absl::StatusOr<bool>(const NativeRow&)>& take) {
  const std::string name = std::filesystem::path(location).filename();
  std::error_code ignored;
  if (!std::filesystem::exists(location, ignored)) return NotFound("%s is missing", name);
  ASSIGN_OR_RETURN(auto stream, OpenNativeText(location));
  const absl::StatusOr<std::string> head = ReadUpTo(*stream, InputFile::kHeadBytes);
  const auto accepts = [&](const CsvHeader& h) { return h.Has(names[0]) && h.Has(names[1]); };
  const std::optional<CsvHeader> header = FindCsvHeader(head.value_or(""), accepts);
  if (!header) {
    return InvalidArgument("%s cannot be read, or lacks the columns %s and %s", name,
                           ToAbsl(names[0]), ToAbsl(names[1]));
  }
  std::vector<std::optional<size_t>> columns(names.size());
  std::ranges::transform(names, columns.begin(), [&](auto each) { return header->Find({each}); });
  ASSIGN_OR_RETURN(stream, OpenNativeText(location));
  Skips own;
  CsvRows rows(*stream, *header, *columns[1], own);
  while (rows.Next()) {
    ASSIGN_OR_RETURN(const bool is_taken, take(NativeRow(*header, rows.fields(), columns)));
    if (!is_taken) rows.Reject();
  }
  // A warning names the file of the shard, which stands for several.
  for (pb::Skip& skip : own) {
    if (skip.detail().empty()) skip.set_detail(StrCat("in ", ToValidUtf8(name)));
    AddSkip(skips, skip);
  }
  // The rows of a launch need not be adjacent, so any total may lack some of its instances.
  if (!stream->damage().empty()) return InvalidArgument("%s: %s", name, stream->damage());
  return WithContext(rows.status(), name);
}

// Adds the ids of the launches that have counters to `counted`.
absl::Status ScanNativeCounters(const std::string& location, std::string_view pass,
                                const LaunchKeys& keys, ProcessWriter& writer,
                                absl::flat_hash_set<int64_t>& counted) {
  size_t values = 0;
  StringMap<uint32_t> counters;
  const std::string merged_name = StrCat("results_", pass, ".csv");
  const auto add = [&](const NativeRow& row) -> absl::StatusOr<bool> {
    const auto key = keys.find(row.Integer(0));
    if (key == keys.end() || row.Text(1).empty()) return false;
    auto counter = counters.find(row.Text(1));
    if (counter == counters.end()) {
      const std::string name = CounterName(row.Text(1), merged_name);
      if (name.empty()) return true;
      counter = counters.emplace(row.Text(1), writer.InternCounter(name)).first;
    }
    counted.insert(key->first);
    RETURN_IF_ERROR(CheckCounterCells(counted.size(), counters.size(), ++values));
    writer.AddCounter(key->second, counter->second, row.Number(2));
    return true;
  };
  return ScanNativeRows(location, {"dispatch_id", "counter_name", "counter_value"},
                        *writer.shard().info().mutable_skips(), add);
}

class NativePassReader {
 public:
  NativePassReader(ReadContext& context, std::string_view pass)
      : folder_(std::filesystem::path(context.file().location).parent_path()),
        pass_(pass),
        writer_(context, schema::kPrimary) {}

  // As rocprof-compute does, it numbers the launches through the processes in the order of their
  // ids, by which the passes are then joined.
  absl::Status Read() {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, FileSystem::Real().List(folder_));
    std::set<int64_t> processes;
    for (const std::string& name : names) {
      const std::optional<NativeName> parsed = ParseNativeName(NameOf(name));
      if (parsed && parsed->pass == pass_) processes.insert(parsed->process_id);
    }
    for (const int64_t process : processes) RETURN_IF_ERROR(ReadProcess(process));
    if (writer_.launches() == 0) return InvalidArgument("none of its counters has a launch");
    if (rounded_) writer_.Count(skips::kRoundedTimestamps);
    writer_.shard().info().set_long_workload(true);
    writer_.Finish();
    return absl::OkStatus();
  }

 private:
  std::string FileOf(std::string_view kind, int64_t process) const {
    return PackedOrPlain(folder_ / StrCat(kind, "_", pass_, "_", process, ".csv"));
  }

  absl::Status ReadProcess(int64_t process) {
    Skips& skips = *writer_.shard().info().mutable_skips();
    absl::flat_hash_map<int64_t, LaunchRecord> kernels;
    RETURN_IF_ERROR(ScanNativeRows(FileOf("kernel_symbols", process),
                                   {"kernel_id", "kernel_name", "arch_vgpr", "accum_vgpr", "sgpr"},
                                   skips, [&](const NativeRow& row) {
                                     kernels[row.Integer(0)] = {
                                         .kernel = writer_.InternKernel(row.Text(1)),
                                         .vgprs = row.Integer(2),
                                         .accum_vgprs = row.Integer(3),
                                         .sgprs = row.Integer(4)};
                                     return row.Integer(0) != kNullInt;
                                   }));
    std::map<int64_t, LaunchRecord> launches;
    LaunchKeys keys;
    std::vector<std::string_view> columns = {"dispatch_id", "kernel_id", "start_timestamp",
                                             "end_timestamp"};
    const size_t first_integer = columns.size();
    for (const auto& [column, member] : kLaunchColumns) columns.push_back(column);
    RETURN_IF_ERROR(
        ScanNativeRows(FileOf("dispatch", process), columns, skips, [&](const NativeRow& row) {
          const auto kernel = kernels.find(row.Integer(1));
          const std::optional<RowTimes> times = row.Times(2, 3);
          if (row.Integer(0) == kNullInt || kernel == kernels.end() || !times) return false;
          LaunchRecord launch = kernel->second;
          for (size_t i = 0; i < kLaunchColumns.size(); ++i) {
            int64_t& value = launch.*kLaunchColumns[i].second;
            value = row.Integer(first_integer + i);
            if (value == kNullInt && !IsUnstatedField(row.Text(first_integer + i))) return false;
          }
          launch.start = times->start;
          launch.end = times->end;
          rounded_ |= times->rounded;
          launches[row.Integer(0)] = launch;
          keys[row.Integer(0)] = next_key_++;
          return true;
        }));
    absl::flat_hash_set<int64_t> counted;
    RETURN_IF_ERROR(ScanNativeCounters(FileOf("counters", process), pass_, keys, writer_, counted));
    // The others were filtered out of the profile.
    for (auto& [id, launch] : launches) {
      launch.dispatch = writer_.launches() + 1;
      if (counted.contains(id)) writer_.AddLaunch(launch, keys[id]);
    }
    return absl::OkStatus();
  }

  static constexpr auto kLaunchColumns =
      std::to_array<std::pair<std::string_view, int64_t LaunchRecord::*>>({
          {"gpu_id", &LaunchRecord::gpu},
          {"grid_size", &LaunchRecord::grid},
          {"workgroup_size", &LaunchRecord::workgroup},
          {"lds_per_workgroup", &LaunchRecord::lds},
          {"scratch_per_workitem", &LaunchRecord::scratch},
          {"correlation_id", &LaunchRecord::correlation},
      });

  std::filesystem::path folder_;
  std::string_view pass_;
  ProcessWriter writer_;
  int64_t next_key_ = 0;
  bool rounded_ = false;
};

bool IsNativeCountersHeader(const CsvHeader& header) {
  return header.Has("dispatch_id") && header.Has("counter_name") && header.Has("counter_value") &&
         !header.Has("kernel_name");
}

bool IsNativeCounters(const InputFile& file) {
  return ParseNativeName(file.name()) && FindCsvHeader(file.head, IsNativeCountersHeader);
}

absl::Status ReadNativePass(ReadContext& context) {
  return NativePassReader(context, ParseNativeName(context.file().name())->pass).Read();
}

// The file of a pass's first process stands for all of them.
bool IsLaterProcess(const InputFile& file, std::span<const std::string> names_beside) {
  const NativeName own = *ParseNativeName(file.name());
  return std::ranges::any_of(names_beside, [&](const std::string& name) {
    const std::optional<NativeName> other = ParseNativeName(name);
    return other && other->pass == own.pass && other->process_id < own.process_id;
  });
}

bool IsNativeCompanion(const InputFile& file) {
  const std::string_view name = file.name();
  if (name.ends_with(kBesideDatabase)) return true;
  return file.in_workload && name.ends_with(".csv") &&
         (name.starts_with("dispatch_pmc_perf") || name.starts_with("kernel_symbols_") ||
          name.starts_with("agents_"));
}

}  // namespace

const Format kNativeCountersFormat = {"native_counters_csv", IsNativeCounters, ReadNativePass,
                                      IsLaterProcess};

const Format kNativeCompanionFormat = {"native_companion_csv", IsNativeCompanion, nullptr};

std::string NativeCountersBeside(const InputFile& database, int64_t process_id) {
  const std::filesystem::path folder = std::filesystem::path(database.location).parent_path();
  for (const std::filesystem::path& place : {folder, folder.parent_path()}) {
    std::string location = PackedOrPlain(place / StrCat(process_id, kBesideDatabase));
    std::error_code ignored;
    if (std::filesystem::exists(location, ignored)) return location;
  }
  return "";
}

absl::Status AddNativeCounters(const std::string& location, const LaunchKeys& keys,
                               ProcessWriter& writer) {
  absl::flat_hash_set<int64_t> counted;
  return ScanNativeCounters(location, "", keys, writer, counted);
}

}  // namespace purlin
