// The rows of a SQLite file that someone else wrote. Only named columns of plain tables are read:
// the file's views and triggers never run, and nothing is created or changed beside it.
//
//   ASSIGN_OR_RETURN(const auto database, Database::Open(context));
//   database->Scan("OPS", {"Name", "BeginNs"}, [&](const DatabaseRow& row) { row.Text(0); });
//   database->CountDamage(shard);
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/formats/format.h"

struct sqlite3;
struct sqlite3_stmt;

namespace purlin {

bool IsDatabase(const InputFile& file);

// Columns count from 0, as they were asked for. One that the table lacks is null.
class DatabaseRow {
 public:
  explicit DatabaseRow(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t Integer(int column) const;        // or kNullInt
  double Number(int column) const;          // or kNullDouble
  std::string_view Text(int column) const;  // valid during the visit

 private:
  sqlite3_stmt* statement_;
};

// Keeps the rows with this value, in tables that have the column.
struct ColumnEquals {
  std::string_view column;
  std::string value;
};

class Database {
 public:
  using Visitor = absl::FunctionRef<void(const DatabaseRow&)>;

  static absl::StatusOr<std::unique_ptr<Database>> Open(ReadContext& context);
  explicit Database(ReadContext& context) : context_(context) {}
  Database(const Database&) = delete;
  ~Database();

  // Each table's name, with the names of its columns.
  const std::map<std::string, std::vector<std::string>, std::less<>>& tables() const {
    return tables_;
  }
  bool HasColumn(std::string_view table, std::string_view column) const;

  // In the order in which rows are stored. An absent table has none. Rows on damaged pages are
  // passed over, and noted.
  void Scan(std::string_view table, const std::vector<std::string_view>& columns, Visitor visit,
            std::span<const ColumnEquals> filters = {});

  bool damaged() const { return !damage_.empty(); }
  // Adds one skip if any part of the file could not be read.
  void CountDamage(ShardWriter& shard) const;

 private:
  absl::Status Connect(const std::string& path, bool replay_log);
  absl::Status ListTables();
  void NoteDamage();

  ReadContext& context_;
  sqlite3* connection_ = nullptr;
  std::map<std::string, std::vector<std::string>, std::less<>> tables_;
  std::string damage_;
};

}  // namespace purlin
