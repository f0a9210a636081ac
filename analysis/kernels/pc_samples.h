// Program-counter samples, counted for each instruction.
//
// A host-trap sample says only where a wave was. A stochastic one also says whether the wave issued
// its instruction or stalled, and why.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "analysis/choice/launch_filter.h"
#include "base/members.h"

namespace purlin {

class PcSamples {
 public:
  // Code objects are numbered within a process, so across ranks the kernel stands for its own.
  struct Place {
    std::string kernel;  // empty if the launch was not recorded
    int64_t offset;
    std::string instruction;

    auto operator<=>(const Place&) const = default;
  };
  struct Counts {
    int64_t code_object = kNullInt;
    std::string source_line;
    int64_t samples = 0;
    int64_t issued = 0;
    int64_t stalled = 0;
    std::map<std::string, int64_t> stall_reasons;

    void Add(const Counts& other);
  };

  enum class Order : uint8_t { kByCount, kByOffset };
  struct Profile {
    std::vector<std::pair<Place, Counts>> instructions;
    Counts total;
  };

  static absl::StatusOr<PcSamples> Of(const Rank& rank, const LaunchFilter& filter);
  void Merge(const PcSamples& other);

  // Whether some rank has samples, even if the filter keeps none.
  bool sampled() const { return sampled_; }

  // Keeps the samples of `kernels`, or all if it is null.
  Profile Select(const std::set<std::string>* kernels, Order order) const;

 private:
  absl::Status AddShard(const Shard& shard, const std::set<int64_t>* dispatches);

  PURLIN_MEMBERS(counts_, sampled_);
  std::map<Place, Counts> counts_;
  bool sampled_ = false;
};

}  // namespace purlin
