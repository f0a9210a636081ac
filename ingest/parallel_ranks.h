// A process's ranks in data, pipeline and tensor parallelism, as serving engines put them in names:
// SGLang in files (17.5-TP-1-DP-0.trace.json) and merged traces ([TP01-DP00]), and vLLM in files
// (dp0_pp0_tp1_dcp0_ep0_rank1). Expert ranks are left out, since they only divide the same GPUs.
#pragma once

#include <compare>
#include <optional>
#include <string_view>

namespace purlin {

struct ParallelRanks {
  int data = 0;
  int pipeline = 0;
  int tensor = 0;

  auto operator<=>(const ParallelRanks&) const = default;
};

std::optional<ParallelRanks> ParallelRanksIn(std::string_view name);

}  // namespace purlin
