// The commands and their flags, declared once as data. The command line, its help and the HTTP
// routes are all made from these. Every name here is a promise.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/query.h"

namespace purlin {

inline constexpr size_t kMostSources = 1000;  // of one query

struct FlagSpec {
  enum class Takes {
    kNothing,
    kOne,
    kOptional,  // --gui [PORT]
    kRepeated,  // one value each time: --label a=1 --label b=2
    kMany,      // -b 2 12 17
  };
  enum class Use {
    kQuery,          // goes to the analysis
    kPerSource,      // the same if given once; repeated, each goes to the source before it
    kClient,         // never leaves the client, and HTTP refuses it
    kFile,           // the client sends the file: Flags::Files
    kFolderOfFiles,  // the same for every file below a folder, named by relative path
    kSource,         // each value is a source
    kMarkedSource,   // the same, and each has this flag among its own
    kBundleFolder,   // each value is a folder with a job in each subfolder
    kPartOfSource,   // a further local path of the latest source, or the first of a new one
  };

  std::string_view names;  // "-k,--kernel"
  std::string_view help;
  Takes takes = Takes::kNothing;
  std::string_view value_name;
  Use use = Use::kQuery;
  std::vector<std::string_view> choices;  // if not empty, the allowed values, in any case
  std::string_view implied;  // if not empty, the value of a flag that is given without one

  // The first long name without its dashes, as Flags knows it.
  std::string_view key() const;
};

struct CommandSpec {
  enum class Arguments { kNone, kSources, kWords };

  std::string_view name;
  std::string_view summary;
  Arguments arguments = Arguments::kSources;
  std::string_view arguments_help;
  size_t fewest_sources = 0;
  size_t most_sources = SIZE_MAX;
  std::vector<FlagSpec> flags;
  std::vector<std::string_view> examples;
  bool needs_server = false;  // even with no stored source
  // For scripts written for another tool: an unknown flag and its values are skipped with a
  // warning.
  bool warns_of_unknown_flags = false;

  CommandSpec&& With(std::span<const FlagSpec> more) &&;
  // By any of its names, without dashes.
  const FlagSpec* FindFlag(std::string_view name) const;
};

// Groups of flags that many commands share.
std::span<const FlagSpec> SourceFlags();     // -D, --rank, --arch
std::span<const FlagSpec> OutputFlags();     // --output-format, --output-name, --decimal, paging
std::span<const FlagSpec> ServerFlags();     // --server, --token-file, --team, --tls-ca
std::span<const FlagSpec> JobChoiceFlags();  // --label, --since, --until

// The commands that only read and return a report. Each is also the route /api/v1/NAME.
std::span<const CommandSpec> ReportCommands();
const CommandSpec* FindReportCommand(std::string_view name);
// The queries about what a server holds, which are routes too.
std::span<const CommandSpec> ListingCommands();
// Among both kinds; null if there is none.
const CommandSpec* FindQueryCommand(std::string_view name);

// Checks the number of sources, the flags' names and their choices, which it spells as the
// specification does.
absl::Status ValidateQuery(const CommandSpec& command, Query& query);
absl::Status ValidateFlags(const CommandSpec& command, Flags& flags);

}  // namespace purlin
