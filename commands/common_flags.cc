#include "commands/common_flags.h"

namespace purlin {
namespace {

void BindSourceFlags(FlagSet& flags, SourceOptions& options) {
  flags.AddUnbound("-D,--directory", "DIR", "Read each subfolder as one job of a bundle")
      .Repeated()
      .As(FlagSpec::Use::kBundleFolder);
  flags.Add("--member", options.member, "JOB", "Keep only this job of a bundle");
  flags.Add("--rank", options.rank, "N", "Keep only this rank");
  flags.Add("--arch", options.arch, "MODEL", "The GPU model, where the files do not settle it");
}

void BindPagingFlags(FlagSet& flags, PagingOptions& options) {
  flags.Add("--offset", options.offset, "N", "Start tables that have a row per launch at this row");
  flags.Add("--limit", options.limit, "N",
            "Keep at most this many rows of tables that have a row per launch");
}

void BindOutputFlags(FlagSet& flags, OutputOptions& options) {
  flags.AddChoice("--output-format", options.format, "FORMAT",
                  "stdout, json and md print; the others write --output-name",
                  {"stdout", "json", "md", "txt", "csv", "db", "html"});
  flags.Add("--output-name", options.name, "NAME",
            "Name or path of the output, without its extension");
  flags.Add("--table", options.tables, "ID", "Keep only these tables, and show all their rows");
  flags.Add("--decimal", options.decimals, "N", "Digits after the point, for people (default 2)")
      .Range(0, std::numeric_limits<double>::max_digits10);
  flags.Add("-q,--quiet", options.quiet, "No progress bar and no notes; warnings stay");
}

void BindConnectionFlags(FlagSet& flags, ConnectionOptions& options) {
  flags.Add("--server", options.server, "HOST:PORT[,...]",
            "The server's gRPC address (default $PURLIN_SERVER)");
  flags.Add("--token-file", options.token_file, "FILE",
            "A file that holds the token (default: the value of $PURLIN_TOKEN)");
  flags.Add("--team", options.team, "TEAM",
            "The team to act for, with an admin's or agent's token (default $PURLIN_TEAM)");
  flags.Add("--tls-ca", options.tls_authority, "FILE",
            "Use TLS, and trust this authority, or `system` (default $PURLIN_TLS_CA)");
}

void BindTimeoutFlag(FlagSet& flags, std::optional<Milliseconds>& limit) {
  flags.Add("--query-timeout", limit, "DURATION", "Stop the query if it takes longer than this")
      .Range(1);
}

std::vector<FlagSpec> Concatenated(std::vector<FlagSpec> flags, const std::vector<FlagSpec>& more) {
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

}  // namespace

const FlagTable<SourceOptions> kSourceFlags = {BindSourceFlags, FlagSpec::Use::kPerSource};
const FlagTable<PagingOptions> kPagingFlags = {BindPagingFlags};
const FlagTable<OutputOptions> kOutputFlags = {BindOutputFlags, FlagSpec::Use::kClient};
const FlagTable<ConnectionOptions> kConnectionFlags = {BindConnectionFlags, FlagSpec::Use::kClient};

const FlagTable<std::optional<Milliseconds>> kTimeoutFlag = {BindTimeoutFlag,
                                                             FlagSpec::Use::kClient};

std::vector<FlagSpec> OutputFlags() {
  return Concatenated(kOutputFlags.specs(), kPagingFlags.specs());
}

std::vector<FlagSpec> ServerFlags() { return kConnectionFlags.specs(); }

std::vector<FlagSpec> AnalysisFlags() {
  const std::vector<FlagSpec> of_query = Concatenated(kSourceFlags.specs(), kTimeoutFlag.specs());
  return Concatenated(Concatenated(of_query, OutputFlags()), ServerFlags());
}

}  // namespace purlin
