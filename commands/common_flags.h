// The flags that many commands share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "commands/flags.h"

namespace purlin {

struct SourceOptions {
  std::optional<int64_t> rank;
  std::string arch;
  std::string member;
};
extern const FlagTable<SourceOptions> kSourceFlags;

// A page of each table that has a row per launch.
struct PagingOptions {
  std::optional<int64_t> offset;
  std::optional<int64_t> limit;

  bool given() const { return offset || limit; }
};
extern const FlagTable<PagingOptions> kPagingFlags;

enum class OutputFormat { kTerminal, kJson, kMarkdown, kText, kCsv, kDatabase, kHtml };

struct OutputOptions {
  OutputFormat format = OutputFormat::kTerminal;
  std::string name;
  std::vector<std::string> tables;  // if not empty, only these
  int decimals = 2;
  bool quiet = false;

  bool prints() const { return format <= OutputFormat::kMarkdown; }
};
extern const FlagTable<OutputOptions> kOutputFlags;

// What is not given here comes from the environment (client/connect.h).
struct ConnectionOptions {
  std::optional<std::string> server;
  std::optional<std::string> token_file;
  std::optional<std::string> team;
  std::optional<std::string> tls_authority;
};
extern const FlagTable<ConnectionOptions> kConnectionFlags;

// The time after which the query is stopped.
extern const FlagTable<std::optional<Milliseconds>> kTimeoutFlag;

// The two groups that the help lists apart.
std::vector<FlagSpec> OutputFlags();
std::vector<FlagSpec> ServerFlags();
// Those of sources, and both groups.
std::vector<FlagSpec> AnalysisFlags();

}  // namespace purlin
