// What vLLM and SGLang write into the names of their steps' annotations.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "analysis/operators/activity.h"

namespace purlin {

// The requests of one phase, with sums over them of their query and key lengths.
struct RequestSums {
  int64_t requests = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t queries_squared = 0;
  int64_t queries_by_keys = 0;
};

struct ServingStep {
  int64_t tokens = 0;
  // All zero if the name gives only the number of tokens.
  RequestSums prefill;
  RequestSums decode;
};

// Reads "execute_32_context_0(sq0sk0sqsq0sqsk0)_generation_32(sq32sk900sqsq32sqsk900)",
// "execute_context_1(100)_generation_8(8)" and "step[DECODE bs=32]".
std::optional<ServingStep> ParseServingStep(std::string_view name);

// The range around `span` that says most about its step, or kNoSpan.
int32_t FindServingStep(const Activity& activity, int32_t span);

}  // namespace purlin
