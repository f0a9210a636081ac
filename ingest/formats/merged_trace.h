// Finds the processes whose PyTorch traces were merged into one file, and whose each event is.
//
// The profiler files host events under the process's id, and GPU events under the GPU's number. The
// events under one such id are a track here. Mergers rewrite the ids in many ways, so these ways of
// pairing GPU tracks with host tracks are tried in turn, until one gives each its partner:
//
//   1. A label: "[TP01] 700" (SGLang), "rank1_700", a process named "rank 1", or the argument
//      `rank` (TraceLens).
//   2. Any other text before or after the original id: "node1 700" and "node1 0".
//   3. One id for all events of a rank.
//   4. One offset on all ids of a rank. A main thread's id shows the original process id.
//   5. Ranges of correlation ids that do not overlap.
//   6. The order in the file, if the traces were only put one after another.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/numbers.h"
#include "base/status.h"

namespace purlin {

// What an event says about where it comes from.
struct EventOrigin {
  enum class Kind { kHost, kLaunchCall, kGpu, kProcessName };
  Kind kind = Kind::kHost;
  // A Python frame, a memory event or a wait. It goes with its track, and says nothing about it.
  bool is_detail = false;
  std::string process;    // the id, as text
  std::string_view name;  // for kProcessName
  int64_t thread = kNullInt;
  int64_t device = kNullInt;  // for kGpu
  int64_t correlation = kNullInt;
  int64_t rank = kNullInt;
  int64_t original_process = kNullInt;
};

class MergedTrace {
 public:
  struct Part {
    std::string name;  // the same in every file that the same merger makes of the same job
    std::optional<int> rank;
    std::optional<int64_t> process_id;  // before the merge
    int64_t last_position = 0;          // none of its events comes later
  };

  // `position` counts the events of the file.
  void Add(const EventOrigin& origin, int64_t position);

  // Call once, after all events. There is one part if the file has one process, or if its processes
  // cannot be told apart.
  absl::Status Split();

  const std::vector<Part>& parts() const { return parts_; }
  // Empty for a detail whose track has no other events.
  std::optional<size_t> PartOf(const EventOrigin& origin, int64_t position) const;
  // Several processes launched kernels, and nothing shows which kernels are whose.
  bool is_tangled() const {
    return parts_.size() == 1 && launchers_.size() > 1 && has_launch_calls_;
  }

 private:
  struct Range {
    void Add(int64_t value);
    bool Overlaps(const Range& other) const { return low <= other.high && other.low <= high; }
    int64_t low = INT64_MAX;
    int64_t high = INT64_MIN;
  };
  struct Track {
    std::string process;
    bool on_gpu = false;
    int64_t device = kNullInt;
    int64_t rank = kNullInt;
    int64_t original_process = kNullInt;
    int64_t lowest_thread = INT64_MAX;
    bool has_main_thread = false;  // one whose id is the number at the end of `process`
    bool launches = false;
    bool follows_gpu_event = false;
    bool precedes_gpu_event = false;
    Range positions;
    Range correlations;
    size_t part = 0;
  };
  using TrackKey = std::tuple<std::string, bool, int64_t>;  // process, on_gpu and device
  // For each track, the name of its part; empty if it has none.
  using Names = std::map<const Track*, std::string>;

  static TrackKey KeyOf(const EventOrigin& origin);
  std::string LabelOf(const Track& track) const;
  template <typename Function>
  Names NameEach(Function name_of) const;
  Names PairByOverlap(Range Track::* range) const;
  bool Pairs(const Names& names, bool labelled) const;
  bool CutByPosition();
  void MakeParts(const Names& names, bool labelled);

  std::map<TrackKey, Track> tracks_;
  std::map<TrackKey, int64_t> last_details_;  // positions
  std::map<std::string, std::string> process_names_;
  Track* previous_ = nullptr;
  bool starts_on_gpu_ = false;
  bool has_launch_calls_ = false;
  std::vector<Track*> launchers_;  // host tracks that launch kernels, in the order of the file
  std::vector<Part> parts_;
  // Where GPU events go by position: the last position of each launcher's trace.
  std::map<int64_t, const Track*> cuts_;
};

}  // namespace purlin
