// The flags that the commands which read traces share.
#pragma once

#include <string>
#include <vector>

#include "commands/flags.h"

namespace purlin {

inline void BindStepRangeFlag(FlagSet& flags, std::vector<std::string>& step_ranges) {
  flags
      .Add("--step-range", step_ranges, "NAME",
           "Ranges with this name are steps; * and ? match any text")
      .Repeated();
}

inline void BindCaptureFolderFlag(FlagSet& flags) {
  flags
      .AddUnbound("--capture_folder", "DIR",
                  "vLLM's or SGLang's graph captures, if not within the source")
      .As(FlagSpec::Use::kPartOfSource);
}

}  // namespace purlin
