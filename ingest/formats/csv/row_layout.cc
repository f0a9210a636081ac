#include "ingest/formats/csv/row_layout.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/strings.h"
#include "ingest/formats/csv/counter_fields.h"
#include "ingest/paths.h"

namespace purlin {
namespace {

// Joining passes gives a column that comes again the pass's number, or _x and _y.
std::string_view WithoutJoinSuffix(std::string_view name) {
  const size_t mark = name.rfind('_');
  if (mark == std::string_view::npos) return name;
  const std::string_view suffix = name.substr(mark + 1);
  return NumberNamed(suffix) || suffix == "x" || suffix == "y" ? name.substr(0, mark) : name;
}

// As C prints one, or as a spreadsheet does: #DIV/0!.
bool IsFailedDivision(std::string_view field) {
  if (field.starts_with('-')) field.remove_prefix(1);
  return field.starts_with('#') || EqualsIgnoringCase(field, "nan") ||
         EqualsIgnoringCase(field, "inf");
}

// Each column's first field that says whether the column holds numbers or text, or nothing.
std::vector<std::string> FirstValues(const InputFile& file, const CsvHeader& header,
                                     size_t kernel) {
  const auto stream = StringStream(file.head);
  Skips ignored;
  CsvRows rows(*stream, header, kernel, ignored);
  std::vector<std::string> values(header.names.size());
  for (size_t found = 0; found < values.size() && rows.Next();) {
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string_view field = rows.fields()[i];
      if (!values[i].empty() || IsUnstatedField(field) || IsFailedDivision(field)) continue;
      values[i] = field;
      ++found;
    }
  }
  return values;
}

// For each column, the name of its counter, or nothing.
std::vector<std::string> CounterNames(const InputFile& file, const CsvHeader& header,
                                      size_t kernel) {
  std::vector<std::string> names(header.names.size());
  if (header.Find({"Kind", "Grid_Size_X"})) return names;  // a trace of rocprofv3
  const std::vector<std::string> first_values = FirstValues(file, header, kernel);
  const absl::flat_hash_set<std::string> all(header.names.begin(), header.names.end());
  absl::flat_hash_set<std::string> taken;
  for (size_t i = 0; i < names.size(); ++i) {
    std::string name = header.names[i];
    std::ranges::replace(name, ' ', '_');
    const std::string stem(WithoutJoinSuffix(name));
    // The number in SQC_DCACHE_REQ_READ_4 is a size.
    if (stem != name && all.contains(stem) && stem != "SQC_DCACHE_REQ_READ") continue;
    // A derived counter, such as L2CacheHit, may have any name.
    if (!NamesHardwareBlock(name) &&
        (LaunchColumns::Describes(name) || LaunchColumns::Describes(stem) ||
         Contains(header.names[i], " ") ||
         !ParseDouble(header.PlainNumber(first_values[i], /*whole=*/false)))) {
      continue;
    }
    name = CounterName(name, file.name());
    if (taken.insert(name).second) names[i] = name;
  }
  return names;
}

}  // namespace

RowLayout::RowLayout(const InputFile& input, const CsvHeader& columns)
    : file(input), header(columns), launch(columns) {
  std::vector<std::string> names = CounterNames(file, header, launch.kernel());
  for (size_t i = 0; i < names.size(); ++i) {
    const bool is_counter = !names[i].empty();
    if (stretches.empty() || stretches.back().counters != is_counter) {
      stretches.push_back({i, 0, is_counter});
    }
    ++stretches.back().count;
    if (is_counter) counters.push_back(std::move(names[i]));
  }
}

}  // namespace purlin
