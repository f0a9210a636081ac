// A report to and from the messages in which it travels (ReportPart in proto/wire.proto). A report
// that has made the journey renders to the same bytes.
//
// A streamed table or an attachment has no bound on its size. It can be deferred: the parts then
// only announce it, and its rows or data are sent if the receiver reads them.
#pragma once

#include <functional>

#include "proto/wire.h"
#include "report/report.h"

namespace purlin {

absl::Status SendReport(const Report& report, bool defer, const PartSink& sink);
absl::Status SendDeferred(const Report& report, const pb::DeferredRequest& request,
                          const PartSink& sink);

// SendReport, for a report that lives on in the result if anything of it was deferred.
absl::StatusOr<DeferredParts> ToParts(Report report, bool defer, const PartSink& sink);

// The reverse: `send` gives its argument the parts, as ToParts does.
absl::StatusOr<Report> FromParts(
    const std::function<absl::StatusOr<DeferredParts>(const PartSink&)>& send);

}  // namespace purlin
