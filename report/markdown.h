// A report as Markdown, warnings included, fit for a pull request. Users' text is never markup.
#pragma once

#include "report/output.h"
#include "report/report.h"
#include "report/text.h"

namespace purlin {

// Of the options, only `decimals` plays a part.
absl::Status RenderMarkdown(const Report& report, TextOptions options, const Output::Sink& sink);

}  // namespace purlin
