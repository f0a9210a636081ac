// Kernel time by the Python call stack that launched it.
//
//   train.py(40): step > model.py(57): forward > torch/nn/modules/linear.py(124): forward   3.1 ms
//
// A stack lists the functions that have a source file. Modules are left out, so the layers of a
// model share a row. Backward kernels have rows of their own, under their forward operator's stack.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/operators/activity.h"
#include "analysis/operators/span_tree.h"
#include "base/members.h"

namespace purlin {

struct CallStackTime {
  std::string stack;      // the outermost first; empty for kernels that have none
  std::string function;   // its innermost function outside PyTorch, if it has one
  std::string innermost;  // within PyTorch or not
  bool backward = false;
  WeightedTime kernels;
  double percent = 0;  // of all kernel time
};

class CallStackTotals {
 public:
  // Recursion can make a stack of any depth. By judgement, this many functions tell stacks apart.
  static constexpr size_t kMaxFunctions = 64;

  static CallStackTotals Of(const Activity& activity, bool include_unlinked);
  void Merge(const CallStackTotals& other, double weight);
  // The costliest first. Empty if no kernel has a stack.
  std::vector<CallStackTime> Finish() &&;

 private:
  PURLIN_MEMBERS(rows_);
  std::map<std::pair<std::string, bool>, CallStackTime> rows_;  // by stack and pass
};

}  // namespace purlin
