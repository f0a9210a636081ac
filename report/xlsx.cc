#include "report/xlsx.h"

#ifdef PURLIN_HAS_XLSX

#include <fcntl.h>
#include <unicode/utf8.h>
#include <xlsxwriter.h>

#include <algorithm>
#include <cmath>

#include "base/file_descriptor.h"
#include "base/strings.h"
#include "base/temporary_folder.h"
#include "base/utf8.h"

namespace purlin {
namespace {

// Excel's limits.
constexpr size_t kMaxCellBytes = 32'767;
constexpr size_t kMaxSheetNameBytes = 31;
constexpr lxw_row_t kMaxRows = 1 << 20;

absl::Status StatusOf(lxw_error error) {
  if (error == LXW_NO_ERROR) return absl::OkStatus();
  return FailedPrecondition("cannot write the workbook: %s", lxw_strerror(error));
}

// XML allows neither control characters nor these two.
std::string SpreadsheetText(std::string_view text) {
  std::string shown = Printable(text);
  for (const std::string_view forbidden : {"\uFFFE", "\uFFFF"}) {
    for (size_t at = 0; (at = shown.find(forbidden, at)) != std::string::npos;) {
      shown.replace(at, forbidden.size(), "\uFFFD");
    }
  }
  if (shown.size() <= kMaxCellBytes) return shown;
  size_t end = kMaxCellBytes - 3;
  U8_SET_CP_START_UNSAFE(shown, end);
  return shown.substr(0, end) + "…";
}

lxw_error WriteCell(lxw_worksheet* sheet, lxw_row_t row, lxw_col_t column, const Cell& cell) {
  if (const auto* truth = std::get_if<bool>(&cell.value())) {
    return worksheet_write_boolean(sheet, row, column, *truth ? 1 : 0, nullptr);
  }
  if (!cell.text().empty()) {
    return worksheet_write_string(sheet, row, column, SpreadsheetText(cell.text()).c_str(),
                                  nullptr);
  }
  if (std::isnan(cell.number())) return LXW_NO_ERROR;
  return worksheet_write_number(sheet, row, column, cell.number(), nullptr);
}

absl::Status WriteSheet(const Table& table, lxw_workbook* book, lxw_format* bold) {
  lxw_worksheet* sheet =
      workbook_add_worksheet(book, table.id.substr(0, kMaxSheetNameBytes).c_str());
  if (sheet == nullptr) return InvalidArgument("'%s' cannot name a sheet", table.id);
  worksheet_freeze_panes(sheet, 1, 0);
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const Column& column = table.columns[i];
    const size_t width = std::max<size_t>(column.name.size() + 2, i == 0 ? 32 : 12);
    worksheet_set_column(sheet, i, i, static_cast<double>(width), nullptr);
    RETURN_IF_ERROR(
        StatusOf(worksheet_write_string(sheet, 0, i, SpreadsheetText(column.name).c_str(), bold)));
  }
  lxw_row_t next = 1;
  absl::Status status;
  RETURN_IF_ERROR(table.ForEachRow([&](const Row& row) {
    if (next == kMaxRows) {
      status = InvalidArgument("%s has more rows than a sheet holds; write CSV instead", table.id);
    }
    for (size_t i = 0; i < row.size() && status.ok(); ++i) {
      status = StatusOf(WriteCell(sheet, next, i, row[i]));
    }
    ++next;
    return status.ok();
  }));
  return status;
}

absl::Status WriteBook(const Report& report, std::string folder, const std::string& path) {
  lxw_workbook_options options = {.constant_memory = LXW_TRUE, .tmpdir = folder.data()};
  lxw_workbook* book = workbook_new_opt(path.c_str(), &options);
  if (book == nullptr) return StatusOf(LXW_ERROR_MEMORY_MALLOC_FAILED);
  lxw_format* bold = workbook_add_format(book);
  format_set_bold(bold);
  absl::Status status;
  for (const Table& table : report.tables) {
    if (status.ok()) status = WriteSheet(table, book, bold);
  }
  status.Update(StatusOf(workbook_close(book)));
  return status;
}

absl::Status SendFile(const std::string& path, const Output::Sink& sink) {
  ASSIGN_OR_RETURN(const FileDescriptor file, FileDescriptor::Open(path, O_RDONLY));
  std::string buffer(64 << 10, '\0');
  while (true) {
    ASSIGN_OR_RETURN(const size_t size, file.Read(buffer));
    if (size == 0) return absl::OkStatus();
    RETURN_IF_ERROR(sink({buffer.data(), size}));
  }
}

}  // namespace

absl::Status CheckXlsxAvailable() { return absl::OkStatus(); }

absl::Status RenderXlsx(const Report& report, const Output::Sink& sink) {
  // The library writes only to a path.
  ASSIGN_OR_RETURN(const auto folder, TemporaryFolder::Make());
  const std::string path = folder->path() + "/report.xlsx";
  RETURN_IF_ERROR(WriteBook(report, folder->path(), path));
  return SendFile(path, sink);
}

}  // namespace purlin

#else

namespace purlin {

absl::Status CheckXlsxAvailable() {
  return FailedPrecondition("this purlin was built without libxlsxwriter; write CSV instead");
}

absl::Status RenderXlsx(const Report& /*report*/, const Output::Sink& /*sink*/) {
  return CheckXlsxAvailable();
}

}  // namespace purlin

#endif
