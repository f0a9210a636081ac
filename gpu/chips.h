// The figures that counter formulas need about each Instinct GPU, from the catalogue
// (catalogue.h). They complete the agent info of rocprofv3, and sysinfo.csv is checked against
// them.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace purlin {

// By the column names of sysinfo.csv.
using GpuFigures = std::map<std::string, double>;

struct Chip {
  std::string name;   // "MI300X"
  std::string gfx;    // "gfx942"
  std::string peaks;  // the GpuModel whose empirical ceilings it shares; may be empty
  std::vector<int64_t> ids;
  GpuFigures figures;

  // The figures of a partition that has this many of the dies.
  GpuFigures FiguresOfDies(int dies) const;
};

std::span<const Chip> Chips();

// Case, blanks and dashes are ignored. Null if there is none.
const Chip* FindChip(std::string_view name);

// What a profiler says about a GPU. Empty and 0 mean not stated.
struct ChipClues {
  std::string_view gfx;
  std::string_view product;  // "AMD Instinct MI300X VF", "MI300X_A1"
  int64_t id = 0;
  int compute_units = 0;
};

// The chips that fit best: one as a rule, several that the clues cannot tell apart, or none.
std::vector<const Chip*> IdentifyChip(const ChipClues& clues);

}  // namespace purlin
