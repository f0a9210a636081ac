// Turns a value into bytes and back, for another process of the same build.
//
//   const std::string bytes = EncodeValue(part);
//   ASSIGN_OR_RETURN(const Part same, DecodeValue<Part>(bytes));
//
// It knows numbers, text, the standard containers, protobuf messages, plain structs of all these,
// and classes that list their members (members.h). Any other class needs the two member functions
// `void Encode(Encoder&) const` and `void Decode(Decoder&)`. A raw pointer does not compile.
//
// Numbers keep every bit. The bytes follow the layout of the types and have no version, so only the
// build that wrote them may read them. Bytes that are cut or damaged never make the decoder read
// past their end, but it does not check that the value makes sense.
#pragma once

#include <array>
#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <boost/preprocessor/repetition/repeat_from_to.hpp>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <variant>
#include <vector>

#include "base/members.h"
#include "base/status.h"
#include "base/string_pool.h"

namespace purlin {
namespace codec {

template <typename T, template <typename...> typename Template>
inline constexpr bool kIs = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

template <typename T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <typename T>
concept FixedArray = TupleLike<T> && std::ranges::range<T>;
template <typename T>
concept Message = requires(const T& message) { message.SerializeAsString(); };
template <typename T>
concept Map = requires { typename T::mapped_type; };
template <typename T>
concept ListsMembers = requires(T& object) { MemberAccess::Of(object); };

// A struct has as many members as it takes initialisers, so the overload with the highest count
// that compiles is the right one. Boost.PFR finds the same, but starts from the struct's size in
// bits, which takes seconds to compile for one as large as a Device.
inline constexpr int kMaxMembers = 24;
template <int kCount>
struct Count : Count<kCount - 1> {};
template <>
struct Count<0> {};

#define PURLIN_NO_VALUE(...) \
  {                          \
  }
#define PURLIN_MEMBERS_OF_STRUCT(z, count, unused)                        \
  template <typename T>                                                   \
    requires requires { T{BOOST_PP_ENUM_##z(count, PURLIN_NO_VALUE, )}; } \
  auto MembersOfStruct(T& value, Count<count>) {                          \
    auto& [BOOST_PP_ENUM_PARAMS_Z(z, count, member)] = value;             \
    return std::tie(BOOST_PP_ENUM_PARAMS_Z(z, count, member));            \
  }
BOOST_PP_REPEAT_FROM_TO(1, 25, PURLIN_MEMBERS_OF_STRUCT, )
#undef PURLIN_MEMBERS_OF_STRUCT
#undef PURLIN_NO_VALUE

// References to the members of a struct, a class or a tuple.
template <typename T>
decltype(auto) MembersOf(T& value) {
  if constexpr (TupleLike<std::remove_const_t<T>>) {
    return (value);
  } else if constexpr (ListsMembers<T>) {
    return MemberAccess::Of(value);
  } else {
    static_assert(std::is_aggregate_v<T>, "this type needs PURLIN_MEMBERS, or Encode and Decode");
    return MembersOfStruct(value, Count<kMaxMembers>());
  }
}

// Whether it holds nothing but numbers, so that a copy of its memory is a copy of its value.
template <typename T>
constexpr bool IsNumbers() {
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    return !std::is_same_v<T, bool>;  // of which most bytes are not a value
  } else if constexpr (FixedArray<T>) {
    return IsNumbers<typename T::value_type>();
  } else if constexpr (std::is_trivially_copyable_v<T> && !std::is_empty_v<T> &&
                       (std::is_aggregate_v<T> || ListsMembers<T>)) {
    return []<typename... Members>(std::tuple<Members&...>*) {
      return (IsNumbers<Members>() && ...);
    }(static_cast<decltype(MembersOf(std::declval<T&>()))*>(nullptr));
  } else {
    return false;
  }
}

template <typename T>
concept NumberList =
    std::is_same_v<T, std::string> || (kIs<T, std::vector> && IsNumbers<typename T::value_type>());

}  // namespace codec

class Encoder {
 public:
  template <typename T>
  void Put(const T& value) {
    if constexpr (std::is_same_v<T, bool> || codec::IsNumbers<T>()) {
      PutBytes(&value, sizeof(T));
    } else if constexpr (requires { value.Encode(*this); }) {
      value.Encode(*this);
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      PutConstantText(value);
    } else if constexpr (codec::NumberList<T>) {
      PutCount(value.size());
      PutBytes(value.data(), value.size() * sizeof(typename T::value_type));
    } else if constexpr (std::is_same_v<T, StringPool>) {
      PutCount(value.size());
      for (size_t i = 0; i < value.size(); ++i) Put(value[i]);
    } else if constexpr (codec::Message<T>) {
      Put(value.SerializeAsString());
    } else if constexpr (codec::kIs<T, std::optional>) {
      Put(value.has_value());
      if (value) Put(*value);
    } else if constexpr (codec::kIs<T, std::variant>) {
      PutCount(value.index());
      std::visit([this](const auto& held) { this->Put(held); }, value);
    } else if constexpr (codec::kIs<T, std::shared_ptr>) {
      if (PutReference(value.get())) Put(*value);
    } else if constexpr (std::ranges::range<T>) {
      if constexpr (!codec::FixedArray<T>) PutCount(value.size());
      for (const typename T::value_type& element : value) Put(element);
    } else if constexpr (!std::is_empty_v<T>) {
      std::apply([this](const auto&... member) { (this->Put(member), ...); },
                 codec::MembersOf(value));
    }
  }

  size_t size() const { return bytes_.size(); }
  std::string Finish() && { return std::move(bytes_); }

 private:
  void PutBytes(const void* data, size_t size) {
    bytes_.append(static_cast<const char*>(data), size);
  }
  void PutCount(uint64_t count);
  void PutConstantText(std::string_view text);
  // True if the object is new, and must follow.
  bool PutReference(const void* object);

  std::string bytes_;
  StringPool texts_;
  std::map<const void*, uint64_t> objects_;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  // What pointed to one object does so again. A string_view is taken to be one of the program's
  // constants, and points to a copy that is never freed.
  template <typename T>
  void Get(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = GetCount(1) != 0;
    } else if constexpr (codec::IsNumbers<T>()) {
      GetBytes(&value, sizeof(T));
    } else if constexpr (requires { value.Decode(*this); }) {
      value.Decode(*this);
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      value = GetConstantText();
    } else if constexpr (codec::NumberList<T>) {
      value.resize(GetCount(rest_.size() / sizeof(typename T::value_type)));
      GetBytes(value.data(), value.size() * sizeof(typename T::value_type));
    } else if constexpr (std::is_same_v<T, StringPool>) {
      value = {};
      Repeat([&] { value.Intern(Take<std::string>()); });
    } else if constexpr (codec::Message<T>) {
      if (!value.ParseFromString(Take<std::string>())) Fail();
    } else if constexpr (codec::kIs<T, std::optional>) {
      value.reset();
      if (Take<bool>()) Get(value.emplace(typename T::value_type()));
    } else if constexpr (codec::kIs<T, std::variant>) {
      GetAlternative(value, GetCount(std::variant_size_v<T> - 1));
    } else if constexpr (codec::kIs<T, std::shared_ptr>) {
      GetShared(value);
    } else if constexpr (codec::FixedArray<T>) {
      for (auto& element : value) Get(element);
    } else if constexpr (std::ranges::range<T>) {
      value = T();
      Repeat([&] { GetElement(value); });
    } else if constexpr (!std::is_empty_v<T>) {
      std::apply([this](auto&... member) { (this->Get(member), ...); }, codec::MembersOf(value));
    }
  }

  template <typename T>
  T Take() {
    T value{};
    Get(value);
    return value;
  }

  // Whatever is read after this is empty or 0.
  void Fail();
  // DataLoss if anything failed, or if bytes are left.
  absl::Status Finish() const;

 private:
  struct SharedObject {
    const std::type_info* type;
    std::shared_ptr<void> object;
  };

  void GetBytes(void* data, size_t size);
  uint64_t GetCount(uint64_t most);
  std::string_view GetConstantText();

  // Each element takes a byte at least.
  void Repeat(const auto& get_element) {
    for (uint64_t left = GetCount(rest_.size()); left > 0 && !failed_; --left) get_element();
  }

  template <typename T>
  void GetElement(T& container) {
    if constexpr (codec::Map<T>) {
      auto key = Take<typename T::key_type>();
      Get(container.try_emplace(container.end(), std::move(key))->second);
    } else if constexpr (requires { container.Add(); }) {
      Get(*container.Add());
    } else {
      container.insert(container.end(), Take<typename T::value_type>());
    }
  }

  template <size_t kIndex = 0, typename Variant>
  void GetAlternative([[maybe_unused]] Variant& value, [[maybe_unused]] size_t index) {
    if constexpr (kIndex < std::variant_size_v<Variant>) {
      index == kIndex ? Get(value.template emplace<kIndex>())
                      : GetAlternative<kIndex + 1>(value, index);
    }
  }

  template <typename T>
  void GetShared(std::shared_ptr<T>& pointer) {
    using Object = std::remove_const_t<T>;
    pointer.reset();
    const uint64_t number = GetCount(objects_.size() + 1);
    if (number == 0) return;
    if (number > objects_.size()) {
      const auto object = std::make_shared<Object>();
      objects_.push_back({&typeid(Object), object});
      Get(*object);
    }
    if (*objects_[number - 1].type != typeid(Object)) return Fail();
    pointer = std::static_pointer_cast<Object>(objects_[number - 1].object);
  }

  std::string_view rest_;
  bool failed_ = false;
  std::vector<std::string_view> texts_;
  std::vector<SharedObject> objects_;
};

template <typename T>
std::string EncodeValue(const T& value) {
  Encoder encoder;
  encoder.Put(value);
  return std::move(encoder).Finish();
}

template <typename T>
absl::StatusOr<T> DecodeValue(std::string_view bytes) {
  Decoder decoder(bytes);
  T value = decoder.Take<T>();
  RETURN_IF_ERROR(decoder.Finish());
  return value;
}

}  // namespace purlin
