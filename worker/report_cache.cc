#include "worker/report_cache.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "report/parts.h"

namespace purlin {
namespace {

// A larger report would push many others out of the cache. The value is a judgement.
constexpr size_t kMaxReportBytes = 64 << 20;
// About half a megabyte of rows, which is more than a terminal or a page shows at first.
constexpr int kCachedPartsPerTable = 2;

struct CachedStreams {
  absl::Status Send(const pb::DeferredRequest& request, const PartSink& sink) {
    int sent = 0;
    for (const pb::CachedReport::Start& start : starts) {
      if (!request.has_table() || start.table() != request.table()) continue;
      for (const pb::ReportPart& part : start.parts()) RETURN_IF_ERROR(sink(part));
      if (start.whole()) return absl::OkStatus();
      sent = start.parts_size();
    }
    if (!remade) {
      ASSIGN_OR_RETURN(Report whole, remake());
      remade = StreamsOf(std::move(whole));
    }
    // The same rows make the same parts.
    return SendDeferred(*remade, request, [&](const pb::ReportPart& part) {
      return sent-- > 0 ? absl::OkStatus() : sink(part);
    });
  }

  google::protobuf::RepeatedPtrField<pb::CachedReport::Start> starts;
  std::function<absl::StatusOr<Report>()> remake;
  std::optional<Report> remade;
};

}  // namespace

absl::StatusOr<std::string> EncodeReport(const Report& report) {
  // Messages in a row are one message, and as bytes they take a fraction of the memory.
  std::string bytes;
  pb::CachedReport piece;
  const auto append = [&] {
    piece.AppendToString(&bytes);
    piece.Clear();
    return bytes.size() <= kMaxReportBytes ? absl::OkStatus()
                                           : absl::ResourceExhaustedError("the report is large");
  };
  RETURN_IF_ERROR(SendReport(report, /*defer=*/true, [&](const pb::ReportPart& part) {
    *piece.add_parts() = part;
    return append();
  }));
  for (uint32_t table = 0; table < report.tables.size(); ++table) {
    if (!report.tables[table].stream) continue;
    pb::CachedReport::Start& start = *piece.add_starts();
    start.set_table(table);
    pb::DeferredRequest request;
    request.set_table(table);
    const absl::Status sent = SendDeferred(report, request, [&](const pb::ReportPart& part) {
      *start.add_parts() = part;
      return start.parts_size() < kCachedPartsPerTable ? absl::OkStatus()
                                                       : absl::CancelledError("");
    });
    if (start.parts_size() < kCachedPartsPerTable) RETURN_IF_ERROR(sent);
    start.set_whole(sent.ok());
    RETURN_IF_ERROR(append());
  }
  return bytes;
}

Report StreamsOf(Report report) {
  for (Table& table : report.tables) table.rows = std::vector<Row>();
  return report;
}

absl::StatusOr<Report> DecodeReport(const std::string& bytes,
                                    std::function<absl::StatusOr<Report>()> remake) {
  pb::CachedReport cached;
  if (!cached.ParseFromString(bytes)) return DataLoss("a stored report is malformed");
  const auto rest = std::make_shared<CachedStreams>();
  rest->starts.Swap(cached.mutable_starts());
  rest->remake = std::move(remake);
  return FromParts([&](const PartSink& sink) -> absl::StatusOr<DeferredParts> {
    for (const pb::ReportPart& part : cached.parts()) RETURN_IF_ERROR(sink(part));
    return DeferredParts(std::bind_front(&CachedStreams::Send, rest));
  });
}

}  // namespace purlin
