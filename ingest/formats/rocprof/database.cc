#include "ingest/formats/rocprof/database.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <sqlite3.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <limits>

#include "base/file_descriptor.h"
#include "base/inflation_limit.h"
#include "base/machine_failure.h"
#include "base/temporary_folder.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic("SQLite format 3\0", 16);
// The size of the header in SQLite's file format.
constexpr size_t kHeaderBytes = 100;
// Changes that a killed writer had not yet moved into the file, or must take back.
constexpr std::array kLogSuffixes = {"-wal", "-journal"};

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

Statement Prepare(sqlite3* connection, const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  sqlite3_prepare_v2(connection, sql.c_str(), -1, &statement, nullptr);
  return {statement, sqlite3_finalize};
}

std::string Quoted(std::string_view name) {
  return StrCat("\"", absl::StrReplaceAll(ToAbsl(name), {{"\"", "\"\""}}), "\"");
}

uint64_t BigEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

uint64_t PageBytes(std::string_view header) {
  const uint64_t stated = BigEndian(header.substr(16, 2));
  return stated < 512 ? 65536 : stated;
}

// 0 where the writer did not keep the header's count of pages up to date.
uint64_t StatedBytes(std::string_view header) {
  if (header.substr(24, 4) != header.substr(92, 4)) return 0;
  return BigEndian(header.substr(28, 4)) * PageBytes(header);
}

uint64_t SizeOrZero(const std::string& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

absl::StatusOr<bool> IsPlain(const InputFile& file) {
  ASSIGN_OR_RETURN(const auto stream, OpenFileStream(file.location));
  ASSIGN_OR_RETURN(const std::string start, ReadUpTo(*stream, kMagic.size()));
  return start == kMagic;
}

// SQLite would read the rest of a partial page as zeros, and so invent values.
absl::Status CopyWholePages(ByteStream& stream, uint64_t file_bytes, uint64_t page_bytes,
                            const std::string& path) {
  absl::StatusOr<FileDescriptor> out = FileDescriptor::Open(path, O_WRONLY | O_CREAT, 0600);
  RETURN_IF_ERROR(AsMachineFailure(out.status()));
  std::string pages((1 << 20) / page_bytes * page_bytes, '\0');
  uint64_t copied = 0;
  for (size_t size = pages.size(); size == pages.size();) {
    ASSIGN_OR_RETURN(size, ReadFully(stream, pages));
    copied += size;
    RETURN_IF_ERROR(kDatabaseInflation.Check(file_bytes, copied));
    RETURN_IF_ERROR(AsMachineFailure(out->Write({pages.data(), size - size % page_bytes})));
  }
  return AsMachineFailure(out->Close());
}

absl::Status CopyDatabase(ReadContext& context, const std::string& copy) {
  ASSIGN_OR_RETURN(ByteStream* const stream, context.OpenBytes());
  RETURN_IF_ERROR(
      CopyWholePages(*stream, context.file().size, PageBytes(context.file().head), copy));
  for (const char* suffix : kLogSuffixes) {
    const std::string log = context.file().location + suffix;
    if (SizeOrZero(log) == 0) continue;
    ASSIGN_OR_RETURN(const auto bytes, OpenFileStream(log));
    RETURN_IF_ERROR(CopyWholePages(*bytes, SizeOrZero(log), 1, copy + suffix));
  }
  return absl::OkStatus();
}

}  // namespace

bool IsDatabase(const InputFile& file) {
  return file.head.starts_with(kMagic) && file.head.size() >= kHeaderBytes;
}

int64_t DatabaseRow::Integer(int column) const {
  switch (sqlite3_column_type(statement_, column)) {
    case SQLITE_INTEGER:
      return sqlite3_column_int64(statement_, column);
    case SQLITE_TEXT:
      return ParseInt(Text(column)).value_or(kNullInt);
    case SQLITE_FLOAT:
      return std::abs(Number(column)) < 0x1p63 ? static_cast<int64_t>(Number(column)) : kNullInt;
    default:
      return kNullInt;
  }
}

double DatabaseRow::Number(int column) const {
  const int type = sqlite3_column_type(statement_, column);
  if (type == SQLITE_TEXT) return ParseDouble(Text(column)).value_or(kNullDouble);
  if (type != SQLITE_INTEGER && type != SQLITE_FLOAT) return kNullDouble;
  const double value = sqlite3_column_double(statement_, column);
  return std::isfinite(value) ? value : kNullDouble;
}

std::string_view DatabaseRow::Text(int column) const {
  const unsigned char* text = sqlite3_column_text(statement_, column);
  if (text == nullptr) return {};
  return {reinterpret_cast<const char*>(text),
          static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(ReadContext& context) {
  const InputFile& file = context.file();
  auto database = std::make_unique<Database>(context);
  ASSIGN_OR_RETURN(const bool plain, IsPlain(file));
  const bool has_log = std::ranges::any_of(
      kLogSuffixes, [&](const char* suffix) { return SizeOrZero(file.location + suffix) > 0; });

  // The copy may hold secrets. It loses its name as soon as it is open.
  absl::StatusOr<std::unique_ptr<TemporaryFolder>> folder;
  std::string path = file.location;
  if (!plain || has_log || file.size % PageBytes(file.head) != 0) {
    folder = TemporaryFolder::Make();
    RETURN_IF_ERROR(AsMachineFailure(folder.status()));
    path = (*folder)->path() + "/copy.db";
    RETURN_IF_ERROR(CopyDatabase(context, path));
  }
  if (!has_log && SizeOrZero(path) < StatedBytes(file.head)) database->damage_ = "it is cut short";
  RETURN_IF_ERROR(database->Connect(path, has_log));
  RETURN_IF_ERROR(database->ListTables());
  return database;
}

Database::~Database() { sqlite3_close(connection_); }

absl::Status Database::Connect(const std::string& path, bool replay_log) {
  const std::string uri =
      StrCat(path.starts_with('/') ? "file://" : "file:",
             absl::StrReplaceAll(path, {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}}),
             replay_log ? "" : "?immutable=1");
  const int access = replay_log ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
  if (sqlite3_open_v2(uri.c_str(), &connection_, access | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
                      nullptr) != SQLITE_OK) {
    NoteDamage();
    return InvalidArgument("cannot open the database: %s", sqlite3_errmsg(connection_));
  }
  for (const int setting : {SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_ENABLE_TRIGGER,
                            SQLITE_DBCONFIG_TRUSTED_SCHEMA}) {
    sqlite3_db_config(connection_, setting, 0, nullptr);
  }
  // Despite its name, this is what lets SQLite read a file that is shorter than its header says.
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
  sqlite3_exec(connection_, "PRAGMA cell_size_check = ON; PRAGMA locking_mode = EXCLUSIVE", nullptr,
               nullptr, nullptr);
  return absl::OkStatus();
}

absl::Status Database::ListTables() {
  // A virtual table has no root page.
  const Statement list =
      Prepare(connection_, "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0");
  int result = SQLITE_ERROR;
  while (list != nullptr && (result = sqlite3_step(list.get())) == SQLITE_ROW) {
    tables_[std::string(DatabaseRow(list.get()).Text(0))];
  }
  if (result != SQLITE_DONE) NoteDamage();
  if (tables_.empty() && damaged()) return InvalidArgument("the database is damaged: %s", damage_);

  for (auto& [name, columns] : tables_) {
    // Leaves out generated columns, which are SQL from the file.
    const Statement info = Prepare(connection_, StrCat("PRAGMA table_info(", Quoted(name), ")"));
    while (info != nullptr && sqlite3_step(info.get()) == SQLITE_ROW) {
      columns.emplace_back(DatabaseRow(info.get()).Text(1));
    }
  }
  return absl::OkStatus();
}

bool Database::HasColumn(std::string_view table, std::string_view column) const {
  const auto found = tables_.find(table);
  return found != tables_.end() && std::ranges::any_of(found->second, [&](const std::string& name) {
           return EqualsIgnoringCase(name, column);
         });
}

void Database::Scan(std::string_view table, const std::vector<std::string_view>& columns,
                    Visitor visit, std::span<const ColumnEquals> filters) {
  if (!tables_.contains(table)) return;
  std::string sql = "SELECT ";
  for (const std::string_view column : columns) {
    StrAppend(&sql, HasColumn(table, column) ? Quoted(column) : "NULL", ", ");
  }
  StrAppend(&sql, "_rowid_ FROM ", Quoted(table), " NOT INDEXED WHERE _rowid_ >= ?");
  std::vector<const std::string*> values;
  for (const ColumnEquals& filter : filters) {
    if (!HasColumn(table, filter.column)) continue;
    StrAppend(&sql, " AND CAST(", Quoted(filter.column), " AS TEXT) = ?");
    values.push_back(&filter.value);
  }
  const Statement select = Prepare(connection_, sql);
  if (select == nullptr) return NoteDamage();
  for (int i = 0; const std::string* value : values) {
    sqlite3_bind_text(select.get(), 2 + i++, value->c_str(), -1, SQLITE_STATIC);
  }

  // After a damaged page, look for the next row that can be reached: one by one for as many as a
  // page holds, then in growing steps.
  constexpr int64_t kRowsPerPage = 1024;
  constexpr int64_t kLastRow = int64_t{1} << 61;
  const DatabaseRow row(select.get());
  int64_t next = std::numeric_limits<int64_t>::min();
  for (int64_t failures = 0, step = 1; next < kLastRow; next = std::max<int64_t>(next, 0) + step) {
    sqlite3_reset(select.get());
    sqlite3_bind_int64(select.get(), 1, next);
    int result = 0;
    while ((result = sqlite3_step(select.get())) == SQLITE_ROW) {
      const int64_t id = row.Integer(static_cast<int>(columns.size()));
      if (id < next) break;
      visit(row);
      next = std::min(id, kLastRow) + 1;
      failures = 0;
    }
    if (result == SQLITE_DONE) return;
    NoteDamage();
    step = ++failures < kRowsPerPage ? 1 : 2 * step;
  }
}

void Database::NoteDamage() {
  const int code = sqlite3_errcode(connection_);
  if (code == SQLITE_IOERR || code == SQLITE_CANTOPEN || code == SQLITE_FULL) {
    const absl::Status cause = SystemError(
        code == SQLITE_FULL ? ENOSPC : sqlite3_system_errno(connection_), sqlite3_errstr(code));
    if (IsMachineFailure(cause)) context_.Fail(cause);
  }
  if (!damage_.empty()) return;
  // SQLite's longer messages quote the file.
  damage_ = sqlite3_errstr(code == SQLITE_ROW || code == SQLITE_OK ? SQLITE_CORRUPT : code);
}

void Database::CountDamage(ShardWriter& shard) const {
  if (damaged()) {
    CountSkip(*shard.info().mutable_skips(), skips::kDamagedParts, {.detail = damage_});
  }
}

}  // namespace purlin
