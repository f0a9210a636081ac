// Writing SQLite files. Values are always bound, never spliced into a statement.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "report/report.h"

struct sqlite3;
struct sqlite3_stmt;

namespace purlin {

// The first failure is kept, and later calls do nothing. All writes are one transaction.
class OutputDatabase {
 public:
  // An empty path gives a temporary database.
  explicit OutputDatabase(const std::string& path);
  ~OutputDatabase();
  OutputDatabase(const OutputDatabase&) = delete;

  void Execute(const std::string& sql);
  // `row` has a cell for each column, and null lets an integer key count up. Returns that key.
  int64_t Insert(const std::string& table, const Row& row);
  // A streamed table, which must not outlive the database.
  Table Select(const std::string& sql);

  absl::Status Commit();

 private:
  using Statement = std::shared_ptr<sqlite3_stmt>;
  Statement Prepare(const std::string& sql);
  bool Check(int code);

  sqlite3* handle_ = nullptr;
  absl::Status status_;
  std::map<std::string, Statement> inserts_;
};

// A table for each of the report's, named by its ID.
absl::Status WriteTables(const Report& report, OutputDatabase& database);

}  // namespace purlin
