#include "analysis/sql/statement.h"

#include <absl/strings/escaping.h>
#include <sqlite3.h>

#include <bit>
#include <cstring>
#include <set>

#include "analysis/sql/percentiles.h"
#include "analysis/sql/virtual_table.h"
#include "base/scratch.h"

namespace purlin {
namespace {

// Under a limit of time. Functions such as instr and trim take the square of their text's length,
// and cannot be interrupted.
constexpr int kMaxTimedTextBytes = 128 << 10;
// A look at the clock costs about as much as a few of SQLite's instructions.
constexpr int kInstructionsBetweenLooks = 1000;
constexpr size_t kRowsReadAtOnce = 1024;

using SqliteDatabase = std::unique_ptr<sqlite3, decltype(&sqlite3_close)>;
using SqliteQuery = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

absl::Status OnlyReads() {
  return InvalidArgument(
      "a statement may only read: it must be a SELECT, and --schema lists the tables");
}

int AllowReading(void* refused, int action, const char* /*table*/, const char* function,
                 const char* /*database*/, const char* /*view*/) {
  const bool reads = action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE;
  // These two take a file's name, and an address in memory.
  const bool is_harmless_function = action == SQLITE_FUNCTION &&
                                    !EqualsIgnoringCase(function, "load_extension") &&
                                    !EqualsIgnoringCase(function, "fts3_tokenizer");
  if (reads || is_harmless_function) return SQLITE_OK;
  *static_cast<bool*>(refused) = true;
  return SQLITE_DENY;
}

// A result's cells, row by row: each is the index of its kind of SqlValue, and eight bytes.
class ResultCells {
 public:
  absl::Status AddRow(sqlite3_stmt* query, SqlBudget& budget) {
    row_.clear();
    for (int column = 0; column < sqlite3_column_count(query); ++column) {
      const SqlValue value = ValueOf(query, column);
      int64_t bits = 0;
      if (const auto* integer = std::get_if<int64_t>(&value)) bits = *integer;
      if (const auto* real = std::get_if<double>(&value)) bits = std::bit_cast<int64_t>(*real);
      if (const auto* text = std::get_if<std::string_view>(&value)) {
        const size_t known = texts_.size();
        bits = texts_.Intern(*text);
        if (texts_.size() > known) budget.Charge(std::ssize(*text) + kBytesBesideSqlText);
      }
      row_ += static_cast<char>(value.index());
      row_.append(reinterpret_cast<const char*>(&bits), sizeof bits);
    }
    if (!budget.Charge(std::ssize(row_))) return budget.failure();
    return file_.Append(row_);
  }

  absl::Status Seal() { return file_.Seal(); }

  absl::Status ForEachRow(const std::function<bool(const std::vector<SqlValue>&)>& take) const {
    std::vector<SqlValue> row(row_.size() / kCellBytes);
    std::string bytes;
    for (uint64_t offset = 0; offset < file_.size(); offset += bytes.size()) {
      bytes.resize(std::min<uint64_t>(kRowsReadAtOnce * row_.size(), file_.size() - offset));
      RETURN_IF_ERROR(file_.Read(offset, bytes));
      for (const char* cell = bytes.data(); cell != bytes.data() + bytes.size();) {
        for (SqlValue& value : row) {
          value = Decode(cell);
          cell += kCellBytes;
        }
        if (!take(row)) return absl::OkStatus();
      }
    }
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kCellBytes = 1 + sizeof(int64_t);

  SqlValue ValueOf(sqlite3_stmt* query, int column) {
    const int type = sqlite3_column_type(query, column);
    if (type == SQLITE_NULL) return {};
    if (type == SQLITE_INTEGER) return static_cast<int64_t>(sqlite3_column_int64(query, column));
    if (type == SQLITE_FLOAT) return sqlite3_column_double(query, column);
    const auto* data = static_cast<const char*>(sqlite3_column_blob(query, column));
    const std::string_view bytes(data, data == nullptr ? 0 : sqlite3_column_bytes(query, column));
    if (type == SQLITE_TEXT) return bytes;
    return std::string_view(hexadecimal_ = absl::BytesToHexString(ToAbsl(bytes)));
  }

  SqlValue Decode(const char* cell) const {
    int64_t bits = 0;
    std::memcpy(&bits, cell + 1, sizeof bits);
    const auto kind = static_cast<size_t>(static_cast<unsigned char>(cell[0]));
    if (kind == SqlValue().index()) return {};
    if (kind == SqlValue(bits).index()) return bits;
    if (kind == SqlValue(0.0).index()) return std::bit_cast<double>(bits);
    return std::string_view(texts_[bits]);
  }

  ScratchBlob file_{std::make_shared<ScratchSpace>()};
  StringPool texts_;
  std::string row_;  // the latest
  std::string hexadecimal_;
};

class StatementRun {
 public:
  explicit StatementRun(const SqlLimits& limits) : limits_(limits) {}

  absl::Status Open(std::span<const SqlTable> tables) {
    sqlite3* database = nullptr;
    const int code = sqlite3_open_v2(":memory:", &database,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    database_.reset(database);
    RETURN_IF_ERROR(Check(code));
    for (const SqlTable& table : tables) {
      RETURN_IF_ERROR(Check(AddVirtualTable(database, table, scope_)));
      table_names_.emplace_back(table.name);
    }
    RETURN_IF_ERROR(Check(AddPercentileFunctions(database)));
    // The first use of json_each declares it, which the authorizer would take for a change.
    const std::string setup = StrCat("SELECT * FROM json_each('[]'), json_tree('[]');",
                                     limits_.megabytes ? "PRAGMA temp_store = MEMORY" : "");
    RETURN_IF_ERROR(Check(sqlite3_exec(database, setup.c_str(), nullptr, nullptr, nullptr)));
    // Otherwise a misspelt "column" would silently become a text.
    sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(database, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, kMaxSqlPatternBytes);
    if (limits_.time) sqlite3_limit(database, SQLITE_LIMIT_LENGTH, kMaxTimedTextBytes);
    sqlite3_progress_handler(
        database, kInstructionsBetweenLooks,
        [](void* budget) { return static_cast<SqlBudget*>(budget)->TakeTurn() ? 0 : 1; }, &budget_);
    return Check(sqlite3_set_authorizer(database, AllowReading, &refused_));
  }

  absl::StatusOr<SqlResult> Run(const std::string& statement) {
    if (Contains(statement, std::string_view("\0", 1))) {
      return InvalidArgument("the statement holds a zero byte");
    }
    const char* rest = statement.c_str();
    ASSIGN_OR_RETURN(const SqliteQuery query, PrepareNext(rest));
    if (query == nullptr) return InvalidArgument("the statement is empty");
    if (sqlite3_stmt_readonly(query.get()) == 0 || sqlite3_column_count(query.get()) == 0) {
      return OnlyReads();
    }
    if (const auto another = PrepareNext(rest); !another.ok() || *another != nullptr) {
      return InvalidArgument("give one statement at a time");
    }
    if (sqlite3_bind_parameter_count(query.get()) > 0) {
      return InvalidArgument("the statement has a parameter, which nothing would fill");
    }
    SqlResult result = {.columns = ColumnNames(query.get())};
    const auto cells = std::make_shared<ResultCells>();
    int code = sqlite3_step(query.get());
    for (; code == SQLITE_ROW; code = sqlite3_step(query.get())) {
      if (++result.rows > limits_.rows.value_or(INT64_MAX)) {
        return FailedPrecondition(
            "the statement was stopped at its limit of %s; group them, or ask for a part with "
            "LIMIT and OFFSET",
            Counted(*limits_.rows, "row"));
      }
      RETURN_IF_ERROR(cells->AddRow(query.get(), budget_));
    }
    RETURN_IF_ERROR(Check(code == SQLITE_DONE ? SQLITE_OK : code));
    RETURN_IF_ERROR(cells->Seal());
    result.each_row = [cells](const auto& take) { return cells->ForEachRow(take); };
    return result;
  }

 private:
  absl::Status Check(int code) const {
    RETURN_IF_ERROR(budget_.failure());
    if (code == SQLITE_OK) return absl::OkStatus();
    if (refused_) return OnlyReads();
    const std::string message = sqlite3_errmsg(database_.get());
    if (code == SQLITE_TOOBIG && limits_.time) {
      return FailedPrecondition("the statement was stopped at its limit of %d KB for a text or row",
                                kMaxTimedTextBytes >> 10);
    }
    if (message.starts_with("no such table")) {
      return InvalidArgument("%s; there are %s", message, Join(table_names_, ", "));
    }
    if (message.starts_with("no such column")) {
      return InvalidArgument("%s; --schema lists the columns, and text goes in 'single quotes'",
                             message);
    }
    return InvalidArgument("the statement failed: %s", message);
  }

  // Null if only comments are left.
  absl::StatusOr<SqliteQuery> PrepareNext(const char*& rest) {
    sqlite3_stmt* query = nullptr;
    while (query == nullptr && *rest != '\0') {
      RETURN_IF_ERROR(Check(sqlite3_prepare_v2(database_.get(), rest, -1, &query, &rest)));
    }
    return SqliteQuery(query, sqlite3_finalize);
  }

  static std::vector<std::string> ColumnNames(sqlite3_stmt* query) {
    std::vector<std::string> names;
    std::set<std::string> taken;  // a database file would not tell letter cases apart
    for (int column = 0; column < sqlite3_column_count(query); ++column) {
      const char* given = sqlite3_column_name(query, column);
      const std::string plain = given == nullptr ? "" : given;
      std::string& name = names.emplace_back(plain);
      for (int n = 2; !taken.insert(Lower(name)).second; ++n) name = StrCat(plain, ":", n);
    }
    return names;
  }

  const SqlLimits& limits_;
  SqlBudget budget_{limits_};
  SqlScope scope_{budget_};
  SqliteDatabase database_{nullptr, sqlite3_close};
  std::vector<std::string> table_names_;
  bool refused_ = false;
};

}  // namespace

absl::StatusOr<SqlResult> RunSql(const std::string& statement, std::span<const SqlTable> tables,
                                 const SqlLimits& limits) {
  StatementRun run(limits);
  RETURN_IF_ERROR(run.Open(tables));
  return run.Run(statement);
}

}  // namespace purlin
