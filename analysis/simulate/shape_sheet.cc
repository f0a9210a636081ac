#include "analysis/simulate/shape_sheet.h"

#include <algorithm>
#include <optional>

#include "analysis/simulate/sheet_footers.h"
#include "base/byte_stream.h"
#include "base/strings.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

using Spellings = std::initializer_list<std::string_view>;

const Spellings kMColumn = {"m"};
const Spellings kNColumn = {"n"};
const Spellings kKColumn = {"k"};
const Spellings kHeadsColumn = {"heads_q", "H_Q"};
const Spellings kQueriesColumn = {"seq_q", "N_Q"};
const Spellings kHeadSizeColumn = {"head_dim_qk", "head_dim", "d_h"};

// Reads the fields of one row, and keeps the first error.
class RowReader {
 public:
  RowReader(const CsvHeader& header, const CsvDocument::Row& row) : header_(header), row_(row) {}

  std::string_view Text(Spellings names) const {
    const std::optional<size_t> column = header_.Find(names);
    return column ? row_.fields[*column] : std::string_view();
  }

  int64_t Size(Spellings names, std::optional<int64_t> fallback = std::nullopt) {
    const std::string_view text = Text(names);
    const std::optional<int64_t> size = text.empty() ? fallback : header_.ParseInteger(text);
    if (!size) Refuse(names, text, "a whole number that fits 64 bits");
    if (header_.delimiter != ',' && size > 0 && size < 1000 && text.ends_with(".000")) {
      Refuse(names, text, StrCat("clear: write ", *size, " or ", *size, "000"));
    }
    return size.value_or(0);
  }

  bool Choice(Spellings names, Spellings no, Spellings yes) {
    const std::string text = Lower(Text(names));
    if (std::ranges::count(yes, text) > 0) return true;
    if (!text.empty() && std::ranges::count(no, text) == 0) {
      Refuse(names, text, StrCat(*no.begin(), " or ", *yes.begin()));
    }
    return false;
  }

  bool Switch(Spellings names) {
    return Choice(names, {"0", "0.0", "0,0", "false", "no", "n"},
                  {"1", "1.0", "1,0", "true", "yes", "t", "y"});
  }

  double Time(Spellings names) {
    const std::string_view text = Text(names);
    const Spellings missing = {"", "-", "nan", "na", "n/a", "#n/a", "none", "null"};
    if (std::ranges::count(missing, Lower(text)) > 0) return kNullDouble;
    const std::optional<double> time = header_.ParseNumber(text);
    if (!time || *time <= 0) Refuse(names, text, "a positive number");
    return time.value_or(kNullDouble);
  }

  const absl::Status& status() const { return status_; }

 private:
  void Refuse(Spellings names, std::string_view text, std::string_view expected) {
    status_.Update(InvalidArgument("%s is '%s', not %s", *names.begin(), text, expected));
  }

  const CsvHeader& header_;
  const CsvDocument::Row& row_;
  absl::Status status_;
};

SimulatedShape ReadGemm(RowReader& reader) {
  return GemmShape{.m = reader.Size(kMColumn),
                   .n = reader.Size(kNColumn),
                   .k = reader.Size(kKColumn),
                   .batch = reader.Size({"batch", "B"}, 1),
                   .trans_a = reader.Switch({"trans_a"}),
                   .trans_b = reader.Switch({"trans_b"}),
                   .bias = reader.Switch({"bias"})};
}

SimulatedShape ReadAttention(RowReader& reader) {
  AttentionShape shape;
  shape.backward = reader.Choice({"direction"}, {"fwd", "forward"}, {"bwd", "backward"});
  shape.backward |= reader.Switch({"backward"});
  shape.batch = reader.Size({"batch", "B"}, 1);
  shape.heads_q = reader.Size(kHeadsColumn);
  shape.heads_kv = reader.Size({"heads_kv", "H_KV"}, shape.heads_q);
  shape.seq_q = reader.Size(kQueriesColumn);
  shape.seq_kv = reader.Size({"seq_kv", "N_KV"}, shape.seq_q);
  shape.head_dim_qk = reader.Size(kHeadSizeColumn);
  shape.head_dim_v = reader.Size({"head_dim_v", "d_v"}, shape.head_dim_qk);
  shape.causal = reader.Switch({"causal"});
  shape.library = AttentionLibraryOf(reader.Text({"library"}));
  return shape;
}

// How a sheet states one operation. A further kind of sheet is a further entry here.
struct SheetOperation {
  Spellings sizes[3];  // the columns that it cannot do without
  SimulatedShape (*read)(RowReader& reader);

  bool IsIn(const CsvHeader& header) const {
    return std::ranges::all_of(sizes,
                               [&](Spellings size) { return header.Find(size).has_value(); });
  }
};
const SheetOperation kSheetOperations[] = {
    {{kMColumn, kNColumn, kKColumn}, ReadGemm},
    {{kHeadsColumn, kQueriesColumn, kHeadSizeColumn}, ReadAttention}};

bool HasShapeColumns(const CsvHeader& header) {
  return std::ranges::any_of(kSheetOperations, [&](const auto& each) { return each.IsIn(header); });
}

std::vector<size_t> SizeColumnsOf(const CsvHeader& header) {
  std::vector<size_t> columns;
  for (const SheetOperation& operation : kSheetOperations) {
    for (const Spellings size : operation.sizes) {
      if (const std::optional<size_t> column = header.Find(size)) columns.push_back(*column);
    }
  }
  return columns;
}

// A sheet may mix operations. A row is of the first whose first size it states, or else the last.
SimulatedShape ReadShape(const CsvHeader& header, RowReader& reader) {
  const SheetOperation* found = kSheetOperations;
  for (const SheetOperation& operation : kSheetOperations) {
    if (!operation.IsIn(header)) continue;
    found = &operation;
    if (!reader.Text(operation.sizes[0]).empty()) break;
  }
  return found->read(reader);
}

absl::StatusOr<SheetRow> ReadRow(const CsvHeader& header, const CsvDocument::Row& fields,
                                 std::string_view default_type) {
  RowReader reader(header, fields);
  SheetRow row{.line = fields.line, .fields = fields.fields, .shape = ReadShape(header, reader)};
  const std::string_view stated = reader.Text({"dtype"});
  row.SetType(stated.empty() ? default_type : stated);
  row.gpu = reader.Text({"gpu"});
  row.source = reader.Text({"source"});
  row.measured_us = reader.Time({"measured_us"});
  row.origami_us = reader.Time({"origami_us"});
  RETURN_IF_ERROR(reader.status());
  RETURN_IF_ERROR(ValidateShape(row.shape));
  return row;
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
  ShapeSheet sheet{.name = std::string(file_name.substr(file_name.rfind('/') + 1))};
  const absl::StatusOr<CsvDocument> document = ParseCsvDocument(contents, HasShapeColumns);
  if (!document.ok() && DecodeText(contents).ok() && !HasShapeHeader(contents)) {
    return InvalidArgument("%s: no header with m, n and k, or with heads_q, seq_q and head_dim_qk",
                           sheet.name);
  }
  if (!document.ok()) return WithContext(document.status(), sheet.name);
  sheet.header = document->header;
  if (document->has_escaped) {
    sheet.warnings.push_back(StrCat(sheet.name, ": ", skips::kUndecodableText.one));
  }
  const std::vector<SheetRowKind> kinds =
      ClassifySheetRows(*document, SizeColumnsOf(document->header));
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
    absl::StatusOr<SheetRow> row = ReadRow(document->header, fields, default_type);
    if (!row.ok()) return WithContext(row.status(), StrCat(sheet.name, ": line ", fields.line));
    sheet.rows.push_back(*std::move(row));
  }
  skipped.AddWarnings(sheet.name, sheet.warnings);
  return sheet;
}

}  // namespace purlin
