// What is known about a framework's operators by name. A new one is a row in operator_table.cc.
#pragma once

#include <string_view>

#include "analysis/operators/models/work.h"

namespace purlin {

struct KnownOperator {
  std::string_view names;     // separated by blanks; "aten::add" stands for "aten::add_" too
  std::string_view category;  // as in gpu/data/kernel_classes.txt
  OperatorModel model;        // may be empty
  // Usually called by an operator that has the same work, and then gets no row of its own.
  bool is_inner = false;
};

// Null for an unknown name.
const KnownOperator* FindOperator(std::string_view name);

}  // namespace purlin
