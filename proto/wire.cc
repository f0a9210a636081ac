#include "proto/wire.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"

namespace purlin {
namespace {

using WireFlags = google::protobuf::RepeatedPtrField<pb::Flag>;

void FlagsToWire(const Flags& flags, WireFlags& out) {
  for (const auto& [name, values] : flags.all()) {
    pb::Flag& flag = *out.Add();
    flag.set_name(ToValidUtf8(name));
    const bool text = std::ranges::all_of(values, IsValidUtf8);
    (text ? flag.mutable_values() : flag.mutable_raw_values())->Add(values.begin(), values.end());
  }
}

Flags FlagsFromWire(const WireFlags& wire) {
  Flags flags;
  for (const pb::Flag& flag : wire) {
    flags.Add(flag.name(), {flag.values().begin(), flag.values().end()});
    flags.Add(flag.name(), {flag.raw_values().begin(), flag.raw_values().end()});
  }
  return flags;
}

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

}  // namespace

absl::Status NotStored(const Source& source) {
  return InvalidArgument(
      "a server reads only job:NAME, bundle:NAME and jobs:LABEL=VALUE, and '%s' is none of them",
      source.name);
}

absl::StatusOr<pb::QueryRequest> ToWire(const Query& query) {
  pb::QueryRequest request;
  request.set_command(query.command);
  FlagsToWire(query.flags, *request.mutable_flags());
  for (const Source& source : query.sources) {
    if (!source.is_stored()) return NotStored(source);
    pb::StoredSource& wire = *request.add_sources();
    wire.set_name(ToValidUtf8(source.ToString()));
    FlagsToWire(source.flags, *wire.mutable_flags());
  }
  return request;
}

absl::StatusOr<Query> FromWire(const pb::QueryRequest& request) {
  Query query = {.command = request.command(), .flags = FlagsFromWire(request.flags())};
  for (const pb::StoredSource& wire : request.sources()) {
    Source& source = query.sources.emplace_back(Source::Parse(wire.name()));
    if (!source.is_stored()) return NotStored(source);
    source.flags = FlagsFromWire(wire.flags());
  }
  return query;
}

bool HasStreams(const Report& report) {
  return !report.attachments.empty() ||
         std::ranges::any_of(report.tables, [](const Table& table) { return !!table.stream; });
}

absl::Status SendReport(const Report& report, const std::string& handle, const PartSink& sink) {
  for (const Table& table : report.tables) {
    const bool deferred = table.stream && !handle.empty();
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
    part.mutable_attachment()->set_deferred(!handle.empty());
    RETURN_IF_ERROR(sink(part));
    if (handle.empty()) RETURN_IF_ERROR(SendData(attachment, sink));
  }
  part.mutable_end()->set_exit_status(report.exit_status);
  part.mutable_end()->set_handle(handle);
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

void ReportReceiver::AddTable(const pb::ReportPart::Table& head) {
  pb::DeferredRequest request;
  request.set_table(report_.tables.size());
  Table& table = report_.AddTable(head.id(), head.title(), {});
  for (const pb::ReportPart::Column& column : head.columns()) {
    table.columns.push_back({column.name(), static_cast<Style>(column.style()), column.hidden()});
  }
  table.total_rows = head.has_total_rows() ? head.total_rows() : kAllRows;
  table.hidden = head.hidden();
  table.shown_rows = head.has_shown_rows() ? head.shown_rows() : kAllRows;
  table.note = head.note();
  table.view = head.view();
  if (!head.deferred()) return;
  table.stream = [fetch = fetch_, request, columns = table.columns.size()](const RowSink& sink) {
    bool enough = false;
    const absl::Status status = fetch(request, [&](const pb::ReportPart& part) {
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
  request.set_attachment(report_.attachments.size());
  Attachment& attachment = report_.attachments.emplace_back(Attachment{.name = head.name()});
  data_ = std::make_shared<std::string>();
  if (head.deferred()) {
    attachment.stream = [fetch = fetch_, request](const ByteSink& sink) {
      return fetch(request, [&](const pb::ReportPart& part) { return sink(part.data()); });
    };
  } else {
    attachment.stream = [data = data_](const ByteSink& sink) { return sink(*data); };
  }
}

absl::Status ReportReceiver::Add(const pb::ReportPart& part) {
  if (part.has_table()) {
    AddTable(part.table());
  } else if (part.has_rows()) {
    if (report_.tables.empty()) return DataLoss("a report has rows before any table");
    Table& table = report_.tables.back();
    for (const auto& row : part.rows().rows()) {
      table.rows.push_back(RowFromWire(row, table.columns.size()));
    }
  } else if (part.has_warning()) {
    report_.warnings.push_back(part.warning());
  } else if (part.has_attachment()) {
    AddAttachment(part.attachment());
  } else if (part.has_data()) {
    if (data_ == nullptr) return DataLoss("a report has data before any attachment");
    *data_ += part.data();
  } else if (part.has_end()) {
    report_.exit_status = part.end().exit_status();
    ended_ = true;
  }
  return absl::OkStatus();
}

absl::StatusOr<Report> ReportReceiver::Finish() && {
  if (!ended_) return DataLoss("the report is cut short");
  return std::move(report_);
}

}  // namespace purlin
