// Every way in which a record can be left out or mended.
#pragma once

#include "shard/skips.h"

namespace purlin::skips {

// One constant a kind; each also stands in the table in skips.cc.
inline constexpr SkipKind kUnreadableFile = {"unreadable_file", "the file was left out", ""};
inline constexpr SkipKind kDamagedFile = {"damaged_file",
                                          "only the start of the file could be read", ""};
inline constexpr SkipKind kDamagedParts = {
    "damaged_parts", "the database is damaged, and only its intact rows were read", ""};
inline constexpr SkipKind kFullBuffer = {
    "full_buffer", "the profiler's buffer was full, so some records were never saved", ""};
inline constexpr SkipKind kMalformedLine = {"malformed_line", "1 malformed line was set aside",
                                            "malformed lines were set aside"};
inline constexpr SkipKind kCutRecord = {
    "cut_record", "the file is cut short, and its last record was left out", ""};
inline constexpr SkipKind kFullSheet = {"full_sheet",
                                        "it has exactly the 1,048,576 lines that a spreadsheet "
                                        "holds, so if one saved it, its later rows are lost",
                                        ""};
inline constexpr SkipKind kUnescapedName = {"unescaped_name",
                                            "1 name with unescaped characters was recovered",
                                            "names with unescaped characters were recovered"};
inline constexpr SkipKind kUndecodableText = {
    "undecodable_text",
    "some of its text is not valid UTF-8 or UTF-16; those bytes are shown as escapes such as \\xE9",
    ""};
inline constexpr SkipKind kBadCounterValue = {
    "bad_counter_value", "1 counter value is not a number and counts as not measured",
    "counter values are not numbers and count as not measured"};
inline constexpr SkipKind kBadTimestamps = {"bad_timestamps",
                                            "1 launch with an impossible timestamp was left out",
                                            "launches with impossible timestamps were left out"};
inline constexpr SkipKind kRoundedTimestamps = {
    "rounded_timestamps",
    "its timestamps were rounded, as a spreadsheet does, so timing is lost and rates are "
    "unavailable",
    ""};
inline constexpr SkipKind kOverrun = {
    "overrun", "1 kernel outlasted later kernels of its stream and was ended where the next starts",
    "kernels outlasted later kernels of their stream and were ended where the next starts"};
inline constexpr SkipKind kConcatenated = {
    "concatenated",
    "dispatch ids start again within the file, so it was read as several processes in turn", ""};
inline constexpr SkipKind kPassLacksLaunches = {"pass_lacks_launches",
                                                "1 launch has no counters from this pass",
                                                "launches have no counters from this pass"};
inline constexpr SkipKind kPassHasExtraLaunches = {
    "pass_has_extra_launches", "1 launch of this pass matches no timed launch and was left out",
    "launches of this pass match no timed launch and were left out"};
inline constexpr SkipKind kBeyondFullerTrace = {
    "beyond_fuller_trace", "1 launch was left out with this trace, which mostly repeats another",
    "launches were left out with this trace, which mostly repeats another"};
inline constexpr SkipKind kInTwoTraces = {"in_two_traces",
                                          "1 launch counts twice, since another trace has it too",
                                          "launches count twice, since another trace has them too"};
inline constexpr SkipKind kInconsistentCounters = {
    "inconsistent_counters", "1 launch was left out of the roofline because its passes disagree",
    "launches were left out of the roofline because their passes disagree"};
inline constexpr SkipKind kTooFewToMultiplex = {
    "too_few_to_multiplex",
    "1 launch has no counters, since its kernel ran fewer times than there are counter sets",
    "launches have no counters, since their kernels ran fewer times than there are counter sets"};
inline constexpr SkipKind kBadFigure = {"bad_figure",
                                        "1 figure is not a valid number and counts as not stated",
                                        "figures are not valid numbers and count as not stated"};
inline constexpr SkipKind kMalformedRecord = {
    "malformed_record", "1 malformed record was set aside", "malformed records were set aside"};
inline constexpr SkipKind kBadCopyTimestamps = {"bad_copy_timestamps",
                                                "1 copy with an impossible timestamp was left out",
                                                "copies with impossible timestamps were left out"};
inline constexpr SkipKind kMisnestedSpan = {
    "misnested_span", "1 operator or call overlaps another without nesting, and was cut to fit",
    "operators or calls overlap others without nesting, and were cut to fit"};
inline constexpr SkipKind kUnmatchedReplay = {
    "unmatched_replay", "1 graph replay matches no captured graph, so its kernels have no shapes",
    "graph replays match no captured graph, so their kernels have no shapes"};
inline constexpr SkipKind kWholeGraphs = {
    "whole_graphs",
    "1 graph launch was recorded without its kernels, and counts as one kernel; record with "
    "--cuda-graph-trace=node to see them",
    "graph launches were recorded without their kernels, and each counts as one kernel; record "
    "with --cuda-graph-trace=node to see them"};
inline constexpr SkipKind kTimesByRow = {
    "times_by_row",
    "1 launch disagrees with the timing pass, so launches and times are taken from that pass",
    "launches disagree with the timing pass, so launches and times are taken from that pass"};
inline constexpr SkipKind kNewerSchema = {
    "newer_schema",
    "its schema is newer than those that purlin knows, so records may be missing or misread", ""};
inline constexpr SkipKind kUntimedDatabase = {
    "untimed_database",
    "no times were found for its launches; if an older purlin pushed it, its schema may have been "
    "too new, so push it again",
    ""};
inline constexpr SkipKind kLostKernels = {"lost_kernels",
                                          "1 launch call lacks its kernel: the tracer lost the "
                                          "record, so the GPU did more work than is shown",
                                          "launch calls lack their kernels: the tracer lost the "
                                          "records, so the GPU did more work than is shown"};
inline constexpr SkipKind kUnfinishedKernels = {
    "unfinished_kernels",
    "the recording ended before most of its kernels had run, so time that the host waited for the "
    "GPU may look like its own; record more steps, or wait for the GPU at the end",
    ""};
inline constexpr SkipKind kUntiedEvents = {
    "untied_events",
    "1 GPU event of the recording names no launch call; it counts, but has an operator and a range "
    "only if its order tells the call",
    "GPU events of the recording name no launch call; they count, but have an operator and a range "
    "only where their order tells the call"};
inline constexpr SkipKind kCopyOverrun = {
    "copy_overrun",
    "1 copy or fill outlasted later work of its stream and was ended where the next starts",
    "copies or fills outlasted later work of their stream and were ended where the next starts"};
inline constexpr SkipKind kCollapsedStreams = {
    "collapsed_streams",
    "1 GPU event runs beside later ones of its stream, so the tracer filed several streams as one; "
    "its duration was kept",
    "GPU events run beside later ones of their stream, so the tracer filed several streams as one; "
    "their durations were kept"};
inline constexpr SkipKind kMergedRanks = {
    "merged_ranks",
    "it seems to be a merged file of several ranks that cannot be told apart, so they count as "
    "one; give the ranks' own traces instead",
    ""};
inline constexpr SkipKind kNoKernels = {
    "no_kernels",
    "this PyTorch trace has no kernels; record with ProfilerActivity.CUDA among the activities",
    ""};
inline constexpr SkipKind kTooManyFrames = {
    "too_many_frames",
    "1 Python frame was left out, since the trace has too many; record fewer steps",
    "Python frames were left out, since the trace has too many; record fewer steps"};

}  // namespace purlin::skips
