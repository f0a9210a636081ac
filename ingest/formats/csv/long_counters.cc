// Counter files with a row for each launch and counter. A launch's rows differ only in the
// counter's name and value, so most lines are compared with the one before instead of parsed.
#include <absl/container/flat_hash_map.h>

#include <cmath>

#include "base/strings.h"
#include "ingest/formats/csv/counter_fields.h"
#include "ingest/formats/csv/counter_table.h"
#include "ingest/formats/csv/csv_formats.h"
#include "ingest/formats/csv/file_processes.h"
#include "ingest/formats/csv/workload_files.h"

namespace purlin {
namespace {

bool IsLongHeader(const CsvHeader& header) {
  return header.Has("Counter_Name") && header.Has("Counter_Value") &&
         LaunchColumns::HasKernelName(header) && header.Find({"Dispatch_Id", "Correlation_Id"});
}

// Knows the two ways in which rocprofv3 writes whole numbers.
bool ParseQuickly(std::string_view text, double& value) {
  constexpr size_t kExactDigits = 15;
  uint64_t whole = 0;
  size_t digits = 0;
  for (; digits < text.size() && static_cast<unsigned>(text[digits] - '0') < 10; ++digits) {
    whole = whole * 10 + (text[digits] - '0');
  }
  const std::string_view rest = text.substr(digits);
  if (digits > 0 && digits <= kExactDigits &&
      (rest == ".000000" || rest == ".00000000e+00" || rest == ".0" || rest.empty())) {
    value = static_cast<double>(whole);
    return true;
  }
  value = ParseDouble(text).value_or(kNullDouble);
  return !std::isnan(value);
}

pb::ShardInfo InfoFor(const LaunchColumns& columns) {
  pb::ShardInfo info;
  info.set_role(pb::ShardInfo::RERUN);
  info.set_long_workload(!columns.from_rocprofv3());
  return info;
}

class LongReader {
 public:
  LongReader(ReadContext& context, ByteStream& stream, const CsvHeader& header)
      : file_(context.file()),
        header_(header),
        columns_(header),
        name_column_(*header.Find({"Counter_Name"})),
        value_column_(*header.Find({"Counter_Value"})),
        rows_(stream, header, columns_.kernel(), skips_),
        processes_(context, InfoFor(columns_), /*may_be_joined=*/columns_.from_rocprofv3()) {}

  absl::Status Read() {
    for (std::string_view line; rows_.NextLine(line);) {
      if (!ReadRepeat(line) && rows_.Split(line) && !ReadRow(line)) rows_.Reject();
    }
    RETURN_IF_ERROR(rows_.status());
    for (size_t process = 0; process < tables_.size(); ++process) {
      tables_[process].Write(counters_, processes_.rows(process), processes_.shard(process));
    }
    processes_.Finish(skips_);
    return absl::OkStatus();
  }

 private:
  // A counter's field as it is written, with its delimiter.
  struct Token {
    std::string text;
    uint32_t counter;
    uint32_t next;  // the token that followed it last time
  };
  using LaunchKey = std::array<int64_t, 7>;

  bool ReadRepeat(std::string_view line) {
    if (before_.empty() || line.size() < before_.size() + after_.size() ||
        !line.starts_with(before_) || !line.ends_with(after_) || rows_.unterminated()) {
      return false;
    }
    const std::string_view middle =
        line.substr(before_.size(), line.size() - before_.size() - after_.size());
    uint32_t token = tokens_[last_token_].next;
    if (!middle.starts_with(tokens_[token].text)) {
      const auto found = token_ids_.find(middle.substr(0, middle.find(header_.delimiter) + 1));
      if (found == token_ids_.end()) return false;
      token = tokens_[last_token_].next = found->second;
    }
    double value = 0;
    if (!ParseQuickly(middle.substr(tokens_[token].text.size()), value)) return false;
    last_token_ = token;
    Store(tokens_[token].counter, value);
    return true;
  }

  bool ReadRow(std::string_view line) {
    const CsvFields& fields = rows_.fields();
    LaunchRow launch;
    const std::string_view name = fields[name_column_];
    if (!columns_.Parse(fields, launch) || Trim(name).empty()) return false;
    if (rows_.unterminated() &&
        (launch.EndsBeforeItStarts() || LostItsEnd(line, file_.head, header_))) {
      return false;
    }
    auto known = counter_ids_.find(name);
    if (known == counter_ids_.end()) {
      known = counter_ids_.emplace(name, counters_.Intern(CounterName(name, file_.name()))).first;
    }
    FindLaunch(launch);
    const std::optional<double> value = ParseCounterValue(fields[value_column_], header_);
    if (!value) CountSkip(skips_, skips::kBadCounterValue, {.line = rows_.line(), .detail = name});
    Store(known->second, value.value_or(kNullDouble));
    Remember(line, known->second);
    return true;
  }

  // Rows of one launch need not be adjacent. In a workload, each pass has its own timestamps.
  void FindLaunch(const LaunchRow& launch) {
    const LaunchRecord& r = launch.record;
    const int64_t kernel = texts_.Intern(launch.kernel);
    const int64_t owner =
        int64_t{texts_.Intern(launch.application)} << 32 | texts_.Intern(launch.guid);
    const LaunchKey key =
        columns_.from_rocprofv3()
            ? LaunchKey{owner, kernel, r.dispatch, launch.process_id, r.correlation, r.gpu, r.start}
            : LaunchKey{owner,  kernel,      r.dispatch, r.dispatch == kNullInt ? r.correlation : 0,
                        r.grid, r.workgroup, r.lds};
    const auto [entry, added] = launches_.try_emplace(key);
    if (added) entry->second = processes_.Add(launch, rows_.repeated_headers());
    place_ = entry->second;
    if (place_.process == tables_.size()) tables_.emplace_back();
  }

  // A counter that comes again is a second measurement, and is never added.
  void Store(uint32_t counter, double value) {
    double& cell = tables_[place_.process].At(place_.row, counter);
    if (std::isnan(cell) || (!columns_.from_rocprofv3() && !std::isnan(value))) cell = value;
  }

  // Keeps the text on both sides of the counter's name and value.
  void Remember(std::string_view line, uint32_t counter) {
    before_.clear();
    if (value_column_ != name_column_ + 1 || name_column_ < columns_.kernel()) return;
    size_t end = line.size();
    size_t value_start = 0;
    size_t value_end = line.size();
    for (size_t column = header_.names.size(); column-- > name_column_;) {
      if (Contains(rows_.fields()[column], {&header_.delimiter, 1})) return;
      if (column == value_column_) value_end = end;
      end = end == 0 ? std::string_view::npos : line.rfind(header_.delimiter, end - 1);
      if (end == std::string_view::npos) return;
      if (column == value_column_) value_start = end + 1;
    }
    const std::string_view token = line.substr(end + 1, value_start - end - 1);
    if (!Contains(token, rows_.fields()[name_column_])) return;
    auto known = token_ids_.find(token);
    if (known == token_ids_.end()) {
      known = token_ids_.emplace(token, tokens_.size()).first;
      tokens_.push_back({std::string(token), counter, known->second});
    }
    last_token_ = known->second;
    before_ = line.substr(0, end + 1);
    after_ = line.substr(value_end);
  }

  const InputFile& file_;
  const CsvHeader& header_;
  const LaunchColumns columns_;
  const size_t name_column_;
  const size_t value_column_;
  Skips skips_;
  CsvRows rows_;

  FileProcesses processes_;
  std::vector<CounterTable> tables_;  // one a process
  StringPool texts_;
  absl::flat_hash_map<LaunchKey, FileProcesses::Place> launches_;
  StringPool counters_;
  StringMap<uint32_t> counter_ids_;  // by the file's spelling

  // Of the latest row.
  FileProcesses::Place place_{};
  std::string before_;
  std::string after_;
  uint32_t last_token_ = 0;
  std::vector<Token> tokens_;
  StringMap<uint32_t> token_ids_;
};

bool IsLong(const InputFile& file) { return FindCsvHeader(file.head, IsLongHeader).has_value(); }

absl::Status ReadLong(ReadContext& context) {
  const CsvHeader header = *FindCsvHeader(context.file().head, IsLongHeader);
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenText());
  return LongReader(context, *stream, header).Read();
}

}  // namespace

Format LongCountersFormat() {
  return {"long_counters_csv", IsLong, ReadLong, IsSupersededInWorkload};
}

}  // namespace purlin
