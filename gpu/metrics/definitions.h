// The files in gpu/data/metrics, as they apply to one architecture. docs/metric-definitions.md
// describes their format.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "gpu/metrics/catalogue.h"

namespace purlin {

// One figure, defined once however many tables list it.
struct QuantityDefinition {
  std::string unit;
  std::string definition;  // "X per Y", "X of Y", "count X", "mean X" or "value X"
  std::string meaning;
  std::string peak = "None";  // from the clock and the number of units
  std::string roof = "None";  // from roofline.csv
};

struct MetricRowLayout {
  std::vector<std::string_view> labels;  // the title, then the text columns
  std::string quantity;
  bool blank = false;  // listed, though this architecture cannot measure it
};

struct TableLayout {
  std::string_view number;
  std::string_view key;
  std::string_view title;
  std::vector<std::string> heads;
  std::vector<std::string_view> flags;
  std::vector<MetricRowLayout> rows;
};

struct BlockLayout {
  MetricBlock block;  // without tables
  std::vector<TableLayout> tables;
};

struct MetricDefinitions {
  FormulaTerms terms;  // $denom among them
  std::map<std::string, QuantityDefinition, std::less<>> quantities;
  std::vector<BlockLayout> blocks;
};

absl::StatusOr<MetricDefinitions> ReadMetricDefinitions(const MetricOptions& options);

// "gfx115x" for "gfx1151" and its kin; any other name as it is.
std::string MetricFamily(std::string_view arch);

// "per kernel" and so on: what $normUnit stands for.
std::string_view NormalisationText(Normalisation normalisation);

// The reducer that a box chart's column applies to `per_launch`; empty for any other head.
std::string BoxFormula(std::string_view head, std::string_view per_launch);

}  // namespace purlin
