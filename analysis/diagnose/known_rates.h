// How fast a kernel is known to be able to run: by the simulator, by the sizes of its tensors, or
// by its counters.
#pragma once

#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "analysis/diagnose/diagnosis.h"
#include "base/members.h"

namespace purlin {

struct ShapeEfficiencies;

// By NameOfShape: the share of its measured time that a call is known to need.
using KnownRates = std::map<std::string, std::pair<double, KnownRate>>;

KnownRates RatesOfShapes(const ShapeEfficiencies& shapes);

// The kernels' distances from their roofs, as `roofline` gives them.
class CountedKernels {
 public:
  // Gives what `run(counted)` does. Measuring takes scans of its own, which only a workload with
  // counters needs. So `run` is first tried without, and again if Covers has failed in it.
  template <typename Run>
  static auto With(const Workload& workload, const DiagnosisOptions& options, Run run)
      -> std::invoke_result_t<Run, const CountedKernels&> {
    CountedKernels counted;
    if (auto result = run(counted); !absl::IsAborted(result.status())) return result;
    RETURN_IF_ERROR(counted.Measure(workload, options));
    return run(counted);
  }

  // Aborted if the rank has counters, and nothing was measured.
  absl::Status Covers(const Rank& rank) const;
  // For each event, the share of its time that its counted work needs. Empty without counters that
  // give a roofline.
  absl::StatusOr<std::vector<double>> SharesOf(const Rank& rank, const Activity& activity) const;

 private:
  absl::Status Measure(const Workload& workload, const DiagnosisOptions& options);

  PURLIN_MEMBERS(measured_, time_at_roof_);
  bool measured_ = false;
  std::map<std::string, double> time_at_roof_;  // as a share of the kernel's time
};

}  // namespace purlin
