// Roofline Extractor's columns, shared by the tables per kernel and per dispatch.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/roofline/figures.h"
#include "analysis/roofline/plan.h"
#include "report/report.h"

namespace purlin {

// Makes a row, and if given `columns` their heads too, so that the two cannot drift apart.
class RowWriter {
 public:
  explicit RowWriter(std::vector<Column>* columns = nullptr) : columns_(columns) {}

  // People see the columns that are shown. The name comes in pieces, joined only for the heads.
  template <typename... Pieces>
  void Add(Cell cell, const Pieces&... name) {
    row_.push_back(std::move(cell));
    if (columns_ != nullptr) columns_->push_back({StrCat(name...), Style::kPlain, true});
  }
  void Show(Cell cell, std::string_view name, Style style = Style::kPlain, bool shown = true) {
    row_.push_back(std::move(cell));
    if (columns_ != nullptr) columns_->push_back({std::string(name), style, !shown});
  }

  Row Take() { return std::exchange(row_, {}); }

 private:
  std::vector<Column>* columns_;
  Row row_;
};

// The counters, and TOTAL_SALU to TOTAL_VALU_OTHER.
void WriteOperations(const Figures& figures, const RooflinePlan& plan, RowWriter& row);
// AI_LDS_TOT to LDS_ALPHA.
void WriteRoofs(const Figures& figures, const Roofline& roofline, const GpuModel& model,
                const RooflinePlan& plan, RowWriter& row);

// "HBM_BW (MI300X)".
std::string LimiterLabel(const Roof& roof, const GpuModel& model);

}  // namespace purlin
