#pragma once

#include <type_traits>
#include <utility>
#include <variant>

#include "report/report.h"

namespace purlin {

// The cell for whichever value a std::variant holds; std::monostate is null.
template <typename Variant>
Cell CellOfVariant(Variant&& value) {
  return std::visit(
      []<typename Value>(Value&& each) {
        if constexpr (std::is_same_v<std::decay_t<Value>, std::monostate>) {
          return Cell();
        } else {
          return Cell(std::forward<Value>(each));
        }
      },
      std::forward<Variant>(value));
}

}  // namespace purlin
