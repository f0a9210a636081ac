// `purlin agent` and its subcommands.
#pragma once

#include <string>

#include "commands/invocation.h"
#include "ingest/agent/spool.h"
#include "report/report.h"

namespace purlin {

Command AgentCommand();

// Of all captures, or those whose job or folder contains `part`.
absl::StatusOr<Report> AgentStatus(const std::string& spool_folder, const std::string& part);

// Writes a few lines on these shards, and the link to their job, into a new file in `folder`.
absl::Status WriteVerdictFile(const SpooledCapture& spooled, const std::string& folder,
                              const std::string& page_url);

}  // namespace purlin
