// Where a workload's GPU time goes: by operator, arguments, modelled work and kernel. Times are
// nanoseconds. Totals are added over ranks and scaled by a bundle's weights; counts are not scaled.
//
//   ASSIGN_OR_RETURN(const OperatorProfile profile, ProfileOperators(workload, {}, &diagnostics));
//   for (const ModelledOperator& op : profile.modelled) {
//     if (op.inside.empty() && op.work.simulated) Simulate(*op.work.simulated);
//   }
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/merge/scan.h"
#include "analysis/operators/models/work.h"
#include "analysis/operators/statistics.h"
#include "proto/summary.pb.h"

namespace purlin {

struct ProfileOptions {
  // Also count GPU work whose launch preceded the recording.
  bool include_unlinked = false;
  // Takes the place of the GPU that each rank's files name.
  std::optional<Device> device;
  // Kernels below this are also tallied apart.
  int64_t short_kernel_ns = 10'000;
};

// An operator's name and its arguments as recorded (shard/trace_schema.h).
struct OperatorSignature {
  std::string name;
  std::string dims;
  std::string strides;
  std::string types;
  std::string values;

  auto operator<=>(const OperatorSignature&) const = default;
};

// The calls of one operator that have the same work, on one model of GPU.
struct ModelledOperator {
  std::string GpuLabel() const;  // empty if unknown

  OperatorSignature first_call;
  // The modelled operator that these calls are part of, whose time includes theirs. Those for which
  // this is empty hold no launch twice.
  std::string inside;
  std::shared_ptr<const Device> device;  // null if unknown
  OperatorWork work;
  Statistics time;  // of a call: how long the GPU was busy with what it launched
  Statistics calls_per_ns;
};

// The calls that own GPU work other than communication. A launch call owns what no operator does.
struct OwningOperator {
  OperatorSignature signature;
  std::string_view category;
  Statistics direct;
  Statistics subtree;     // with the work of the operators that it calls
  Statistics unmodelled;  // `direct`, of the calls that are neither modelled nor within one that is
};

struct OperatorsOfName {
  double subtree = 0;
  std::set<std::string> categories;
};

struct LaunchTotal {
  int64_t count = 0;
  double total = 0;
  double unweighted = 0;
  double min = kNullDouble;
  double max = kNullDouble;
  RankSpread spread;

  void AddLaunch(int64_t nanoseconds);
  void AddPart(const LaunchTotal& part);
  void AddRank(const LaunchTotal& part, int rank, double weight);
};

struct KernelPlace {
  std::string kernel;
  std::string owner;  // empty if it has none
  int64_t stream = kNullInt;
  std::string_view category;  // the owning operator's, or else the kernel's class
  std::string_view kernel_class;

  auto operator<=>(const KernelPlace&) const = default;
};

// How much is known about a launch.
enum Coverage { kModelled, kShapesOnly, kNoShapes, kNoOperator, kCollective, kLeftOut, kCoverages };

struct RankTime {
  std::string job;
  int rank = 0;
  std::string host;
  std::string gpu;        // empty if unknown
  std::string gpu_doubt;  // why it is unknown, or was assumed
  int64_t launches = 0;
  Rank::Timing timing = Rank::Timing::kNone;
  pb::Timeline timeline;
  std::map<int64_t, pb::Timeline> by_gpu;  // empty unless it used several
};

// The same for one rank and for a workload.
struct LaunchTotals {
  std::map<std::string, LaunchTotal> operators;        // direct time of each call
  std::map<std::string_view, LaunchTotal> categories;  // the same, and kernels with no operator
  std::map<std::pair<std::string, std::string_view>, LaunchTotal> kernel_names;  // and class
  std::map<KernelPlace, LaunchTotal> kernels;  // even those that are otherwise left out
  std::map<KernelPlace, LaunchTotal> short_kernels;
  std::array<LaunchTotal, kCoverages> coverage;
};

struct OperatorProfile {
  // How many ranks a spread is taken over: the timed ones of a job, and none of a bundle's.
  int64_t ComparableRanks() const;
  // How one part of the timeline differs between the timed ranks.
  RankSpread SpreadOf(int64_t (*part)(const pb::Timeline&)) const;

  pb::Timeline timeline;
  std::vector<RankTime> ranks;
  // These two are in order of time, the most first.
  std::vector<ModelledOperator> modelled;
  std::vector<OwningOperator> owners;
  std::map<std::string, OperatorsOfName> owners_by_name;
  LaunchTotals totals;
};

struct RankOperators;  // rank_operators.h

// For a scan that does more with each rank. Add ranks in order.
class OperatorProfiler {
 public:
  absl::Status Add(RankOperators rank);
  absl::StatusOr<OperatorProfile> Finish() &&;

 private:
  struct Row {
    size_t index = 0;
    std::array<size_t, 3> groups{};  // of `samples_`
  };
  Row NewRow(size_t index) {
    return {index, {samples_.AddGroup(), samples_.AddGroup(), samples_.AddGroup()}};
  }

  OperatorProfile profile_;
  Samples samples_;
  std::map<std::string, Row> modelled_;
  std::map<std::pair<OperatorSignature, std::string_view>, Row> owners_;
};

// `diagnostics` may be null.
absl::StatusOr<OperatorProfile> ProfileOperators(const Workload& workload,
                                                 const ProfileOptions& options,
                                                 Diagnostics* diagnostics);

}  // namespace purlin
