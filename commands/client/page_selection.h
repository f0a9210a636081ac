// What a command line tells the web page: its sources' names, and what it chose of each.
#pragma once

#include <string>
#include <vector>

#include "proto/query.h"
#include "report/report.h"

namespace purlin {

// A different name for each source. Of a path it keeps only the last part, or as many as tell it
// from the others, since a file is for sending on.
std::vector<std::string> ShownNames(const std::vector<Source>& sources);

// A parameter of the page's address, as gateway/web/src/selection.ts reads it.
struct SelectionParameter {
  std::string name;
  std::string value;

  bool operator==(const SelectionParameter&) const = default;
};
std::vector<SelectionParameter> SelectionOfSource(const Query& query, size_t source);

// The hidden table `selection`, from which a file states its filters. A row names its source
// unless all sources have it.
void AddSelectionTable(const Query& query, Report& report);

}  // namespace purlin
