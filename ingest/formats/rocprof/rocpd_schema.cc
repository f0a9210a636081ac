#include "ingest/formats/rocprof/rocpd_schema.h"

#include <algorithm>

#include "base/strings.h"

namespace purlin {

RocpdVersion RocpdVersion::Of(Database& database) {
  // The text goes into messages, so a file must not make it long.
  constexpr size_t kMaxLength = 32;
  RocpdVersion version;
  for (const auto& [table, columns] : database.tables()) {
    if (!table.starts_with("rocpd_metadata")) continue;
    database.Scan(table, {"tag", "value"}, [&](const DatabaseRow& row) {
      if (row.Text(0) == "schema_version" && !version.IsNewerThanKnown())
        version.text = row.Text(1).substr(0, kMaxLength);
    });
  }
  return version;
}

bool RocpdVersion::IsNewerThanKnown() const {
  // Minor versions add tables and columns.
  constexpr int64_t kNewestMajor = 4;
  return ParseInt(text.substr(0, text.find('.'))).value_or(0) > kNewestMajor;
}

RocpdReferences::RocpdReferences(Database& database, std::string_view suffix,
                                 std::span<const ColumnEquals> filters) {
  database.Scan(
      StrCat("rocpd_timestamp", suffix), {"id", "value"},
      [&](const DatabaseRow& row) {
        if (row.Integer(0) != kNullInt) times_.emplace_back(row.Integer(0), row.Integer(1));
      },
      filters);
  if (!std::ranges::is_sorted(times_)) std::ranges::sort(times_);
  database.Scan(
      StrCat("rocpd_track", suffix), {"id", "tid", "agent_id", "queue_id", "stream_id"},
      [&](const DatabaseRow& row) {
        tracks_[row.Integer(0)] = {row.Integer(1), row.Integer(2), row.Integer(3), row.Integer(4)};
      },
      filters);
}

int64_t RocpdReferences::Time(const DatabaseRow& row, int column) const {
  if (const int64_t time = row.Integer(column); time != kNullInt) return time;
  const int64_t id = row.Integer(column + 1);
  const auto found = std::ranges::lower_bound(times_, id, {}, &std::pair<int64_t, int64_t>::first);
  return found != times_.end() && found->first == id ? found->second : kNullInt;
}

const RocpdTrack* RocpdReferences::FindTrack(int64_t id) const {
  const auto found = tracks_.find(id);
  return found == tracks_.end() ? nullptr : &found->second;
}

}  // namespace purlin
