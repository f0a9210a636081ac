#include "report/database.h"

#include <absl/strings/str_replace.h>
#include <sqlite3.h>

#include <set>

#include "base/strings.h"

namespace purlin {
namespace {

std::string Quoted(std::string_view name) {
  return StrCat("\"", absl::StrReplaceAll(ToAbsl(name), {{"\"", "\"\""}}), "\"");
}

// SQLite ignores case in names.
std::string Distinct(const std::string& name, std::set<std::string>& taken) {
  std::string distinct = name;
  for (int n = 2; !taken.insert(Lower(distinct)).second; ++n) distinct = StrCat(name, "_", n);
  return distinct;
}

int Bind(sqlite3_stmt* statement, int place, const Cell& cell) {
  const Cell::Value& value = cell.value();
  if (const auto* text = std::get_if<std::string>(&value)) {
    return sqlite3_bind_text64(statement, place, text->data(), text->size(), nullptr, SQLITE_UTF8);
  }
  if (const auto* real = std::get_if<double>(&value))
    return sqlite3_bind_double(statement, place, *real);
  if (const auto* integer = std::get_if<int64_t>(&value))
    return sqlite3_bind_int64(statement, place, *integer);
  if (const auto* truth = std::get_if<bool>(&value))
    return sqlite3_bind_int(statement, place, *truth ? 1 : 0);
  return sqlite3_bind_null(statement, place);
}

Cell CellOfColumn(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
      return static_cast<int64_t>(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT:
      return sqlite3_column_double(statement, column);
    case SQLITE_TEXT: {
      const auto* text = static_cast<const char*>(sqlite3_column_blob(statement, column));
      return text == nullptr ? std::string()
                             : std::string(text, sqlite3_column_bytes(statement, column));
    }
    default:
      return {};
  }
}

}  // namespace

OutputDatabase::OutputDatabase(const std::string& path) {
  // A name that starts with "file:" or ":" would mean something else to SQLite.
  const std::string plain = path.empty() || path.starts_with('/') ? path : "./" + path;
  Check(sqlite3_open_v2(plain.c_str(), &handle_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
                        nullptr));
  Execute("PRAGMA journal_mode = OFF; BEGIN");
}

OutputDatabase::~OutputDatabase() {
  inserts_.clear();
  sqlite3_close_v2(handle_);
}

bool OutputDatabase::Check(int code) {
  if (status_.ok() && code != SQLITE_OK && code != SQLITE_DONE && code != SQLITE_ROW) {
    status_ = FailedPrecondition("SQLite: %s", sqlite3_errmsg(handle_));
  }
  return status_.ok();
}

OutputDatabase::Statement OutputDatabase::Prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (status_.ok()) Check(sqlite3_prepare_v2(handle_, sql.c_str(), -1, &statement, nullptr));
  return {statement, sqlite3_finalize};
}

void OutputDatabase::Execute(const std::string& sql) {
  if (status_.ok()) Check(sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr));
}

int64_t OutputDatabase::Insert(const std::string& table, const Row& row) {
  Statement& insert = inserts_[table];
  if (insert == nullptr) {
    insert = Prepare(StrCat("INSERT INTO ", Quoted(table), " VALUES (",
                            Join(std::vector<std::string>(row.size(), "?"), ","), ")"));
  }
  for (size_t i = 0; i < row.size() && status_.ok(); ++i)
    Check(Bind(insert.get(), static_cast<int>(i + 1), row[i]));
  if (!status_.ok() || !Check(sqlite3_step(insert.get()))) return 0;
  sqlite3_reset(insert.get());
  return sqlite3_last_insert_rowid(handle_);
}

Table OutputDatabase::Select(const std::string& sql) {
  const Statement select = Prepare(sql);
  Table table;
  const int columns = sqlite3_column_count(select.get());
  for (int i = 0; i < columns; ++i) table.columns.push_back({sqlite3_column_name(select.get(), i)});
  table.stream = [this, select, columns](const RowSink& sink) {
    sqlite3_reset(select.get());
    Row row(columns);
    while (status_.ok()) {
      const int code = sqlite3_step(select.get());
      if (!Check(code) || code != SQLITE_ROW) break;
      for (int i = 0; i < columns; ++i) row[i] = CellOfColumn(select.get(), i);
      if (!sink(row)) break;
    }
    return status_;
  };
  return table;
}

absl::Status OutputDatabase::Commit() {
  Execute("COMMIT");
  return status_;
}

absl::Status WriteTables(const Report& report, OutputDatabase& database) {
  std::set<std::string> table_names;
  for (const Table& table : report.tables) {
    if (table.columns.empty()) continue;
    const std::string name = Distinct(table.id, table_names);
    std::set<std::string> column_names;
    std::vector<std::string> columns;
    columns.reserve(table.columns.size());
    for (const Column& column : table.columns)
      columns.push_back(Quoted(Distinct(column.name, column_names)));
    database.Execute(StrCat("CREATE TABLE ", Quoted(name), " (", Join(columns, ", "), ")"));
    RETURN_IF_ERROR(table.ForEachRow([&](Row row) {
      row.resize(columns.size());
      return database.Insert(name, row) != 0;
    }));
  }
  return absl::OkStatus();
}

}  // namespace purlin
