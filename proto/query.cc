#include "proto/query.h"

#include <array>
#include <optional>
#include <utility>

#include "base/numbers.h"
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

const std::vector<std::string>& Flags::Texts(std::string_view name) const {
  static const std::vector<std::string> none;
  const auto found = values_.find(name);
  return found == values_.end() ? none : found->second;
}

std::vector<NamedText> Flags::Files(std::string_view name) const {
  const std::vector<std::string>& values = Texts(name);
  std::vector<NamedText> files;
  for (size_t i = 0; i + 1 < values.size(); i += 2) files.push_back({values[i], values[i + 1]});
  return files;
}

std::string Flags::Text(std::string_view name, std::string_view fallback) const {
  const std::vector<std::string>& values = Texts(name);
  return values.empty() ? std::string(fallback) : values.back();
}

absl::StatusOr<int64_t> Flags::Int(std::string_view name, int64_t fallback, int64_t lowest,
                                   int64_t highest) const {
  if (Texts(name).empty()) return fallback;
  const std::optional<int64_t> value = ParseInt(Trim(Text(name)));
  if (value && *value >= lowest && *value <= highest) return *value;
  return InvalidArgument("--%s wants a whole number from %d%s, not '%s'", name, lowest,
                         highest == INT64_MAX ? " up" : StrCat(" to ", highest), Text(name));
}

absl::StatusOr<double> Flags::Number(std::string_view name, double fallback, double lowest,
                                     double highest) const {
  if (Texts(name).empty()) return fallback;
  std::string text = Text(name);
  if (text.ends_with('%')) text.pop_back();
  const std::optional<double> value = ParseDouble(Trim(text));
  if (value && *value >= lowest && *value <= highest) return *value;
  return InvalidArgument("--%s wants a number from %g%s, not '%s'", name, lowest,
                         highest >= 1e300 ? " up" : StrCat(" to ", highest), Text(name));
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
