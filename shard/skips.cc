#include "shard/skips.h"

#include <array>

#include "base/numbers.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "shard/skip_kinds.h"

namespace purlin {
namespace {

// clang-format off
constexpr std::array kKinds = {
    skips::kUnreadableFile,
    skips::kDamagedFile,
    skips::kDamagedParts,
    skips::kFullBuffer,
    skips::kMalformedLine,
    skips::kCutRecord,
    skips::kFullSheet,
    skips::kUnescapedName,
    skips::kUndecodableText,
    skips::kBadCounterValue,
    skips::kBadTimestamps,
    skips::kRoundedTimestamps,
    skips::kOverrun,
    skips::kConcatenated,
    skips::kPassLacksLaunches,
    skips::kPassHasExtraLaunches,
    skips::kBeyondFullerTrace,
    skips::kInTwoTraces,
    skips::kInconsistentCounters,
    skips::kTooFewToMultiplex,
    skips::kBadFigure,
    skips::kMalformedRecord,
    skips::kBadCopyTimestamps,
    skips::kMisnestedSpan,
    skips::kUnmatchedReplay,
    skips::kWholeGraphs,
    skips::kTimesByRow,
    skips::kNewerSchema,
    skips::kUntimedDatabase,
    skips::kLostKernels,
    skips::kUnfinishedKernels,
    skips::kUntiedEvents,
    skips::kCopyOverrun,
    skips::kCollapsedStreams,
    skips::kMergedRanks,
    skips::kNoKernels,
    skips::kTooManyFrames,
};
// clang-format on

std::string Cause(const pb::Skip& skip) {
  for (const SkipKind& kind : kKinds) {
    if (kind.name != skip.kind()) continue;
    if (skip.count() == 1 || kind.many.empty()) return std::string(kind.one);
    return StrCat(GroupDigits(StrCat(skip.count())), " ", kind.many);
  }
  // A newer agent may know kinds that this build does not.
  return StrCat(Counted(skip.count(), "record"), " skipped as ", skip.kind());
}

}  // namespace

void CountSkip(Skips& skips, const SkipKind& kind, const SkipPlace& place) {
  if (place.count == 0) return;
  pb::Skip skip;
  skip.set_kind(std::string(kind.name));
  skip.set_count(place.count);
  skip.set_first_line(place.line);
  skip.set_detail(ToValidUtf8(place.detail));
  skip.set_file(ToValidUtf8(place.file));
  AddSkip(skips, skip);
}

void AddSkip(Skips& skips, const pb::Skip& skip) {
  for (pb::Skip& known : skips) {
    if (known.kind() == skip.kind() && known.file() == skip.file()) {
      known.set_count(known.count() + skip.count());
      return;
    }
  }
  *skips.Add() = skip;
}

std::string DescribeSkip(const pb::Skip& skip) {
  std::string text = skip.file().empty() ? Cause(skip) : StrCat(skip.file(), ": ", Cause(skip));
  if (skip.first_line() > 0) {
    StrAppend(&text, skip.count() > 1 ? " (first at line " : " (line ", skip.first_line(), ")");
  }
  if (!skip.detail().empty()) StrAppend(&text, ": ", skip.detail());
  return text;
}

}  // namespace purlin
