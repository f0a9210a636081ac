// The sentences of `ranks`.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "analysis/ranks/imbalance.h"
#include "report/report.h"

namespace purlin {

inline constexpr std::array<std::string_view, kStragglerCauses> kStragglerCauseNames = {
    "slower hardware", "more work", "host gaps", "network", "late arrival"};

// `job_name` is empty unless the job is one of a bundle.
void AddImbalanceFindings(const JobImbalance& imbalance, const ImbalanceOptions& options,
                          const std::string& job_name, Table& findings);

}  // namespace purlin
