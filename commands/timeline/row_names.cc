#include "commands/timeline/row_names.h"

#include <limits>
#include <optional>
#include <vector>

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {
namespace {

constexpr std::string_view kPathName = "path";
constexpr std::string_view kStepsName = "steps";

std::optional<int> ParseIndex(std::string_view text) {
  const std::optional<int64_t> number = ParseInt(text);
  if (!number || *number < 0 || *number > std::numeric_limits<int>::max()) return std::nullopt;
  return static_cast<int>(*number);
}

}  // namespace

std::string NameOfRow(const TimelineRow& row) {
  using enum TimelineRow::Of;
  if (row.of == kPath || row.of == kSteps)
    return std::string(row.of == kPath ? kPathName : kStepsName);
  if (row.of == kPathOnRank) return StrCat(row.rank, ".", kPathName);
  return row.lane == 0 ? StrCat(row.rank) : StrCat(row.rank, ".", row.lane);
}

absl::StatusOr<TimelineRow> ParseRowName(std::string_view text) {
  using enum TimelineRow::Of;
  if (text == kPathName || text == kStepsName)
    return TimelineRow{text == kPathName ? kPath : kSteps};
  const size_t dot = text.find('.');
  const std::optional<int> rank = ParseIndex(text.substr(0, dot));
  const std::string_view rest = dot == std::string_view::npos ? "0" : text.substr(dot + 1);
  if (rank && rest == kPathName) return TimelineRow{kPathOnRank, *rank};
  if (const std::optional<int> lane = ParseIndex(rest); rank && lane)
    return TimelineRow{kLane, *rank, *lane};
  return InvalidArgument("a row is path, steps, RANK, RANK.path or RANK.LANE, not '%s'", text);
}

absl::StatusOr<SliceAddress> ParseSliceAddress(std::string_view text) {
  if (const std::vector<std::string_view> parts = Split(text, ':'); parts.size() == 2) {
    const std::optional<int> rank = ParseIndex(parts[0]);
    const std::optional<int> id = ParseIndex(parts[1]);
    if (id && (rank || parts[0] == kPathName)) return SliceAddress{rank, *id};
  }
  return InvalidArgument("a slice is RANK:ID or path:ID, not '%s'", text);
}

}  // namespace purlin
