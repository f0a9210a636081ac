#include "cli/agent/trace_facts.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "analysis/merge/scan.h"
#include "analysis/operators/optimizer_steps.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "ingest/read_source.h"

namespace purlin {
namespace {

constexpr std::array kTraceFactMembers = {
    &TraceFacts::operators, &TraceFacts::kernels,        &TraceFacts::calls,
    &TraceFacts::steps,     &TraceFacts::calls_per_step, &TraceFacts::step_micros,
    &TraceFacts::micros,    &TraceFacts::irregular,      &TraceFacts::steps_ahead};

TraceFacts FactsOfActivity(const Activity& activity) {
  const OptimizerSteps found = OptimizerSteps::Of(activity);
  TraceFacts facts = {.kernels = std::ssize(activity.events),
                      .calls = found.calls,
                      .steps = std::ssize(found.steps),
                      .calls_per_step = found.calls_per_step,
                      .irregular = found.repeats ? 0 : 1,
                      .steps_ahead = StepsAheadOfGpu(activity, found.steps)};
  Interval whole = {INT64_MAX, INT64_MIN};
  for (const HostSpan& span : activity.spans) {
    if (span.kind == SpanKind::kOperator) ++facts.operators;
    if (span.start != kNullInt)
      whole = {std::min(whole.start, span.start), std::max(whole.end, span.end)};
  }
  if (whole.start < whole.end) facts.micros = (whole.end - whole.start) / 1000;
  const auto length = [](Interval step) { return (step.end - step.start) / 1000; };
  if (!found.steps.empty()) facts.step_micros = length(std::ranges::min(found.steps, {}, length));
  return facts;
}

absl::StatusOr<TraceFacts> ParseTraceFacts(std::string_view text) {
  const std::vector<std::string_view> words = SplitWords(text);
  TraceFacts facts;
  for (size_t i = 0; i < kTraceFactMembers.size(); ++i) {
    const std::optional<int64_t> number = i < words.size() ? ParseInt(words[i]) : std::nullopt;
    if (!number) return InvalidArgument("%s", std::string(text));
    // The reader runs as the user, who must not be able to make the agent's sums overflow.
    facts.*kTraceFactMembers[i] = std::clamp<int64_t>(*number, 0, int64_t{1} << 40);
  }
  facts.calls_per_step = std::max<int64_t>(facts.calls_per_step, 1);
  return facts;
}

}  // namespace

absl::StatusOr<TraceFacts> ReadTraceFacts(const std::string& path) {
  const absl::StatusOr<LocalWorkload> local = ReadSource({.name = path});
  // A window in which the program did nothing is refused as a source.
  if (absl::IsInvalidArgument(local.status())) return TraceFacts();
  RETURN_IF_ERROR(local.status());
  TraceFacts facts;
  RETURN_IF_ERROR(
      ForEachRank(local->workload, [&](const JobShards&, const Rank& rank) -> absl::StatusOr<bool> {
        ASSIGN_OR_RETURN(const Activity activity, Activity::Of(rank));
        facts = FactsOfActivity(activity);
        return false;
      }));
  return facts;
}

std::string TraceFactsText(const absl::StatusOr<TraceFacts>& facts) {
  if (!facts.ok()) return "its trace cannot be read: " + MessageOf(facts.status());
  std::string text;
  for (const auto member : kTraceFactMembers) StrAppend(&text, *facts.*member, " ");
  return text;
}

InspectTrace InspectInReaderProcess(const ReaderLimits& limits, const std::atomic<bool>& stop) {
  return [limits, &stop, turn = std::make_shared<std::mutex>()](
             const JobProcess& process, const std::string& path) -> absl::StatusOr<TraceFacts> {
    const std::lock_guard lock(*turn);
    const FileDescriptor output(memfd_create("facts", MFD_CLOEXEC), "a reader's output");
    RETURN_IF_ERROR(RunReaderProcess(limits, {.owner = process.user, .group = process.group},
                                     {"inspect", path}, output, stop));
    std::string text(1000, '\0');
    ASSIGN_OR_RETURN(const size_t size, output.ReadAt(0, text));
    return ParseTraceFacts(text.substr(0, size));
  };
}

}  // namespace purlin
