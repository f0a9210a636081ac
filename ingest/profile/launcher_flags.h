// What is known about each parallel launcher's command line.
#pragma once

#include <optional>
#include <string_view>

namespace purlin {

// Lists have blanks between their words, and flags stand without their dashes.
struct LauncherSyntax {
  std::string_view names;
  std::string_view rank_variables;  // the first that is set counts
  std::string_view rank_count_flags;
  std::string_view switches;
  std::string_view one_value;
  std::string_view two_values;
  bool joins_short_flags = false;       // -lN2 is -l -N 2
  bool takes_several_programs = false;  // with a colon between them
  int operands = 0;                     // between a wrapper's flags and its command

  // How many of the following words belong to a flag such as "--ntasks"; empty if it is unknown.
  std::optional<int> ValuesOf(std::string_view word) const;
};

// By a program's base name, which may end as in mpirun.openmpi. Null if it is no launcher.
const LauncherSyntax* FindLauncher(std::string_view name);

// The same for a command that only runs another, such as env or timeout.
const LauncherSyntax* FindWrapper(std::string_view name);

// Whether `word` is one of the list's.
bool IsListed(std::string_view list, std::string_view word);

}  // namespace purlin
