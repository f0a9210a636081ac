// Figures and names as they stand in a sentence, and the table that holds a report's sentences.
#pragma once

#include <cmath>
#include <string>

#include "base/strings.h"
#include "gpu/kernel_names.h"
#include "report/report.h"

namespace purlin {

// "27%", "4.2%", "0.31%".
inline std::string Percent(double percent) {
  const double size = std::abs(percent);
  if (size > 0 && size < 0.005)
    return absl::StrFormat(
        "%.*f%%", std::min(12, 1 - static_cast<int>(std::floor(std::log10(size)))), percent);
  const bool whole = size == std::floor(size) || (size >= 9.95 && (size < 99 || size > 100));
  return absl::StrFormat("%.*f%%", whole ? 0 : size >= 0.995 ? 1 : 2, percent);
}

inline std::string SignedPercent(double percent) {
  return StrCat(percent < 0 ? "−" : "+", Percent(std::round(100 * std::abs(percent)) / 100));
}

inline std::string BriefName(std::string_view kernel) {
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

inline Cell TextOrNull(std::string_view text) { return text.empty() ? Cell() : Cell(text); }

}  // namespace purlin
