#include <filesystem>
#include <random>

#include "base/strings.h"
#include "cli/agent/commands.h"
#include "cli/log.h"
#include "cli/service/push.h"
#include "commands/client/connect.h"
#include "commands/client/duration_flag.h"
#include "ingest/paths.h"
#include "proto/names.h"
#include "proto/rpc/client.h"

namespace purlin {
namespace {

absl::StatusOr<int64_t> Megabytes(const Flags& flags, std::string_view name, double fallback,
                                  double least) {
  ASSIGN_OR_RETURN(const double megabytes, flags.Number(name, fallback, least, 1e9));
  return static_cast<int64_t>(megabytes * 1e6);
}

absl::Status ReadFolders(const Flags& flags, AgentOptions& options) {
  if (!flags.Has("spool") || (!flags.Has("watch") && !flags.Has("capture-dir")))
    return InvalidArgument("the agent needs --spool DIR, and --watch DIR or --capture-dir DIR");
  std::vector<std::string> all;
  const auto resolve = [&](const std::string& given) -> absl::StatusOr<std::string> {
    std::error_code error;
    std::filesystem::path path = std::filesystem::absolute(given, error);
    if (!error) path = std::filesystem::weakly_canonical(path, error);
    if (error) return SystemError(error.value(), StrCat("'", given, "'"));
    if (!path.has_filename()) path = path.parent_path();
    if (!path.has_filename()) return InvalidArgument("the agent cannot take all of %s", given);
    for (const std::string& other : all) {
      if (IsWithin(path.native(), other) || IsWithin(other, path.native()))
        return InvalidArgument("%s and %s overlap; give each a folder of its own", other, given);
    }
    return all.emplace_back(path);
  };
  ASSIGN_OR_RETURN(options.spool_folder, resolve(flags.Text("spool")));
  if (flags.Has("capture-dir")) {
    ASSIGN_OR_RETURN(options.capture_folder, resolve(flags.Text("capture-dir")));
  }
  for (const std::string& folder : flags.Texts("watch")) {
    ASSIGN_OR_RETURN(options.watched_folders.emplace_back(), resolve(folder));
  }
  return absl::OkStatus();
}

absl::Status ReadLimits(const Flags& flags, AgentOptions& options) {
  const Milliseconds least(10);
  ASSIGN_OR_RETURN(options.pause, DurationFlag(flags, "every", options.pause, least));
  ASSIGN_OR_RETURN(options.settle, DurationFlag(flags, "settle", options.settle));
  ASSIGN_OR_RETURN(options.abandon, DurationFlag(flags, "abandon-after", options.abandon));
  ASSIGN_OR_RETURN(options.keep_dropped, DurationFlag(flags, "keep-dropped", options.keep_dropped));
  ASSIGN_OR_RETURN(options.longest_backoff,
                   DurationFlag(flags, "max-backoff", 24 * options.pause, least));
  ASSIGN_OR_RETURN(options.most_spool_bytes, Megabytes(flags, "spool-mb", 2000, 0.001));
  ASSIGN_OR_RETURN(options.max_capture_bytes, Megabytes(flags, "capture-mb", 20000, 0));
  Confinement& limits = options.confinement;
  ASSIGN_OR_RETURN(limits.memory_bytes, Megabytes(flags, "memory-mb", 1500, 1));
  ASSIGN_OR_RETURN(limits.threads, flags.Int("threads", limits.threads, 1, 64));
  ASSIGN_OR_RETURN(limits.time, DurationFlag(flags, "read-time", limits.time, least));
  return absl::OkStatus();
}

// The token is read anew each time, so that it can be replaced under a running agent.
absl::StatusOr<std::unique_ptr<PushApi>> ConnectForTeam(const Flags& flags,
                                                        const std::string& team) {
  ASSIGN_OR_RETURN(ServerAccess access, ServerAccessOf(flags));
  access.credentials.team = team;
  // Or every node would go to the first worker.
  std::vector<std::string> addresses;
  for (const std::string_view address : Split(access.addresses, ','))
    addresses.emplace_back(address);
  std::shuffle(addresses.begin(), addresses.end(), std::random_device());
  ASSIGN_OR_RETURN(std::unique_ptr<PushApi> server,
                   ConnectToServer(Join(addresses, ","), access.credentials, access.tls));
  return server;
}

}  // namespace

absl::StatusOr<AgentOptions> AgentOptionsOf(const Flags& flags) {
  AgentOptions options;
  RETURN_IF_ERROR(ReadFolders(flags, options));
  RETURN_IF_ERROR(ReadLimits(flags, options));
  ASSIGN_OR_RETURN(options.site.settings, JobSettingsOf(flags));
  options.site.parse_label = ParseLabel;
  options.site.max_labels = kMaxLabels;
  for (const std::string& text : flags.Texts("team-rule")) {
    ASSIGN_OR_RETURN(options.team_rules.emplace_back(), TeamRule::Parse(text));
    RETURN_IF_ERROR(WithContext(CheckTeam(options.team_rules.back().team), "--team-rule"));
  }
  ASSIGN_OR_RETURN(const ServerAccess access, ServerAccessOf(flags));
  options.team = access.credentials.team;
  if (!options.team.empty()) RETURN_IF_ERROR(CheckTeam(options.team));
  // This dials nothing, and finds a misspelt address.
  RETURN_IF_ERROR(ConnectForTeam(flags, options.team).status());
  options.connect = [flags](const std::string& team) { return ConnectForTeam(flags, team); };
  options.page_url = flags.Text("page-url");
  if (flags.Has("page-url") && !options.page_url.starts_with("http"))
    return InvalidArgument("--page-url starts with http:// or https://, unlike '%s'",
                           options.page_url);
  options.log = Log;
  return options;
}

}  // namespace purlin
