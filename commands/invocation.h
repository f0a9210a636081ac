// A parsed command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/input_files.h"
#include "proto/query.h"
#include "report/output.h"
#include "report/report.h"

namespace purlin {

class OutputDatabase;

// Exit statuses. `check` adds 1 and 3.
inline constexpr int kExitDone = 0;
inline constexpr int kExitError = 2;

struct Invocation {
  Query query;                     // with the contents of the files that flags name
  Flags client;                    // the flags that stay on this machine
  OutputOptions output;            // read from `client`
  std::vector<std::string> words;  // for a command whose arguments are not sources
  InputFiles inputs;               // as far as they are known yet

  bool wants_version = false;

  // Writes a report into the web page, which the gateway has. `sources` are names to show.
  absl::Status (*render_page)(const Report& report, const std::string& command,
                              const std::vector<std::string>& sources,
                              const Output::Sink& sink) = nullptr;

  // A command's `prepare` may set the rest.
  // For --output-format db, in place of a table for each of the report's.
  absl::Status (*fill_database)(const Report& report, const Query& query,
                                OutputDatabase& database) = nullptr;
  bool needs_server = false;
  std::optional<Report> answer;  // in place of asking the query
};

}  // namespace purlin
