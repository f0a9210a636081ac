#include "proto/commands/commands.h"

namespace purlin {

CommandSpec AnalyzeCommand() {
  using enum FlagSpec::Takes;
  using enum FlagSpec::Use;
  return CommandSpec{
      .name = "analyze",
      .summary = "Kernel statistics and the list of dispatches",
      .fewest_sources = 1,
      .most_sources = 1,
      .flags =
          {
              {"-p,--path", "A source, as an alternative to naming it first", kMany, "SOURCE",
               kSource},
              {"-b,--block", "The blocks to show; 0 is the kernel statistics", kMany, "ID",
               kPerSource},
              {"--max-stat-num", "Rows shown of each table in block 0 (default 10)", kOne, "N"},
          },
      .examples = {"purlin analyze ./output", "purlin analyze job:nightly-412 --rank 3"},
  }
      .With(SourceFlags())
      .With(OutputFlags())
      .With(ServerFlags());
}

}  // namespace purlin
