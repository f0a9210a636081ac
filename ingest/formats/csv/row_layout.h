// What the columns of a file with one row for each launch hold.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ingest/formats/csv/launch_columns.h"
#include "ingest/formats/format.h"

namespace purlin {

// `header` must outlive this, and have a kernel name.
struct RowLayout {
  RowLayout(const InputFile& input, const CsvHeader& columns);

  // Columns `first` to `first + count` are either all counters or all something else.
  struct Stretch {
    size_t first;
    size_t count;
    bool counters;
  };

  const InputFile& file;
  const CsvHeader& header;
  LaunchColumns launch;
  std::vector<Stretch> stretches;
  std::vector<std::string> counters;  // their names, from left to right
};

}  // namespace purlin
