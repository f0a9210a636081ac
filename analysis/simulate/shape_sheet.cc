#include "analysis/simulate/shape_sheet.h"

#include <algorithm>
#include <optional>

#include "analysis/simulate/sheet_footers.h"
#include "analysis/simulate/sheet_operations.h"
#include "base/base_name.h"
#include "base/byte_stream.h"
#include "base/strings.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// Each column that has the name of an earlier one, after that one.
std::vector<std::pair<size_t, size_t>> NamesakeColumns(const CsvHeader& header) {
  std::vector<std::pair<size_t, size_t>> pairs;
  // The search is quadratic, and a sheet of shapes has a few dozen columns.
  constexpr size_t kMaxComparedColumns = 1000;
  for (size_t i = 0; i < std::min(header.names.size(), kMaxComparedColumns); ++i) {
    if (const size_t first = *header.Find({header.names[i]}); first < i)
      pairs.emplace_back(first, i);
  }
  return pairs;
}

}  // namespace

void SheetRow::SetType(std::string_view name) {
  if (const std::optional<Precision> type = ParsePrecision(name)) {
    shape = WithType(shape, *type);
  } else {
    unknown_type = name.empty() ? "an unnamed type" : name;
  }
}

absl::Status SheetRow::CheckType() const {
  if (unknown_type.empty()) return absl::OkStatus();
  return absl::UnimplementedError(StrCat("the simulator has no model of ", unknown_type));
}

void SkippedRows::AddWarnings(std::string_view sheet_name,
                              std::vector<std::string>& warnings) const {
  for (const auto& [cause, lines] : lines_) {
    warnings.push_back(sheet_name.empty()
                           ? StrCat("skipped the shape: ", cause)
                           : StrCat(sheet_name, ": skipped ", Counted(std::ssize(lines), "row"),
                                    ", first at line ", lines.front(), ": ", cause));
  }
}

bool HasShapeHeader(std::string_view head) {
  bool found = false;
  ParseCsvDocument(head, [&](const CsvHeader& header) {
    found |= HasShapeColumns(header);
    return HasShapeColumns(header);
  }).IgnoreError();
  return found;
}

absl::StatusOr<ShapeSheet> ParseShapeSheet(std::string_view file_name, std::string_view contents,
                                           std::string_view default_type) {
  ShapeSheet sheet{.name = std::string(BaseName(file_name))};
  if (contents.starts_with("PK\3\4")) {
    return InvalidArgument("%s: it is a workbook or a zip file; save the sheet as CSV", sheet.name);
  }
  const absl::StatusOr<CsvDocument> document = ParseCsvDocument(contents, HasShapeColumns);
  if (!document.ok() && DecodeText(contents).ok() && !HasShapeHeader(contents)) {
    return InvalidArgument("%s: no header with %s", sheet.name, kNeededShapeColumns);
  }
  if (!document.ok()) return WithContext(document.status(), sheet.name);
  sheet.header = document->header;
  if (document->has_escaped) {
    sheet.warnings.push_back(StrCat(sheet.name, ": ", skips::kUndecodableText.one));
  }
  const std::vector<SheetRowKind> kinds =
      ClassifySheetRows(*document, SizeColumnsOf(document->header));
  const std::vector<std::pair<size_t, size_t>> namesakes = NamesakeColumns(document->header);
  std::vector<bool> is_read(document->header.names.size());
  SkippedRows skipped;
  for (size_t i = 0; i < kinds.size(); ++i) {
    const CsvDocument::Row& fields = document->rows[i];
    if (kinds[i] == SheetRowKind::kSummary || kinds[i] == SheetRowKind::kNote) {
      skipped.Add(kinds[i] == SheetRowKind::kNote ? "a note or footer, with no shape"
                                                  : "a total or other summary, and not a shape",
                  fields.line);
      continue;
    }
    if (kinds[i] == SheetRowKind::kMaybeTotal) {
      sheet.warnings.push_back(StrCat(sheet.name, ": line ", fields.line,
                                      " was read as a shape, but its sizes are the sums of those "
                                      "above; remove it if it is a total"));
    }
    absl::StatusOr<SheetRow> row = ReadSheetRow(document->header, fields, default_type, &is_read);
    if (!row.ok()) return WithContext(row.status(), StrCat(sheet.name, ": line ", fields.line));
    for (const auto& [first, second] : namesakes) {
      if (!is_read[first] || fields.fields[first] == fields.fields[second]) continue;
      return InvalidArgument("%s: line %d: columns %d and %d are both called %s, and differ",
                             sheet.name, fields.line, first + 1, second + 1,
                             sheet.header.names[first]);
    }
    sheet.rows.push_back(*std::move(row));
  }
  skipped.AddWarnings(sheet.name, sheet.warnings);
  return sheet;
}

}  // namespace purlin
