// A report as Markdown, warnings included, fit for a pull request. Users' text is never markup.
#pragma once

#include "gateway/render/output.h"
#include "gateway/render/text.h"
#include "proto/report.h"

namespace purlin {

// Of the options, only `decimals` plays a part.
absl::Status RenderMarkdown(const Report& report, TextOptions options, const Output::Sink& sink);

}  // namespace purlin
