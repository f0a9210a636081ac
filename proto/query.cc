#include "proto/query.h"

#include <array>
#include <utility>

#include "base/strings.h"

namespace purlin {
namespace {

constexpr std::array<std::pair<Source::Kind, std::string_view>, 3> kStoredPrefixes = {{
    {Source::Kind::kJob, "job:"},
    {Source::Kind::kBundle, "bundle:"},
    {Source::Kind::kLabel, "jobs:"},
}};

}  // namespace

Flags& Flags::Add(std::string_view name, const std::vector<std::string>& values) {
  std::vector<std::string>& known = values_[std::string(name)];
  known.insert(known.end(), values.begin(), values.end());
  return *this;
}

Flags& Flags::AddFile(std::string_view name, const NamedText& file) {
  return Add(name, {file.name, file.contents});
}

void Flags::Remove(std::string_view name) { values_.erase(std::string(name)); }

Flags Flags::OverriddenBy(const Flags& other) const {
  Flags result = other;
  result.values_.insert(values_.begin(), values_.end());
  return result;
}

Source Source::Parse(std::string_view text) {
  for (const auto& [kind, prefix] : kStoredPrefixes) {
    if (text.starts_with(prefix)) return {kind, std::string(text.substr(prefix.size()))};
  }
  return {Kind::kPaths, std::string(text)};
}

std::string Source::ToString() const {
  for (const auto& [stored_kind, prefix] : kStoredPrefixes) {
    if (kind == stored_kind) return StrCat(prefix, name);
  }
  return name;
}

Query Query::ForSource(size_t index) const {
  Query single = {command, {sources[index]}, flags.OverriddenBy(sources[index].flags)};
  single.sources[0].flags = {};
  return single;
}

}  // namespace purlin
