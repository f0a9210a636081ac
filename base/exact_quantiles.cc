#include "base/exact_quantiles.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/numbers.h"
#include "base/vectorised.h"

namespace purlin {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

uint64_t KeyOf(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  return bits ^ (-(bits >> 63) | kSignBit);
}

double ValueOf(uint64_t key) {
  return std::bit_cast<double>((key & kSignBit) != 0 ? key & ~kSignBit : ~key);
}

struct KeyRange {
  uint64_t low = UINT64_MAX;
  uint64_t high = 0;
  uint64_t count = 0;
};

// Of the values that are not NaN.
PURLIN_VECTORISED KeyRange RangeOfKeys(std::span<const double> values) {
  KeyRange range;
  for (const double value : values) {
    const uint64_t missing = -static_cast<uint64_t>(std::isnan(value));
    range.low = std::min(range.low, KeyOf(value) | missing);
    range.high = std::max(range.high, KeyOf(value) & ~missing);
    range.count += 1 + missing;
  }
  return range;
}

PURLIN_VECTORISED void WriteKeys(std::span<const double> values, uint64_t* keys) {
  std::ranges::transform(values, keys, [](double value) { return KeyOf(value); });
}

uint64_t Select(std::vector<uint64_t>& keys, uint64_t position) {
  const auto nth = keys.begin() + static_cast<ptrdiff_t>(std::min(position, keys.size() - 1));
  std::nth_element(keys.begin(), nth, keys.end());
  return *nth;
}

// Gives each of the sorted `positions` its key of the sorted order. They lie in [begin, end).
void PutInPlace(std::vector<uint64_t>& keys, size_t begin, size_t end,
                std::span<const uint64_t> positions) {
  if (positions.empty()) return;
  const uint64_t middle = positions[(positions.size() - 1) / 2];
  uint64_t* const all = keys.data();
  if (middle == begin) {
    std::iter_swap(all + begin, std::min_element(all + begin, all + end));
  } else {
    std::nth_element(all + begin, all + middle, all + end);
  }
  const auto same = std::ranges::equal_range(positions, middle);
  PutInPlace(keys, begin, middle, {positions.begin(), same.begin()});
  PutInPlace(keys, middle + 1, end, {same.end(), positions.end()});
}

}  // namespace

void ExactQuantiles::Add(size_t group, double value) { Add(group, {&value, 1}); }

void ExactQuantiles::Add(size_t group_index, std::span<const double> values) {
  if (group_index >= groups_.size()) groups_.resize(group_index + 1);
  Group& group = groups_[group_index];
  if (first_pass_) return AddFirst(group, values);
  for (const double value : values) {
    if (std::isnan(value)) continue;
    const uint64_t key = KeyOf(value);
    for (Window& window : group.windows) {
      if (key >= window.low && key <= window.high) window.Add(key);
    }
  }
}

void ExactQuantiles::Window::Add(uint64_t key) {
  lowest_seen = std::min(lowest_seen, key);
  highest_seen = std::max(highest_seen, key);
  if (histogram.empty() && keys.size() >= max_keys) StartHistogram();
  if (histogram.empty()) {
    keys.push_back(key);
  } else {
    ++histogram[(key - low) >> shift];
  }
}

void ExactQuantiles::Window::StartHistogram() {
  histogram.resize(((high - low) >> shift) + 1);
  for (const uint64_t key : std::exchange(keys, {})) ++histogram[(key - low) >> shift];
}

void ExactQuantiles::Window::Merge(const Window& other) {
  for (const uint64_t key : other.keys) Add(key);
  if (other.histogram.empty()) return;
  lowest_seen = std::min(lowest_seen, other.lowest_seen);
  highest_seen = std::max(highest_seen, other.highest_seen);
  if (histogram.empty()) StartHistogram();
  for (size_t i = 0; i < histogram.size(); ++i) histogram[i] += other.histogram[i];
}

void ExactQuantiles::Merge(ExactQuantiles other) {
  if (groups_.size() < other.groups_.size()) groups_.resize(other.groups_.size());
  if (first_pass_) CountKept(other.kept_);
  for (size_t i = 0; i < other.groups_.size(); ++i) {
    Group& group = groups_[i];
    Group& more = other.groups_[i];
    for (size_t w = 0; w < group.windows.size(); ++w) group.windows[w].Merge(more.windows[w]);
    if (!first_pass_) continue;
    const uint64_t low = std::min(group.low, more.low);
    const uint64_t high = std::max(group.high, more.high);
    if (!overflowed_ && low < high) {
      group.keys.resize(group.count, group.low);
      more.keys.resize(more.count, more.low);
    }
    group.count += more.count;
    group.low = low;
    group.high = high;
    if (overflowed_) continue;
    if (group.keys.empty()) group.keys.swap(more.keys);
    group.keys.insert(group.keys.end(), more.keys.begin(), more.keys.end());
  }
}

void ExactQuantiles::CountKept(size_t values) {
  kept_ += values;
  if (overflowed_ || kept_ <= budget_) return;
  overflowed_ = true;
  for (Group& group : groups_) group.keys = std::vector<uint64_t>();
}

void ExactQuantiles::AddFirst(Group& group, std::span<const double> values) {
  const KeyRange range = RangeOfKeys(values);
  const uint64_t only_key = group.low;
  const uint64_t before = group.count;
  group.low = std::min(group.low, range.low);
  group.high = std::max(group.high, range.high);
  group.count += range.count;
  CountKept(range.count);
  if (overflowed_ || group.low >= group.high) return;
  if (group.keys.empty() && expected_ <= budget_) group.keys.reserve(expected_);
  group.keys.resize(before, only_key);
  if (range.count == values.size()) {
    group.keys.resize(group.count);
    return WriteKeys(values, group.keys.data() + before);
  }
  for (const double value : values) {
    if (!std::isnan(value)) group.keys.push_back(KeyOf(value));
  }
}

void ExactQuantiles::StartSearches(Group& group) const {
  std::vector<uint64_t> positions;
  for (const double fraction : fractions_) {
    const double position = fraction * static_cast<double>(group.count - 1);
    for (const double whole : {std::floor(position), std::ceil(position)}) {
      positions.push_back(static_cast<uint64_t>(whole));
      group.searches.push_back({positions.back(), group.count, group.low, group.high});
    }
  }
  if (!overflowed_ && group.low < group.high) {
    std::ranges::sort(positions);
    PutInPlace(group.keys, 0, group.keys.size(), positions);
    for (Search& search : group.searches) search.low = search.high = group.keys[search.position];
  }
  group.keys = std::vector<uint64_t>();
}

void ExactQuantiles::Narrow(Search& search, Window& window) {
  if (window.lowest_seen >= window.highest_seen) {
    search.low = search.high = window.lowest_seen;
  } else if (window.histogram.empty()) {
    search.low = search.high = Select(window.keys, search.position);
  } else {
    size_t bucket = 0;
    while (bucket + 1 < window.histogram.size() && search.position >= window.histogram[bucket]) {
      search.position -= window.histogram[bucket++];
    }
    search.count = window.histogram[bucket];
    search.low = window.low + (bucket << window.shift);
    search.high =
        search.low + std::min(window.high - search.low, (uint64_t{1} << window.shift) - 1);
  }
}

bool ExactQuantiles::OpenWindows() {
  size_t open = 0;
  for (const Group& group : groups_) {
    open += std::ranges::count_if(group.searches, [](const Search& s) { return s.low < s.high; });
  }
  if (open == 0) return false;
  // The two searches of a fraction nearly always share a window.
  const size_t share = std::max<size_t>(2 * budget_ / open, 16);
  const int bits = std::min(static_cast<int>(std::bit_width(share)) - 1, 16);
  for (Group& group : groups_) {
    for (const Search& search : group.searches) {
      const auto same = [&](const Window& w) {
        return w.low == search.low && w.high == search.high;
      };
      if (search.low == search.high || std::ranges::any_of(group.windows, same)) continue;
      Window& window = group.windows.emplace_back(Window{search.low, search.high});
      if (search.count <= share) continue;
      const uint64_t span = search.high - search.low;
      window.shift = std::max(static_cast<int>(std::bit_width(span)) - bits, 0);
      window.max_keys = span >> window.shift;
    }
  }
  return true;
}

bool ExactQuantiles::NeedsAnotherPass() {
  for (Group& group : groups_) {
    if (first_pass_ && group.count > 0) StartSearches(group);
    for (Search& search : group.searches) {
      const auto window = std::ranges::find_if(group.windows, [&](const Window& w) {
        return w.low == search.low && w.high == search.high;
      });
      if (window != group.windows.end()) Narrow(search, *window);
    }
    group.windows.clear();
  }
  first_pass_ = false;
  return OpenWindows();
}

double ExactQuantiles::Get(size_t group_index, size_t fraction_index) const {
  if (group_index >= groups_.size() || groups_[group_index].count == 0) return kNullDouble;
  const Group& group = groups_[group_index];
  const double below = ValueOf(group.searches[2 * fraction_index].low);
  const double above = ValueOf(group.searches[2 * fraction_index + 1].low);
  if (below == above) return below;
  const double position = fractions_[fraction_index] * static_cast<double>(group.count - 1);
  return below + (above - below) * (position - std::floor(position));
}

}  // namespace purlin
