#include "commands/registry.h"

namespace purlin {

using enum FlagSpec::Takes;

CommandSpec RanksCommand() {
  return CommandSpec{
      .name = "ranks",
      .summary = "Which ranks hold a job up, why, and at what cost",
      .most_sources = 1,
      .flags = {{"--host", "Also show whether this host's GPUs were slow in other stored jobs",
                 kOne, "NAME"}},
      .examples = {"purlin ranks ./output", "purlin ranks job:train-0412 --host node117"},
  }
      .With(SourceFlags())
      .With(OutputFlags())
      .With(ServerFlags());
}

CommandSpec RegressionsCommand() {
  return CommandSpec{
      .name = "regressions",
      .summary =
          "What has become slower in each series of stored jobs, since when and at what cost",
      .arguments = CommandSpec::Arguments::kNone,
      .most_sources = 0,
      .flags = {{"--between", "Judge every series across a change of one label", kOne,
                 "K=OLD,K=NEW"},
                {"--series", "Only this series, with all its runs", kOne, "NAME"}},
      .examples = {"purlin regressions --since 30d",
                   "purlin regressions --between rocm=7.0,rocm=7.1"},
      .needs_server = true,
  }
      .With(JobChoiceFlags())
      .With(OutputFlags())
      .With(ServerFlags());
}

CommandSpec TopCommand() {
  return CommandSpec{
      .name = "top",
      .summary = "Where the fleet's GPU hours go, and how many could be recovered",
      .arguments = CommandSpec::Arguments::kNone,
      .most_sources = 0,
      .flags = {{"--by",
                 "Group by kernel (the default), family, team, gpu, job, or the name of a label",
                 kOne, "WHAT"}},
      .examples = {"purlin top --since 7d", "purlin top --by user --label partition=mi300"},
      .needs_server = true,
  }
      .With(JobChoiceFlags())
      .With(OutputFlags())
      .With(ServerFlags());
}

}  // namespace purlin
