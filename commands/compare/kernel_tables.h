// The tables of a comparison that have a row for each kernel.
//
// They are filled candidate by candidate, so that each candidate's kernels can be freed at once.
// Only eight bytes stay in memory for each kernel of each source, and the rest waits on disk.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "analysis/compare/comparison.h"
#include "report/report.h"
#include "report/spilled_rows.h"

namespace purlin {

class KernelTables {
 public:
  explicit KernelTables(size_t candidates) : candidates_(candidates) {}

  // For each candidate, in their order.
  absl::Status Add(const Comparison& comparison);
  // Adds `kernels`, `changes`, `evidence` and `renamed`. `unit` is that of the times.
  absl::Status AddTo(Report& report, const std::string& baseline, const std::string& unit) &&;

 private:
  // By name: the kernel's time in the baseline and in each candidate.
  using Totals = std::map<std::string, std::vector<double>, std::less<>>;

  absl::Status AddTotals(const Comparison& comparison);
  void AddSideBySide(Table& table, bool streamed);

  const size_t candidates_;
  std::vector<std::string> names_;
  const std::shared_ptr<Totals> totals_ = std::make_shared<Totals>();
  std::vector<std::shared_ptr<void>> held_;  // the memory of `totals_`
  int64_t changed_ = 0;
  const std::shared_ptr<ScratchSpace> space_ = std::make_shared<ScratchSpace>();
  SpilledRows changes_{space_};
  SpilledRows figures_{space_};
  SpilledRows pairs_{space_};
};

}  // namespace purlin
