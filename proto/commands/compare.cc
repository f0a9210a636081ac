#include "proto/commands/commands.h"

namespace purlin {

CommandSpec CompareCommand() {
  return CommandSpec{
      .name = "compare",
      .summary = "The kernels of two or more jobs side by side; the first is the baseline",
      .fewest_sources = 2,
      .examples = {"purlin compare ./before ./after", "purlin compare job:monday job:tuesday"},
  }
      .With(SourceFlags())
      .With(OutputFlags())
      .With(ServerFlags());
}

}  // namespace purlin
