#include "ingest/formats/csv/counter_fields.h"

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "base/strings.h"
#include "ingest/formats/csv/workload_files.h"
#include "ingest/paths.h"

namespace purlin {
namespace {

constexpr auto kBlocks =
    std::to_array<std::string_view>({"SQ", "SQC", "SQG", "TA", "TD", "TCP", "TCC", "TCA", "GRBM",
                                     "SPI", "CPC", "CPF", "GDS", "GL1A", "GL1C", "GL2C", "GCEA"});

std::string_view BlockOf(std::string_view name) { return name.substr(0, name.find_first_of("_ ")); }

// Undoes a spreadsheet user's "sq waves" or "TCC_HIT_SUM".
std::string UsualSpelling(std::string_view name) {
  if (!NamesHardwareBlock(name)) return std::string(name);
  std::string usual = BlockOf(name) == Upper(BlockOf(name)) ? std::string(name) : Upper(name);
  std::ranges::replace(usual, ' ', '_');
  for (const std::string_view total : {"_SUM", "_AVR"}) {
    if (usual.ends_with(total))
      usual.replace(usual.size() - total.size(), total.size(), Lower(total));
  }
  return usual;
}

}  // namespace

bool NamesHardwareBlock(std::string_view name) {
  const std::string_view block = BlockOf(name);
  return block.size() < name.size() &&
         std::ranges::any_of(kBlocks, [&](auto known) { return EqualsIgnoringCase(block, known); });
}

std::string CounterName(std::string_view name, std::string_view file_name) {
  std::string usual = UsualSpelling(Trim(name));
  if (usual != "SQ_ACCUM_PREV_HIRES") return usual;
  // It adds up whichever level counter its pass chose, and only a file's name says which.
  const std::string_view level = LevelCounterOf(file_name);
  if (!level.empty()) return StrCat(level, "_ACCUM");
  return IsWorkloadFileName(file_name) ? "" : usual;
}

std::optional<double> ParseCounterValue(std::string_view field, const CsvHeader& header) {
  if (const std::optional<double> value = header.ParseNumber(field)) return value;
  return Trim(field).empty() ? std::optional(kNullDouble) : std::nullopt;
}

}  // namespace purlin
