// The roofline model itself, which every command shares. A kernel uses several resources at once:
// arithmetic units and levels of memory. Each resource needs its amount of work or traffic divided
// by its ceiling. The longest of these times is the least that the kernel can take, and that
// resource is the limiter.
//
//   const BindingRoof roof = FindBindingRoof({{bytes, bytes_per_ns}, {flops, flops_per_ns}});
//   const bool compute_bound = roof.limiter == 1;  // and roof.time is in nanoseconds
//
// If the amounts are rates that a kernel reached, `time` is its share of the nearest ceiling.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>

namespace purlin {

struct ResourceLoad {
  double amount = 0;   // operations or bytes
  double ceiling = 0;  // the same for each unit of time
};

struct BindingRoof {
  double time = 0;
  std::optional<size_t> limiter;  // the position of its load; empty if no load takes any time
};

// The earlier load wins a tie. A load whose amount or ceiling is 0 or NaN is passed over.
inline BindingRoof FindBindingRoof(std::span<const ResourceLoad> loads) {
  BindingRoof roof;
  for (size_t i = 0; i < loads.size(); ++i) {
    const double time = loads[i].ceiling > 0 ? loads[i].amount / loads[i].ceiling : 0;
    if (time > roof.time) roof = {time, i};
  }
  return roof;
}
inline BindingRoof FindBindingRoof(std::initializer_list<ResourceLoad> loads) {
  return FindBindingRoof(std::span(loads));
}

}  // namespace purlin
