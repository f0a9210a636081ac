// Lets base/codec.h reach the private members of a class. A plain struct needs nothing.
//
//   class Tally {
//     ...
//    private:
//     PURLIN_MEMBERS(counts_, total_);
//     std::map<std::string, int64_t> counts_;
//     double total_ = 0;
//   };
//
// The names are those of a structured binding, so code that encodes the class does not compile
// once a member is missing from the list.
#pragma once

#include <tuple>

namespace purlin {

struct MemberAccess {
  template <typename Class>
  static auto Of(Class& object) -> decltype(Class::Members(object)) {
    return Class::Members(object);
  }
};

}  // namespace purlin

#define PURLIN_MEMBERS(...)         \
  template <typename Self>          \
  static auto Members(Self& self) { \
    auto& [__VA_ARGS__] = self;     \
    return std::tie(__VA_ARGS__);   \
  }                                 \
  friend struct ::purlin::MemberAccess
