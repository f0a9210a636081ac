// The measured and forecast time of ranks, added up by kind of kernel, by method and by name.
// Times are microseconds of GPU busy time.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "analysis/forecast/projector.h"
#include "analysis/forecast/work.h"

namespace purlin {

struct Times {
  void Add(const Times& other, double weight = 1);

  int64_t calls = 0;
  double measured = 0;
  double forecast = 0;
  double low = 0;
  double high = 0;
  // What the methods predict on the GPU that the job ran on, and the measured time of that work.
  double own_predicted = 0;
  double own_measured = 0;
};

using TimesByKind = std::array<Times, kWorkKindNames.size()>;

// The errors within a kind of kernel go together. Those of different kinds do not.
Times TotalOf(const TimesByKind& kinds);

struct Tally {
  static Tally Of(const RankWork& work, const Projector& projector, Grounds& grounds);
  void Add(const Tally& other, double weight);

  TimesByKind kinds;
  std::array<Times, kMethodNames.size()> methods;
  std::map<std::tuple<std::string, WorkKind, Method>, Times> names;
};

}  // namespace purlin
