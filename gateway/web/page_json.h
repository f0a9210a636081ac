// A report in the page's layout, which is no promise: the page and the server change together.
//
// Rows are arrays, and columns carry their styles. A kernel's cell is [N], for `names[N]`, and
// `short_names[N]` is a short form that is distinct within the report.
#pragma once

#include "report/output.h"
#include "report/report.h"

namespace purlin {

absl::Status RenderPageJson(const Report& report, const Output::Sink& sink);

}  // namespace purlin
