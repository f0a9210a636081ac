// Several sources' analyses as one report. The first is the baseline. Metrics are paired by their
// stable names, so the sources may come from different GPUs.
//
// Each source is analysed where its shards are. What is compared comes from there as a typed
// outline (proto/analysis.proto), and the source's own tables are only laid out anew.
#pragma once

#include <string>
#include <vector>

#include "proto/analysis.pb.h"
#include "proto/messages.h"
#include "report/report.h"

namespace purlin {

struct ComparedSource {
  std::string name;
  std::string filters;
  Report report;
  pb::SourceOutline outline;
};

// The outline travels as the report's last table, which crosses gRPC and the cache like any other.
void AttachOutline(const pb::SourceOutline& outline, Report& report);
absl::StatusOr<pb::SourceOutline> DetachOutline(Report& report);

// Columns and tables of the second source end in "#2", and so on. People see each table's main
// column, or with `all_columns` those that the sources' own tables show.
Report SideBySide(std::vector<ComparedSource> sources, bool all_columns);

}  // namespace purlin
