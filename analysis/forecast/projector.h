// How much longer a group of kernels would take on another GPU. Every answer is a factor on the
// measured time, which is exactly 1 if the two GPUs are the same. docs/simulator.md has the rules.
#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>

#include "analysis/forecast/work.h"
#include "analysis/simulate/simulator.h"
#include "base/numbers.h"

namespace purlin {

enum class Method { kModelled, kCounters, kShapes, kName, kBandwidth, kLaunch, kUnchanged };
inline constexpr std::array<std::string_view, 7> kMethodNames = {"modelled",
                                                                 "roofline, by counters",
                                                                 "roofline, by shapes",
                                                                 "matrix rate",
                                                                 "bandwidth",
                                                                 "launch cost",
                                                                 "unchanged"};

struct Projection {
  Method method = Method::kUnchanged;
  double factor = 1;
  double spread = 0;  // the range is the factor divided and multiplied by exp(spread)
  // What the method predicts on the GPU that the kernels ran on, as a share of their measured time.
  // NaN if it can only scale.
  double own_prediction = kNullDouble;
};

// A figure of both GPUs that a forecast rests on.
struct Peak {
  std::string name;
  std::string_view unit;
  StatedRate from;
  StatedRate to;

  bool operator<(const Peak& other) const { return name < other.name; }
};

// What a forecast used and assumed.
struct Grounds {
  std::string to;  // the target, or the partition of it that a job stays on
  std::set<Peak> peaks;
  std::set<std::string> assumptions;
};

// The simulators must outlive it. Const, and safe to use from many threads.
class Projector {
 public:
  Projector(const Simulator& from, const Simulator& to);

  // How long a kernel with nothing to do takes on the GPU that the job ran on.
  double launch_us() const { return launch_.from.value; }

  Projection Project(const WorkGroup& group, Grounds& grounds) const;

 private:
  // The shortest times that a demand needs.
  struct Roofs {
    double from = 0;
    double to = 0;
  };

  std::optional<Projection> Model(const WorkGroup& group, Grounds& grounds) const;
  Projection Scale(const WorkGroup& group, Grounds& grounds) const;
  Roofs RoofsOf(const Demand& demand, Grounds& grounds) const;
  // The type itself, or the next wider one that the target has. Empty if there is none.
  std::optional<Precision> TypeOnTarget(Precision type, Grounds& grounds) const;
  // Null if either GPU has no such figure.
  const Peak* MatrixPeak(Precision type, Grounds& grounds) const;
  const Peak* VectorPeak(Precision type, Grounds& grounds) const;

  const Simulator& from_;
  const Simulator& to_;
  bool same_vendor_;
  Peak launch_;
  Peak bandwidth_;
  Peak cycles_;
  double distance_;  // from 0 for the same GPU, to 1 for one with nothing in common
};

}  // namespace purlin
