// An operator's recorded arguments, as the Python tuples that TraceLens' sheets hold.
#pragma once

#include "analysis/operators/operator_profile.h"
#include "commands/report/named_rows.h"

namespace purlin {

inline NamedRows& KeepArguments(NamedRows& rows, const OperatorSignature& signature) {
  const auto tuple = [](const std::string& json) {
    return json.empty() ? Cell() : Cell(PythonTupleOfJson(json));
  };
  return rows.Keep("Input Dims", tuple(signature.dims))
      .Keep("Input type", tuple(signature.types))
      .Keep("Input Strides", tuple(signature.strides))
      .Keep("Concrete Inputs", tuple(signature.values));
}

inline std::string DescribeArguments(const OperatorSignature& signature) {
  return DescribeTensors(Arguments({.dims = signature.dims, .types = signature.types}));
}

}  // namespace purlin
