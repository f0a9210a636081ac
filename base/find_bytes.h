// Finds every place of one byte in a text, with the widest vectors that the processor has.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace purlin {

// The offsets in order, and then text.size(). They lie in `buffer`, which only ever grows. `text`
// is shorter than 4 GiB.
std::span<const uint32_t> FindBytes(std::string_view text, char byte,
                                    std::vector<uint32_t>& buffer);

}  // namespace purlin
