// Finds the fields of a line of CSV, 64 bytes at a time, where its quotes are plain.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace purlin {

// The offset at which each field ends, which for the last is line.size(). They lie in `buffer`,
// which only ever grows. Empty if a quote stands anywhere but at both ends of a field; CsvSplitter
// reads such lines. `line` is shorter than 4 GiB.
std::span<const uint32_t> FindFieldEnds(std::string_view line, char delimiter,
                                        std::vector<uint32_t>& buffer);

// One of those fields, without its quotes or the spaces around it.
inline std::string_view FieldAt(std::string_view line, std::span<const uint32_t> ends, size_t i) {
  std::string_view field(line.data() + (i == 0 ? 0 : ends[i - 1] + 1), line.data() + ends[i]);
  if (field.starts_with('"')) return {field.data() + 1, field.size() - 2};
  while (field.starts_with(' ')) field.remove_prefix(1);
  while (field.ends_with(' ')) field.remove_suffix(1);
  return field;
}

}  // namespace purlin
