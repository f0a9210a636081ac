// Evaluates metric formulas over the launches of a job. The caller chooses the launches, and the
// evaluator does the rest: shared subexpressions, threads, workers, and the further passes that
// nested reducers, exact quantiles and unevenly measured counters need.
//
//   FormulaQuery query{.formulas = {&*cell.formula}, .variables = {{"cu_per_gpu", 304}}};
//   absl::StatusOr<std::vector<QueryResult>> results = EvaluateFormulas(source, {query});
//   double value = (*results)[0][0].values[0].value;  // Query 0, group 0, formula 0.
//
// A formula is evaluated on the launches that have all its counters. Within a shape (a kernel with
// its launch sizes) those launches stand for the rest. Where no launch of a shape has them all, the
// shape's job-wide mean of each counter is used, and extremes, deviations and quantiles are null.
// Threads, workers and vector width never change a digit.

#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gpu/metrics/formula.h"

namespace purlin {

// The selected launches of a few ranks, in row groups of up to about 2,048. Several threads call it
// at once.
class LaunchValues {
 public:
  virtual ~LaunchValues() = default;

  virtual size_t RowGroups() const = 0;

  // For each launch of a row group (which may have none), the job-wide number of its shape. Number
  // shapes densely from 0. The span must last as long as this object.
  virtual std::span<const uint32_t> Shapes(size_t row_group) const = 0;

  // A handle for a counter or one of kLaunchColumns, or -1 if these ranks lack it. The evaluator
  // itself tries OtherSpelling.
  virtual int Find(const std::string& name) const = 0;

  // Fills `values`, which is as long as Shapes(row_group), with NaN where nothing was measured.
  virtual absl::Status Read(int column, size_t row_group, std::span<double> values) const = 0;

  // In a weighted bundle, how much these launches count in sums and means.
  virtual double Weight() const { return 1; }
};

struct LaunchSource;  // launch_source.h
struct GroupResult;

struct FormulaQuery {
  enum class Grouping : uint8_t {
    kJob,     // One group.
    kShapes,  // Groups as `group_of_shape` says: one for each kernel, say.
    kRanks,   // A group for each rank, evaluated as if it were the whole job.
  };

  std::vector<const Formula*> formulas;
  // Without `$`: the columns of sysinfo.csv, and those of roofline.csv as "HBMBw_empirical_peak".
  // One that is absent or 0 is unknown, and nulls what depends on it. num_xcd defaults to 1.
  std::map<std::string, double> variables;
  Grouping grouping = Grouping::kJob;
  // For kShapes: every shape's group, numbered from 0, or -1 to leave the shape out.
  std::vector<int32_t> group_of_shape;
  // Required for kRanks alone: takes each rank's result in turn. The query's answer is empty.
  std::function<void(size_t rank, const GroupResult&)> take_rank;
};

struct FormulaValue {
  double value = std::numeric_limits<double>::quiet_NaN();  // NaN is null. Never infinite.
  // How many of the group's launches have all the formula's counters: its coverage.
  int64_t measured_launches = 0;
  // Whether launches that lack a counter were made up for, by their like or from means.
  bool estimated = false;
  // Whether NOISE_CLAMP hid a negative difference of 1% or more: the passes disagree.
  bool clamped = false;
};

struct GroupResult {
  int64_t launches = 0;
  std::vector<FormulaValue> values;     // One for each formula.
  std::map<size_t, std::string> texts;  // By formula, for those that are a CONCAT.
};

using QueryResult = std::vector<GroupResult>;

// Both are judgements between memory and time, and change no digit.
struct EvaluatorLimits {
  // Past this, quantiles take further passes in place of more memory.
  size_t quantile_bytes = size_t{512} << 20;
  // The same over several ranks, where memory must not grow with their number.
  size_t job_quantile_bytes = size_t{64} << 20;
};

// Answers all the queries in the same passes over `source`.
absl::StatusOr<std::vector<QueryResult>> EvaluateFormulas(const LaunchSource& source,
                                                          const std::vector<FormulaQuery>& queries,
                                                          const EvaluatorLimits& limits = {});

}  // namespace purlin
