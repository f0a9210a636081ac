// The words of users' panels, from Omniperf 1.x to rocprof-compute 3.8.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "gpu/metrics/catalogue.h"

namespace purlin {

class PanelVocabulary {
 public:
  PanelVocabulary(FormulaTerms terms, const MetricCatalogue& built_in,
                  const std::vector<std::string>& measured_counters);

  // Gives old names their current form. `coll_level`, if any, names the side file whose
  // SQ_ACCUM_PREV_HIRES the formula means.
  absl::StatusOr<Formula> Parse(std::string_view text, std::string_view coll_level) const;

  // The counters (without any channel) and `$variables` that are probably misspelt.
  std::vector<std::string> UnknownNames(const Formula& formula) const;

 private:
  FormulaTerms terms_;
  std::set<std::string> counters_;
};

// Whether a column under this head holds formulas, not text.
bool IsFormulaHead(std::string_view head);
bool IsPercentOfPeakHead(std::string_view head);

// "(Req + $normUnit)" becomes "Req per wave".
std::string UnitText(std::string_view text, Normalisation normalisation);

// "Scalar work (F32)" becomes "scalar_work_f32".
std::string Slug(std::string_view title);

// Where `word` first stands whole in `text`, or npos.
size_t FindWord(std::string_view text, std::string_view word);

}  // namespace purlin
