// What is added up for one kernel on one GPU model, launch by launch and then rank by rank.
#pragma once

#include <array>
#include <cstdint>
#include <map>

#include "analysis/roofline/measure.h"
#include "base/members.h"

namespace purlin {

// One launch, or several that are taken to be alike.
struct LaunchGroup {
  int64_t count = 1;
  double time = kNullDouble;  // of all of them
  double weight = 1;          // their job's
};

class KernelSums {
 public:
  // The recipe, grid, workgroup and LDS sizes. A recipe belongs to one job.
  using ShapeKey = std::array<int64_t, 4>;

  // The launches of a shape that lack counters. If all do, their means stand in for each.
  struct Shape {
    bool has_whole_launch = false;
    LaunchGroup timed = {0, 0};
    int64_t untimed = 0;
    MeanFigures means;
  };

  // Works out the launches' roofline, sets it in `figures`, and adds them here and to `gpu`.
  void Add(const LaunchGroup& group, const LaunchWork& work, Figures& figures,
           const CounterRecipe& recipe, const GpuModel& model, GpuTotals& gpu);
  // Call when the sums are those of one whole rank.
  void NameRank(const std::string& rank);
  void Merge(const KernelSums& other);
  void EstimateShapes(const RooflinePlan& plan, const GpuModel& model, GpuTotals& gpu);
  KernelRoofline Finish(const GpuModel& model) const;

  int64_t launches = 0;
  std::map<ShapeKey, Shape> shapes;

 private:
  struct Sums {
    int64_t count = 0;
    int64_t estimated = 0;
    double time = 0;
    double weighted_ns = 0;
    double operations = 0;
    PerLevel bytes{};
    MeanFigures means;

    void Add(const LaunchGroup& group, const LaunchWork& work);
    void Merge(const Sums& other);
  };

  PURLIN_MEMBERS(launches, shapes, timed_, instant_, percent_, lowest_, highest_);
  Sums timed_;
  Sums instant_;  // without a duration, or with one of 0; used only if no launch took any time
  TimeWeightedMean percent_;  // of the curved roof, within one rank
  RankShare lowest_;
  RankShare highest_;
};

}  // namespace purlin
