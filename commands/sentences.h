// Figures and names as they stand in a sentence, and the table that holds a report's sentences.
#pragma once

#include <string>

#include "analysis/percent.h"
#include "base/strings.h"
#include "gpu/kernel_names.h"
#include "report/report.h"
#include "report/row_writer.h"

namespace purlin {

// Short enough for a sentence.
inline std::string AbbreviatedKernelName(std::string_view kernel) {
  const std::string name(kernel);
  return FitKernelNames({&name, 1}, 60)[0];
}

inline std::string GpuHours(double hours) {
  return hours >= 1
             ? GroupDigits(absl::StrFormat("%.*f", hours < 100 ? 1 : 0, hours)) + " GPU hours"
             : HumanDuration(hours * 3.6e12) + " of GPU time";
}

// Rows are a heading and its text.
inline Table& AddFindings(Report& report, std::string title) {
  Table& table =
      report.AddTable("findings", std::move(title), {{"Heading"}, {"Text", Style::kProse}});
  table.view = "labelled";
  return table;
}

}  // namespace purlin
