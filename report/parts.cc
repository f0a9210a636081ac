#include "report/parts.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/utf8.h"

namespace purlin {
namespace {

// Rows and bytes travel in messages of about this size: large enough that the cost of a message
// does not show, and far below gRPC's default limit of 4 MB.
constexpr size_t kPartBytes = 256 << 10;

using ByteSink = std::function<absl::Status(std::string_view)>;

void CellToWire(const Cell& cell, pb::ReportCell& out) {
  const Cell::Value& value = cell.value();
  if (const auto* text = std::get_if<std::string>(&value)) {
    *(IsValidUtf8(*text) ? out.mutable_text() : out.mutable_raw_text()) = *text;
  } else if (const auto* number = std::get_if<double>(&value)) {
    out.set_number(*number);
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    out.set_integer(*integer);
  } else if (const auto* truth = std::get_if<bool>(&value)) {
    out.set_truth(*truth);
  }
}

Cell CellFromWire(const pb::ReportCell& cell) {
  if (cell.has_text()) return cell.text();
  if (cell.has_number()) return cell.number();
  if (cell.has_integer()) return cell.integer();
  if (cell.has_truth()) return cell.truth();
  if (cell.has_raw_text()) return cell.raw_text();
  return {};
}

// Renderers rely on a cell for every column, whatever was sent.
Row RowFromWire(const pb::ReportPart::Row& wire, size_t columns) {
  Row row;
  row.reserve(columns);
  for (const pb::ReportCell& cell : wire.cells()) row.push_back(CellFromWire(cell));
  row.resize(std::max(row.size(), columns));
  return row;
}

pb::ReportPart HeadOf(const Table& table, bool deferred) {
  pb::ReportPart part;
  pb::ReportPart::Table& head = *part.mutable_table();
  head.set_id(ToValidUtf8(table.id));
  head.set_title(ToValidUtf8(table.title));
  for (const Column& column : table.columns) {
    pb::ReportPart::Column& wire = *head.add_columns();
    wire.set_name(ToValidUtf8(column.name));
    wire.set_style(static_cast<int>(column.style));
    wire.set_hidden(column.hidden);
  }
  if (table.total_rows != kAllRows) head.set_total_rows(table.total_rows);
  head.set_hidden(table.hidden);
  if (table.shown_rows != kAllRows) head.set_shown_rows(table.shown_rows);
  head.set_note(ToValidUtf8(table.note));
  head.set_view(table.view);
  head.set_deferred(deferred);
  return part;
}

absl::Status SendRows(const Table& table, const PartSink& sink) {
  pb::ReportPart part;
  size_t bytes = 0;
  absl::Status sent;
  RETURN_IF_ERROR(table.ForEachRow([&](const Row& row) {
    pb::ReportPart::Row& wire = *part.mutable_rows()->add_rows();
    for (const Cell& cell : row) {
      CellToWire(cell, *wire.add_cells());
      bytes += cell.text().size();
    }
    bytes += 16 * (row.size() + 1);
    if (bytes < kPartBytes) return true;
    sent = sink(part);
    part.mutable_rows()->Clear();
    bytes = 0;
    return sent.ok();
  }));
  return sent.ok() && bytes > 0 ? sink(part) : sent;
}

absl::Status SendData(const Attachment& attachment, const PartSink& sink) {
  pb::ReportPart part;
  std::string& data = *part.mutable_data();
  RETURN_IF_ERROR(attachment.stream([&](std::string_view bytes) -> absl::Status {
    while (!bytes.empty()) {
      const std::string_view piece = bytes.substr(0, kPartBytes - data.size());
      data += piece;
      bytes.remove_prefix(piece.size());
      if (data.size() < kPartBytes) break;
      RETURN_IF_ERROR(sink(part));
      data.clear();
    }
    return absl::OkStatus();
  }));
  return data.empty() ? absl::OkStatus() : sink(part);
}

// Puts a report together from its parts.
struct ReportReceiver {
  absl::Status Add(const pb::ReportPart& part);
  void AddTable(const pb::ReportPart::Table& head);
  void AddAttachment(const pb::ReportPart::Attachment& head);

  Report report;
  // Set after the last part. The report's streams share it, and keep it alive.
  std::shared_ptr<DeferredParts> deferred = std::make_shared<DeferredParts>();
  std::shared_ptr<std::string> data;  // of the latest attachment
  bool ended = false;
};

void ReportReceiver::AddTable(const pb::ReportPart::Table& head) {
  pb::DeferredRequest request;
  request.set_table(report.tables.size());
  Table& table = report.AddTable(head.id(), head.title(), {});
  for (const pb::ReportPart::Column& column : head.columns()) {
    table.columns.push_back({column.name(), static_cast<Style>(column.style()), column.hidden()});
  }
  table.total_rows = head.has_total_rows() ? head.total_rows() : kAllRows;
  table.hidden = head.hidden();
  table.shown_rows = head.has_shown_rows() ? head.shown_rows() : kAllRows;
  table.note = head.note();
  table.view = head.view();
  if (!head.deferred()) return;
  table.stream = [fetch = deferred, request, columns = table.columns.size()](const RowSink& sink) {
    bool enough = false;
    const absl::Status status = (*fetch)(request, [&](const pb::ReportPart& part) {
      enough = !std::ranges::all_of(part.rows().rows(), [&](const pb::ReportPart::Row& row) {
        return sink(RowFromWire(row, columns));
      });
      return enough ? absl::CancelledError("no more rows are wanted") : absl::OkStatus();
    });
    return enough ? absl::OkStatus() : status;
  };
}

void ReportReceiver::AddAttachment(const pb::ReportPart::Attachment& head) {
  pb::DeferredRequest request;
  request.set_attachment(report.attachments.size());
  Attachment& attachment = report.attachments.emplace_back(Attachment{.name = head.name()});
  data = std::make_shared<std::string>();
  if (head.deferred()) {
    attachment.stream = [fetch = deferred, request](const ByteSink& sink) {
      return (*fetch)(request, [&](const pb::ReportPart& part) { return sink(part.data()); });
    };
  } else {
    attachment.stream = [data = data](const ByteSink& sink) { return sink(*data); };
  }
}

absl::Status ReportReceiver::Add(const pb::ReportPart& part) {
  if (part.has_table()) {
    AddTable(part.table());
  } else if (part.has_rows()) {
    if (report.tables.empty()) return DataLoss("a report has rows before any table");
    Table& table = report.tables.back();
    for (const auto& row : part.rows().rows()) {
      table.rows.push_back(RowFromWire(row, table.columns.size()));
    }
  } else if (part.has_warning()) {
    report.warnings.push_back(part.warning());
  } else if (part.has_attachment()) {
    AddAttachment(part.attachment());
  } else if (part.has_data()) {
    if (data == nullptr) return DataLoss("a report has data before any attachment");
    *data += part.data();
  } else if (part.has_end()) {
    report.exit_status = part.end().exit_status();
    ended = true;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SendReport(const Report& report, bool defer, const PartSink& sink) {
  for (const Table& table : report.tables) {
    const bool deferred = table.stream && defer;
    RETURN_IF_ERROR(sink(HeadOf(table, deferred)));
    if (!deferred) RETURN_IF_ERROR(SendRows(table, sink));
  }
  pb::ReportPart part;
  for (const std::string& warning : report.warnings) {
    part.set_warning(ToValidUtf8(warning));
    RETURN_IF_ERROR(sink(part));
  }
  for (const Attachment& attachment : report.attachments) {
    part.mutable_attachment()->set_name(ToValidUtf8(attachment.name));
    part.mutable_attachment()->set_deferred(defer);
    RETURN_IF_ERROR(sink(part));
    if (!defer) RETURN_IF_ERROR(SendData(attachment, sink));
  }
  part.mutable_end()->set_exit_status(report.exit_status);
  return sink(part);
}

absl::Status SendDeferred(const Report& report, const pb::DeferredRequest& request,
                          const PartSink& sink) {
  if (request.has_table() && request.table() < report.tables.size()) {
    return SendRows(report.tables[request.table()], sink);
  }
  if (request.has_attachment() && request.attachment() < report.attachments.size()) {
    return SendData(report.attachments[request.attachment()], sink);
  }
  return InvalidArgument("the report has no such table or attachment");
}

absl::StatusOr<DeferredParts> ToParts(Report report, bool defer, const PartSink& sink) {
  RETURN_IF_ERROR(SendReport(report, defer, sink));
  const bool has_streams =
      !report.attachments.empty() ||
      std::ranges::any_of(report.tables, [](const Table& table) { return !!table.stream; });
  if (!defer || !has_streams) return DeferredParts();
  return DeferredParts(std::bind_front(SendDeferred, std::move(report)));
}

absl::StatusOr<Report> FromParts(
    const std::function<absl::StatusOr<DeferredParts>(const PartSink&)>& send) {
  ReportReceiver receiver;
  ASSIGN_OR_RETURN(DeferredParts deferred,
                   send([&](const pb::ReportPart& part) { return receiver.Add(part); }));
  if (!receiver.ended) return DataLoss("the report is cut short");
  *receiver.deferred = deferred ? std::move(deferred) : [](const auto&, const auto&) {
    return DataLoss("the report announces rows or data that were never sent");
  };
  return std::move(receiver.report);
}

}  // namespace purlin
