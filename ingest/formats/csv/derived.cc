
#include "base/csv.h"
#include "ingest/formats/csv/csv_formats.h"

namespace purlin {
namespace {

bool IsDerivedHeader(const CsvHeader& header) {
  const bool roofline_dump = header.Has("TOTAL_OPS") && header.Find({"LIMITER", "PEAK"});
  const bool statistics = header.Has("Calls") && header.Find({"TotalDurationNs", "AverageNs"});
  const bool top_kernels =
      header.Has("Count") && header.Find({"Sum(ns)", "Sum(us)", "Sum(ms)", "Sum(s)"});
  const bool operators = header.Has("Operator_Name") && header.Has("Context_Id");
  const bool dispatch_list =
      header.Has("Dispatch_ID") && header.Has("Rank") && header.Has("Job") &&
      header.Find({"Duration(ns)", "Duration(us)", "Duration(ms)", "Duration(s)"});
  return dispatch_list || roofline_dump || statistics || top_kernels || operators;
}

bool IsDerived(const InputFile& file) {
  return file.name() == "pmc_dispatch_info.csv" || FindCsvHeader(file.head, IsDerivedHeader);
}

}  // namespace

const Format kDerivedCsvFormat = {"derived_csv", IsDerived, nullptr};

}  // namespace purlin
