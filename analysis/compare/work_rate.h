// How much work one recording holds, relative to another of the same program.
//
// A window is cut from a longer run by the clock, so a slower program fills it with less work, and
// its length says nothing. If a baseline window holds 30 iterations in 45 ms and a later one holds
// 23, the later one did 0.77 of the work, and would need 58.5 ms for all of it.
//
// Iterations are not marked, and a window begins and ends within one. So work is counted in
// launches, each worth what a launch of that kernel and shape takes in the reference. Half an
// iteration then counts as half. Only the kernels that kept their proportion to the others are
// counted: a kernel that is new, or now runs twice in each iteration, is cost and not work.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "proto/messages.h"
#include "proto/summary.pb.h"

namespace purlin {

// Figures are for a mean rank, and times are nanoseconds.
struct KernelLoad {
  std::string_view name;
  double launches = 0;
  double per_launch = 0;
  double absence = 0;  // the longest time without a launch, as a share of the recording
  bool is_copy_or_fill = false;
};

// In floats, since the fleet index keeps these.
struct ShapeLoad {
  uint32_t kernel = 0;  // into RecordedWork::kernels
  uint32_t key = 0;
  float launches = 0;
  float per_launch = 0;
};

// What a recording's edges can add or leave out, as shares of its length.
struct RecordingEdges {
  bool windowed = false;
  double length = 0;  // in nanoseconds
  double idle = 0;
  double longest_gap = 0;
  double cut_short = 0;  // the most by which a launch falls short of the usual one of its shape
};

struct RecordedWork {
  RecordingEdges edges;
  std::vector<KernelLoad> kernels;    // in order of name
  std::span<const ShapeLoad> shapes;  // by kernel and key; a kernel need not have any
};

RecordingEdges EdgesOf(const pb::SourceSummary::Job& job);
// As in KernelLoad. `timed_ranks` are those of the summary.
double AbsenceOf(const pb::KernelSummary& kernel, const pb::Summary& summary, int timed_ranks);
// Of the kernels that have from `min_shapes` to `max_shapes` of them.
std::vector<ShapeLoad> ShapeLoadsOf(const pb::Summary& summary, int min_shapes, int max_shapes);

// Whether a kernel of one recording runs so rarely that the other may lack it by chance.
bool MayBeMissed(double absence, double own_length, double other_length);

struct WorkRatio {
  struct Kernel {
    // A window's edges change the mix of a kernel's large and small launches. Multiplying its
    // launches by this, and dividing its time per launch, gives it the mix of the reference.
    double mix = 1;
    // By how much its launches may differ by chance, as a logarithm.
    double count_error = 0;
  };

  double ratio = 1;
  // The most that the edges can have moved the time for the same work, as a logarithm.
  double edge_error = 0;
  // Many kernels run less often than the rest. The rest may as well have come to run more often,
  // and then the ratio is too high.
  bool ambiguous = false;
  std::vector<Kernel> kernels;  // parallel to those of the recording
};

// Empty if the two have no kernel in common.
std::optional<WorkRatio> MeasureWork(const RecordedWork& recording, const RecordedWork& reference);

}  // namespace purlin
