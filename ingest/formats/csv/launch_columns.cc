#include "ingest/formats/csv/launch_columns.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/digits.h"
#include "base/strings.h"

namespace purlin {
namespace {

using Spellings = std::array<std::string_view, 4>;

constexpr Spellings kKernel = {"Kernel_Name", "KernelName"};
constexpr Spellings kGpu = {"Agent_Id", "GPU_ID", "gpu-id"};
constexpr Spellings kStart = {"Start_Timestamp", "BeginNs"};
constexpr Spellings kEnd = {"End_Timestamp", "EndNs"};

struct IntegerColumn {
  int64_t LaunchRecord::* field;
  Spellings spellings;
};

constexpr auto kIntegers = std::to_array<IntegerColumn>({
    {&LaunchRecord::dispatch, {"Dispatch_Id", "Index"}},
    {&LaunchRecord::queue, {"Queue_Id", "queue-id"}},
    {&LaunchRecord::stream, {"Stream_Id"}},
    {&LaunchRecord::thread, {"Thread_Id", "tid"}},
    {&LaunchRecord::correlation, {"Correlation_Id"}},
    {&LaunchRecord::kernel_id, {"Kernel_Id"}},
    {&LaunchRecord::grid, {"Grid_Size", "grd"}},
    {&LaunchRecord::grid_x, {"Grid_Size_X"}},
    {&LaunchRecord::grid_y, {"Grid_Size_Y"}},
    {&LaunchRecord::grid_z, {"Grid_Size_Z"}},
    {&LaunchRecord::workgroup, {"Workgroup_Size", "wgr"}},
    {&LaunchRecord::workgroup_x, {"Workgroup_Size_X"}},
    {&LaunchRecord::workgroup_y, {"Workgroup_Size_Y"}},
    {&LaunchRecord::workgroup_z, {"Workgroup_Size_Z"}},
    {&LaunchRecord::lds, {"LDS_Block_Size", "LDS_Per_Workgroup", "lds", "Group_Segment_Size"}},
    {&LaunchRecord::scratch,
     {"Scratch_Size", "Scratch_Per_Workitem", "scr", "Private_Segment_Size"}},
    {&LaunchRecord::vgprs, {"VGPR_Count", "Arch_VGPR"}},
    {&LaunchRecord::accum_vgprs, {"Accum_VGPR_Count", "Accum_VGPR"}},
    {&LaunchRecord::sgprs, {"SGPR_Count", "sgpr"}},
});

// The single `vgpr` of ROCm 5.2 and before is neither of the later two kinds of register.
constexpr auto kBookkeeping = std::to_array<std::string_view>(
    {"Application", "Guid",        "Process_Id", "pid",  "Kind", "Wave_Size", "XCC_Index",
     "queue-index", "Queue_Index", "sig",        "obj",  "fbar", "vgpr",      "DispatchNs",
     "CompleteNs",  "DurationNs",  "Duration",   "Node", "Rank", "Count"});

std::optional<size_t> Find(const CsvHeader& header, const Spellings& spellings) {
  for (const std::string_view spelling : spellings) {
    if (spelling.empty()) break;
    if (const std::optional<size_t> column = header.Find({spelling})) return column;
  }
  return std::nullopt;
}

struct Timestamp {
  int64_t value = kNullInt;
  double step = 1;  // what its last digit is worth
};

// Digits must not pass through a double: uptime in nanoseconds outgrows one in 104 days.
std::optional<Timestamp> ParseTimestamp(std::string_view field, const CsvHeader& header) {
  if (const std::optional<int64_t> value = ParseInt(field)) return Timestamp{*value};
  if (IsUnstatedField(field)) return Timestamp{};
  const std::string text = header.PlainNumber(field, /*whole=*/true);
  if (!ParseDouble(text)) return std::nullopt;
  const size_t mark = std::min(text.find_first_of("eE"), text.size());
  const size_t point = std::min(text.find('.'), mark);
  const int64_t exponent = mark < text.size() ? ParseInt(text.substr(mark + 1)).value_or(0) : 0;
  // The digits of the largest 64-bit integer.
  constexpr int64_t kMaxDigits = 19;
  if (exponent < 0 || exponent > kMaxDigits) return Timestamp{};
  std::string fraction = point < mark ? text.substr(point + 1, mark - point - 1) : "";
  const double step = std::pow(10.0, exponent - std::ssize(fraction));
  fraction.resize(exponent, '0');
  return Timestamp{ParseInt(text.substr(0, point) + fraction).value_or(kNullInt), step};
}

}  // namespace

bool LaunchColumns::HasKernelName(const CsvHeader& header) {
  return Find(header, kKernel).has_value();
}

bool LaunchColumns::Describes(std::string_view name) {
  const auto among = [&](const auto& names) {
    return std::ranges::any_of(names, [&](auto other) { return EqualsIgnoringCase(name, other); });
  };
  return among(kKernel) || among(kGpu) || among(kStart) || among(kEnd) || among(kBookkeeping) ||
         std::ranges::any_of(kIntegers, among, &IntegerColumn::spellings);
}

LaunchColumns::LaunchColumns(const CsvHeader& header)
    : header_(header),
      kernel_(*Find(header, kKernel)),
      from_rocprofv3_(header.Has("Agent_Id")),
      gpu_(Find(header, kGpu)),
      start_(Find(header, kStart)),
      end_(Find(header, kEnd)),
      application_(header.Find({"Application"})) {
  for (const IntegerColumn& integer : kIntegers) {
    if (const auto column = Find(header, integer.spellings)) {
      integers_.push_back({*column, integer.field});
    }
  }
  // In a workload these differ from pass to pass, and not from rank to rank.
  if (from_rocprofv3_) {
    guid_ = header.Find({"Guid"});
    process_id_ = header.Find({"Process_Id"});
  }
}

bool LaunchColumns::has_shape() const {
  return std::ranges::any_of(integers_, [](const Integer& integer) {
    return integer.field == &LaunchRecord::grid || integer.field == &LaunchRecord::grid_x;
  });
}

[[gnu::always_inline]] inline bool LaunchColumns::ParseInteger(std::string_view field,
                                                               int64_t& value) const {
  const std::optional<int64_t> whole = ParseDigits(field);
  if (!whole) return ParseUnusualInteger(field, value);
  value = *whole;
  return true;
}

bool LaunchColumns::ParseUnusualInteger(std::string_view field, int64_t& value) const {
  const std::optional<int64_t> parsed = header_.ParseInteger(field);
  value = parsed.value_or(kNullInt);
  // Handles may be written in hexadecimal, or need all 64 bits.
  return parsed || IsUnstatedField(field) || field.starts_with("0x") || ParseDouble(field) > 9e18;
}

// "2", "Agent 2", "Agent-2" or "GPU 0".
bool LaunchColumns::ParseGpu(std::string_view field, LaunchRow& row) const {
  if (field.size() > 6 && field.starts_with("Agent "))
    return ParseInteger(field.substr(6), row.record.gpu);
  field = Trim(field);
  for (const std::string_view word : {"Agent", "GPU"}) {
    if (field.size() > word.size() && EqualsIgnoringCase(field.substr(0, word.size()), word)) {
      row.gpu_is_ordinal = word == "GPU";
      field.remove_prefix(word.size() + (absl::ascii_isdigit(field[word.size()]) ? 0 : 1));
    }
  }
  return ParseInteger(field, row.record.gpu);
}

std::optional<RowTimes> ParseRowTimes(std::string_view start_field, std::string_view end_field,
                                      const CsvHeader& header) {
  if (const auto start = ParseDigits(start_field), end = ParseDigits(end_field); start && end) {
    return RowTimes{*start, *end, false};
  }
  const std::optional<Timestamp> start = ParseTimestamp(start_field, header);
  const std::optional<Timestamp> end = ParseTimestamp(end_field, header);
  if (!start || !end) return std::nullopt;
  // Short kernels last a few microseconds, so timestamps that are coarser than one microsecond
  // cannot time them.
  constexpr double kMaxUsefulStepNs = 1000;
  const bool rounded = std::min(start->step, end->step) > kMaxUsefulStepNs;
  return RowTimes{start->value, rounded ? start->value : end->value, rounded};
}

bool LaunchColumns::ParseTimes(const CsvFields& fields, LaunchRow& row) const {
  const std::optional<RowTimes> times = ParseRowTimes(fields[*start_], fields[*end_], header_);
  if (!times) return false;
  row.rounded = times->rounded;
  row.record.start = times->start;
  row.record.end = times->end;
  return true;
}

bool LaunchColumns::Parse(const CsvFields& fields, BatchTexts& texts, LaunchRow& row) const {
  row = {};
  for (const Integer& integer : integers_) {
    if (!ParseInteger(fields[integer.column], row.record.*integer.field)) return false;
  }
  if ((gpu_ && !ParseGpu(fields[*gpu_], row)) ||
      (process_id_ && !ParseInteger(fields[*process_id_], row.process_id)) ||
      (has_times() && !ParseTimes(fields, row))) {
    return false;
  }
  if (application_) row.application = texts.own.Intern(Trim(fields[*application_]));
  if (guid_) row.guid = texts.own.Intern(Trim(fields[*guid_]));
  row.kernel = texts.own.Intern(Trim(fields[kernel_]));
  return row.kernel != 0;
}

}  // namespace purlin
