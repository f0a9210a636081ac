#include "analysis/operators/serving_step.h"

#include <re2/re2.h>

namespace purlin {

std::optional<ServingStep> ParseServingStep(std::string_view name) {
  if (!name.starts_with("execute_") && !name.starts_with("step[")) return std::nullopt;
  static const LazyRE2 with_sums = {
      R"(execute_(\d+)_context_(\d+)\(sq(\d+)sk(\d+)sqsq(\d+)sqsk(\d+)\))"
      R"(_generation_(\d+)\(sq(\d+)sk(\d+)sqsq(\d+)sqsk(\d+)\).*)"};
  static const LazyRE2 with_tokens = {
      R"(execute_(?:\d+_)?context_\d+\((\d{1,9})\)_generation_\d+\((\d{1,9})\).*)"};
  static const LazyRE2 with_batch = {R"((?:execute_|step\[.*(?:bs|toks)=)(\d+)[_\]].*)"};
  const re2::StringPiece text(name.data(), name.size());
  ServingStep step;
  RequestSums& p = step.prefill;
  RequestSums& d = step.decode;
  if (RE2::FullMatch(text, *with_sums, &step.tokens, &p.requests, &p.queries, &p.keys,
                     &p.queries_squared, &p.queries_by_keys, &d.requests, &d.queries, &d.keys,
                     &d.queries_squared, &d.queries_by_keys)) {
    return step;
  }
  int64_t first = 0;
  int64_t second = 0;
  if (RE2::FullMatch(text, *with_tokens, &first, &second) ||
      RE2::FullMatch(text, *with_batch, &first)) {
    return ServingStep{.tokens = first + second};
  }
  return std::nullopt;
}

int32_t FindServingStep(const Activity& activity, int32_t span) {
  int32_t found = kNoSpan;
  for (int32_t range = activity.spans[span].range; range != kNoSpan;
       range = activity.spans[range].range) {
    const std::optional<ServingStep> step =
        ParseServingStep(activity.NameOf(activity.spans[range]));
    if (!step) continue;
    if (step->prefill.queries > 0 || step->decode.queries > 0) return range;
    if (found == kNoSpan) found = range;
  }
  return found;
}

}  // namespace purlin
