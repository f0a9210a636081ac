#include "report/shown_table.h"

#include "base/numbers.h"
#include "base/strings.h"

namespace purlin {

absl::StatusOr<Table> ShownPartOf(const Table& table) {
  Table shown = {.id = table.id,
                 .title = table.title,
                 .columns = table.columns,
                 .note = table.note,
                 .view = table.view};
  if (table.stream && table.shown_rows == kAllRows && table.view.empty()) {
    shown.stream = table.stream;
    return shown;
  }
  bool has_more = false;
  RETURN_IF_ERROR(table.ForEachRow([&](const Row& row) {
    has_more = std::ssize(shown.rows) == table.shown_rows;
    if (!has_more) shown.rows.emplace_back(row).resize(table.columns.size());
    return !has_more;
  }));
  int64_t total = table.total_rows;
  if (total == kAllRows && !table.stream) total = std::ssize(table.rows);
  const bool says_so_itself = table.note.starts_with("Showing ");
  if (!says_so_itself && (has_more || total > std::ssize(shown.rows))) {
    const std::string count = GroupDigits(StrCat(shown.rows.size()));
    const std::string part = total == kAllRows
                                 ? StrCat("More rows follow these ", count)
                                 : StrCat("Showing ", count, " of ", Counted(total, "row"));
    shown.note = StrCat(part, has_more ? "; json and csv output have them all." : ".",
                        shown.note.empty() ? "" : "\n", shown.note);
  }
  return shown;
}

}  // namespace purlin
