#include "analysis/compare/compare.h"
#include "commands/command.h"
#include "commands/common_flags.h"
#include "commands/compare/check_steps.h"

namespace purlin {
namespace {

using enum FlagSpec::Takes;
using enum FlagSpec::Use;

std::vector<FlagSpec> BaselineFlags() {
  static const std::vector<FlagSpec> flags = {
      {"--baseline",
       "Earlier runs; jobs:LABEL=VALUE means the latest 20 since the last accepted change", kMany,
       "SOURCE", kMarkedSource},
      {"--max-slowdown", "A change of the job's time counts from this size (default 2%)", kOne,
       "PERCENT"},
      {"--windowed",
       "The sources were cut from longer runs by the clock: judge their steps or rate of work"},
  };
  return flags;
}

}  // namespace

Command CompareCommand() {
  CommandSpec spec =
      CommandSpec{
          .name = "compare",
          .summary = "What changed from the first source to each of the others, where and why",
          .min_sources = 2,
          .flags = {{"--max-kernel-slowdown",
                     "Where noise is unknown, a kernel's change counts from this size (default 5%)",
                     kOne, "PERCENT"}},
          .examples = {"purlin compare ./before ./after",
                       "purlin compare job:monday job:tuesday job:friday",
                       "purlin compare ./new --baseline ./run1 ./run2 ./run3"},
      }
          .With(BaselineFlags())
          .With(AnalysisFlags());
  return {.spec = std::move(spec), .answer = CompareSources};
}

Command CheckCommand() {
  CommandSpec spec =
      CommandSpec{
          .name = "check",
          .summary =
              "A CI gate: exit 1 if the source is slower than its baseline, and 3 if that cannot "
              "be "
              "judged",
          .arguments_help = "SOURCE --baseline SOURCE...",
          .min_sources = 1,
          .flags =
              {
                  {"--max-kernel-slowdown",
                   "Also fail if any kernel is slower than this per launch", kOne, "PERCENT"},
                  {"--same", "Judge only if this label is the same in all runs", kRepeated,
                   "LABEL"},
                  {"--max-missing",
                   "Judge only if at most this share of ranks is missing (default 5%)", kOne,
                   "PERCENT"},
                  {"--wait", "Wait this long for job:NAME to arrive and be sealed", kOne,
                   "DURATION", kClient},
              },
          .examples = {"purlin check job:pr-812 --baseline jobs:series=nightly --wait 10m "
                       "--output-format md",
                       "purlin check ./new --baseline ./run1 ./run2 ./run3 --max-slowdown 1%"},
      }
          .With(BaselineFlags())
          .With(AnalysisFlags());
  return {.spec = std::move(spec), .answer = CheckSource, .prepare = AwaitCandidate};
}

}  // namespace purlin
