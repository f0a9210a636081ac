#include "commands/flags.h"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "base/numbers.h"
#include "base/plain_number.h"
#include "base/strings.h"

namespace purlin {
namespace {

using FlagValues = std::vector<std::string>;

// Gives a member the values of its flag, of which there is at least one.
struct ValueReader {
  std::string_view key;
  const FlagValues& values;
  double lowest;
  double highest;

  template <typename Number>
  absl::Status operator()(Number* member) const {
    constexpr bool kWhole = std::is_integral_v<Number>;
    std::string_view text = Trim(values.back());
    if (!kWhole && text.ends_with('%')) text = Trim(text.substr(0, text.size() - 1));
    const auto value = [&] {
      if constexpr (kWhole) {
        return ParseInt(text);
      } else {
        return ParseDouble(text);
      }
    }();
    if (value && *value >= lowest && *value <= highest &&
        *value <= std::numeric_limits<Number>::max()) {
      *member = static_cast<Number>(*value);
      return absl::OkStatus();
    }
    const auto shown = [](double limit) {
      return kWhole ? absl::StrFormat("%.0f", limit) : absl::StrFormat("%g", limit);
    };
    return InvalidArgument("--%s wants a %snumber from %s%s, not '%s'", key, kWhole ? "whole " : "",
                           shown(lowest), std::isinf(highest) ? " up" : " to " + shown(highest),
                           values.back());
  }

  absl::Status operator()(Milliseconds* member) const {
    const absl::StatusOr<Milliseconds> duration = ParseDuration(values.back());
    if (!duration.ok()) return WithContext(duration.status(), StrCat("--", key));
    if (duration->count() < lowest) return InvalidArgument("--%s is at least %g ms", key, lowest);
    return Set(member, *duration);
  }

  absl::Status operator()(const BoundFlag::Parse& parse) const {
    for (const std::string& value : values) {
      RETURN_IF_ERROR(WithContext(parse(value), StrCat("--", key)));
    }
    return absl::OkStatus();
  }

  template <typename T>
  absl::Status operator()(std::optional<T>* member) const {
    return (*this)(&member->emplace());
  }
  absl::Status operator()(std::monostate /*unbound*/) const { return absl::OkStatus(); }
  absl::Status operator()(bool* member) const { return Set(member, true); }
  absl::Status operator()(std::string* member) const { return Set(member, values.back()); }
  absl::Status operator()(FlagValues* member) const { return Set(member, values); }

  // A file travels as two values: its name, and its contents.
  absl::Status operator()(std::vector<NamedText>* member) const {
    if (values.size() % 2 != 0)
      return InvalidArgument("--%s takes a file's name and contents", key);
    for (size_t i = 0; i < values.size(); i += 2) member->push_back({values[i], values[i + 1]});
    return absl::OkStatus();
  }
  absl::Status operator()(NamedText* member) const {
    std::vector<NamedText> files;
    RETURN_IF_ERROR((*this)(&files));
    return Set(member, std::move(files.back()));
  }

  template <typename T>
  static absl::Status Set(T* member, T value) {
    *member = std::move(value);
    return absl::OkStatus();
  }
};

// The reverse of ValueReader.
struct ValueWriter {
  using Written = std::optional<FlagValues>;

  Written operator()(std::monostate /*unbound*/) const { return {}; }
  Written operator()(const BoundFlag::Parse& /*parse*/) const { return {}; }
  Written operator()(const bool* member) const { return *member ? FlagValues() : Written(); }
  Written operator()(const std::string* member) const {
    return member->empty() ? Written() : FlagValues{*member};
  }
  Written operator()(const int* member) const { return FlagValues{StrCat(*member)}; }
  Written operator()(const int64_t* member) const { return FlagValues{StrCat(*member)}; }
  Written operator()(const double* member) const { return FlagValues{ExactNumber(*member)}; }
  Written operator()(const Milliseconds* member) const {
    return FlagValues{StrCat(member->count(), "ms")};
  }
  Written operator()(const NamedText* member) const {
    return FlagValues{member->name, member->contents};
  }
  template <typename T>
  Written operator()(const std::optional<T>* member) const {
    return *member ? (*this)(&**member) : Written();
  }
  Written operator()(const FlagValues* member) const {
    return member->empty() ? Written() : *member;
  }
  Written operator()(const std::vector<NamedText>* member) const {
    FlagValues values;
    for (const NamedText& file : *member) values.insert(values.end(), {file.name, file.contents});
    return (*this)(&values);
  }
};

}  // namespace

std::string_view FlagSpec::key() const {
  const std::string_view name = names.substr(names.find("--") + 2);
  return name.substr(0, name.find(','));
}

BoundFlag& BoundFlag::Range(double lowest, double highest) {
  lowest_ = lowest;
  highest_ = highest;
  return *this;
}

BoundFlag& BoundFlag::Choices(std::vector<std::string_view> choices) {
  spec_.choices = std::move(choices);
  return *this;
}

BoundFlag& BoundFlag::Takes(FlagSpec::Takes takes) {
  spec_.takes = takes;
  return *this;
}

BoundFlag& BoundFlag::Implied(std::string_view value) {
  spec_.implied = value;
  return *this;
}

BoundFlag& BoundFlag::As(FlagSpec::Use use) {
  spec_.use = use;
  return *this;
}

BoundFlag& BoundFlag::Given(bool& given) {
  given_ = &given;
  return *this;
}

absl::Status BoundFlag::Read(const FlagValues& values) const {
  if (given_ != nullptr) *given_ = true;
  if (values.empty() && !std::holds_alternative<bool*>(member_)) return absl::OkStatus();
  return std::visit(ValueReader{spec_.key(), values, lowest_, highest_}, member_);
}

std::optional<FlagValues> BoundFlag::Values() const { return std::visit(ValueWriter(), member_); }

BoundFlag& FlagSet::Bind(std::string_view names, BoundFlag::Member member,
                         std::string_view value_name, std::string_view help) {
  using enum FlagSpec::Takes;
  const bool files = std::holds_alternative<std::vector<NamedText>*>(member);
  const bool file = files || std::holds_alternative<std::optional<NamedText>*>(member);
  const bool many = std::holds_alternative<FlagValues*>(member);
  BoundFlag& flag = flags_.emplace_back();
  flag.spec_ = {.names = names,
                .help = help,
                .takes = value_name.empty() ? kNothing
                         : many             ? kMany
                         : files            ? kRepeated
                                            : kOne,
                .value_name = value_name,
                .use = file ? FlagSpec::Use::kFile : use_};
  flag.member_ = std::move(member);
  return flag;
}

BoundFlag& FlagSet::AddIndex(std::string_view names, std::string_view value_name,
                             std::string_view help, const std::vector<std::string_view>& choices,
                             std::function<void(size_t)> set) {
  const auto parse = [choices, set = std::move(set)](const std::string& value) {
    const auto found = std::ranges::find(choices, value);
    if (found == choices.end()) return InvalidArgument("'%s' is not among its choices", value);
    set(found - choices.begin());
    return absl::OkStatus();
  };
  return AddParsed(names, value_name, help, parse).Choices(choices);
}

std::vector<FlagSpec> FlagSet::specs() const {
  std::vector<FlagSpec> specs;
  specs.reserve(flags_.size());
  for (const BoundFlag& flag : flags_) specs.push_back(flag.spec_);
  return specs;
}

absl::Status FlagSet::Read(const Flags& flags) const {
  for (const BoundFlag& flag : flags_) {
    const auto given = flags.all().find(flag.spec_.key());
    if (given != flags.all().end()) RETURN_IF_ERROR(flag.Read(given->second));
  }
  return absl::OkStatus();
}

void FlagSet::WriteChanges(const std::function<void()>& change, Flags& flags) const {
  std::vector<std::optional<FlagValues>> before;
  before.reserve(flags_.size());
  for (const BoundFlag& flag : flags_) before.push_back(flag.Values());
  change();
  for (size_t i = 0; i < flags_.size(); ++i) {
    const std::optional<FlagValues> after = flags_[i].Values();
    if (after == before[i]) continue;
    flags.Remove(flags_[i].spec_.key());
    if (after) flags.Add(flags_[i].spec_.key(), *after);
  }
}

}  // namespace purlin
