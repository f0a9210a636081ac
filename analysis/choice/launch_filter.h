// Which launches an analysis looks at: --dispatch and --gpu-id. Both apply in every rank.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "analysis/choice/id_list.h"
#include "analysis/merge/rank.h"

namespace re2 {
class RE2;
}

namespace purlin {

class Decoder;
class Encoder;

class LaunchFilter {
 public:
  // Each is a list as id_list.h describes it. Dispatches may also be a regular expression for the
  // whole ID. A launch is kept if it fits any of them.
  static absl::StatusOr<LaunchFilter> Parse(const std::vector<std::string>& dispatches,
                                            const std::vector<std::string>& gpus);

  bool KeepsAll() const { return !HasDispatches() && gpus_.empty(); }
  bool Keeps(const Rank& rank, const Launch& launch) const {
    return KeepsAll() || Keeps(launch.id, rank.SiteOf(launch).gpu);
  }
  bool Keeps(int64_t id, int64_t gpu) const;

  // The IDs that were given one by one. Each should name something.
  const std::set<int64_t>& ids() const { return ids_; }
  const std::set<int64_t>& gpus() const { return gpus_; }

  // For base/codec.h.
  void Encode(Encoder& encoder) const;
  void Decode(Decoder& decoder);

 private:
  absl::Status AddDispatches(const std::string& text);
  absl::Status AddGpus(const std::string& text);
  absl::Status CheckBounds() const;
  bool HasDispatches() const { return !ids_.empty() || !ranges_.empty() || !patterns_.empty(); }

  std::pair<std::vector<std::string>, std::vector<std::string>> parsed_from_;
  std::set<int64_t> ids_;
  std::vector<IdRange> ranges_;
  std::vector<std::shared_ptr<const re2::RE2>> patterns_;
  std::set<int64_t> gpus_;
};

// The IDs that a source has, for the message when a filter names something else.
struct LaunchIds {
  int64_t lowest = INT64_MAX;
  int64_t highest = INT64_MIN;
  std::set<int64_t> named;  // the dispatches that were asked for one by one, and exist
  std::set<int64_t> gpus;

  static LaunchIds Of(const Rank& rank, const LaunchFilter& filter);
  void Merge(LaunchIds& other);
  // An error if the filter names a dispatch that does not exist, or has kept no launch.
  absl::Status Check(const LaunchFilter& filter, bool any_kept) const;
};

}  // namespace purlin
