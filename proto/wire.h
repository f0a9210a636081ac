// Queries and reports to and from their messages (wire.proto). A report that has made the journey
// renders to the same bytes.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "proto/messages.h"
#include "proto/query.h"
#include "proto/wire.pb.h"
#include "report/report.h"

namespace purlin {

// Rows and bytes travel in messages of about this size.
inline constexpr size_t kPartBytes = 256 << 10;

// The refusal of a local path by a server.
absl::Status NotStored(const Source& source);

// Both refuse a source that is not stored.
absl::StatusOr<pb::QueryRequest> ToWire(const Query& query);
absl::StatusOr<Query> FromWire(const pb::QueryRequest& request);

using PartSink = std::function<absl::Status(const pb::ReportPart&)>;
using ByteSink = std::function<absl::Status(std::string_view)>;

// Whether the report has a streamed table or an attachment.
bool HasStreams(const Report& report);

// With a `handle`, streamed tables and attachments are only announced, as deferred.
absl::Status SendReport(const Report& report, const std::string& handle, const PartSink& sink);
absl::Status SendDeferred(const Report& report, const pb::DeferredRequest& request,
                          const PartSink& sink);

// Puts a report together from its parts.
class ReportReceiver {
 public:
  // Gives the parts of what was deferred. The report's streams call it, and keep it alive.
  using Fetch = std::function<absl::Status(pb::DeferredRequest, const PartSink&)>;
  explicit ReportReceiver(Fetch fetch) : fetch_(std::move(fetch)) {}

  absl::Status Add(const pb::ReportPart& part);
  bool ended() const { return ended_; }
  absl::StatusOr<Report> Finish() &&;

 private:
  void AddTable(const pb::ReportPart::Table& head);
  void AddAttachment(const pb::ReportPart::Attachment& head);

  Fetch fetch_;
  Report report_;
  std::shared_ptr<std::string> data_;  // of the latest attachment
  bool ended_ = false;
};

}  // namespace purlin
