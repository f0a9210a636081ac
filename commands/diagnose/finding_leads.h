// What a finding is about, taken apart, so that a page or a script can follow it to the evidence
// without reading its sentences.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/diagnose/diagnosis.h"

namespace purlin {

struct FindingLead {
  // rank, host, kernel, shape (an operator with its shape), collective, copy, code (an operator,
  // a range, a function or a call on the host), module, or function (where it comes from).
  std::string_view kind;
  std::string name;
};

// Within a kind, what takes the most time comes first.
std::vector<FindingLead> LeadsOfFinding(const StepFinding& finding);

}  // namespace purlin
