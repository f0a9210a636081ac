#include "analysis/fleet/fleet.h"
#include "analysis/ranks/ranks.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/invocation.h"
#include "commands/job_choice.h"

namespace purlin {

using enum FlagSpec::Takes;

Command RanksCommand() {
  CommandSpec spec =
      CommandSpec{
          .name = "ranks",
          .summary = "Which ranks hold a job up, why, and at what cost",
          .max_sources = 1,
          .flags = {{"--host", "Also show whether this host's GPUs were slow in other stored jobs",
                     kOne, "NAME"}},
          .examples = {"purlin ranks ./output", "purlin ranks job:train-0412 --host node117"},
      }
          .With(AnalysisFlags());
  return {.spec = std::move(spec), .answer = ReportRanks, .prepare = [](Invocation& invocation) {
            invocation.needs_server =
                invocation.query.sources.empty() && invocation.query.flags.Has("host");
            return absl::OkStatus();
          }};
}

Command RegressionsCommand() {
  CommandSpec spec =
      CommandSpec{
          .name = "regressions",
          .summary =
              "What has become slower in each series of stored jobs, since when and at what cost",
          .arguments = CommandSpec::Arguments::kNone,
          .max_sources = 0,
          .flags = {{"--between", "Judge every series across a change of one label", kOne,
                     "K=OLD,K=NEW"},
                    {"--series", "Only this series, with all its runs", kOne, "NAME"}},
          .examples = {"purlin regressions --since 30d",
                       "purlin regressions --between rocm=7.0,rocm=7.1"},
          .needs_server = true,
      }
          .With(kJobChoiceFlags.specs())
          .With(OutputFlags())
          .With(ServerFlags());
  return {.spec = std::move(spec), .answer = ReportRegressions};
}

Command TopCommand() {
  CommandSpec spec =
      CommandSpec{
          .name = "top",
          .summary = "Where the fleet's GPU hours go, and how many could be recovered",
          .arguments = CommandSpec::Arguments::kNone,
          .max_sources = 0,
          .flags =
              {{"--by",
                "Group by kernel (the default), family, team, gpu, job, or the name of a label",
                kOne, "WHAT"}},
          .examples = {"purlin top --since 7d", "purlin top --by user --label partition=mi300"},
          .needs_server = true,
      }
          .With(kJobChoiceFlags.specs())
          .With(OutputFlags())
          .With(ServerFlags());
  return {.spec = std::move(spec), .answer = ReportTop};
}

}  // namespace purlin
