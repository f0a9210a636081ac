#include "analysis/merge/pairing.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "base/cancellation.h"

namespace purlin {
namespace {

using Indexes = std::vector<int32_t>;
using Key = std::tuple<uint32_t, uint32_t, int64_t, size_t>;  // kernel, grid, workgroup, GPU
using Pairs = std::vector<std::pair<int32_t, int32_t>>;

bool Records(const Run& run, const ShapePool& shapes, int64_t Shape::* field) {
  return std::ranges::any_of(run.launches,
                             [&](const Launch& l) { return shapes[l.shape].*field != kNullInt; });
}

Indexes AllOf(const Run& run) {
  Indexes all(run.launches.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Pairs WithEqualIds(const Run& timed, const Indexes& ours, const Run& pass, const Indexes& theirs) {
  Pairs pairs;
  for (size_t i = 0, j = 0; i < ours.size() && j < theirs.size();) {
    const int64_t our_id = timed.launches[ours[i]].id;
    const int64_t their_id = pass.launches[theirs[j]].id;
    if (our_id == their_id) pairs.emplace_back(ours[i], theirs[j]);
    i += static_cast<size_t>(our_id <= their_id);
    j += static_cast<size_t>(our_id >= their_id);
  }
  return pairs;
}

// When one side lost launches of a kernel, ids tell which, if all of the shorter side's fit.
bool PairLikeLaunchesById(const Run& timed, const Indexes& ours, const Run& pass,
                          const Indexes& theirs, Indexes& partners) {
  const Pairs pairs = WithEqualIds(timed, ours, pass, theirs);
  if (pairs.size() < std::min(ours.size(), theirs.size())) return false;
  for (const auto& [our, their] : pairs) partners[our] = their;
  return true;
}

// Whether ids that differ between the runs tell of lost records. They do not if one run just counts
// from another start, or if a filter left so few ids that gaps are the rule.
bool DifferByLostRecords(const Run& a, const Run& b, size_t shared_ids) {
  const auto offset = [](const Launch& x, const Launch& y) {
    return static_cast<uint64_t>(x.id) - static_cast<uint64_t>(y.id);
  };
  const uint64_t first_offset = offset(a.launches.front(), b.launches.front());
  const auto [ours, theirs] = std::ranges::mismatch(
      a.launches, b.launches,
      [&](const Launch& x, const Launch& y) { return offset(x, y) == first_offset; });
  if (ours == a.launches.end() || theirs == b.launches.end()) return false;
  const Launch first = std::ranges::max(a.launches.front(), b.launches.front(), {}, &Launch::id);
  const Launch last = std::ranges::min(a.launches.back(), b.launches.back(), {}, &Launch::id);
  return shared_ids > offset(last, first) / 2;
}

}  // namespace

std::vector<int64_t> GpusOf(std::span<const Launch> launches) {
  std::vector<int64_t> gpus;
  for (const Launch& launch : launches) {
    if (gpus.empty() || gpus.back() != launch.gpu) gpus.push_back(launch.gpu);
  }
  std::ranges::sort(gpus);
  gpus.erase(std::unique(gpus.begin(), gpus.end()), gpus.end());
  return gpus;
}

std::vector<int32_t> PairLaunches(const Run& timed, const Run& pass, const ShapePool& shapes) {
  const auto both_record = [&](int64_t Shape::* field) {
    return Records(timed, shapes, field) && Records(pass, shapes, field);
  };
  const bool by_grid = both_record(&Shape::grid);
  const bool by_workgroup = both_record(&Shape::workgroup);
  // Another run may get other GPUs, so only their order counts.
  const std::array gpus = {GpusOf(timed.launches), GpusOf(pass.launches)};
  const bool by_gpu = gpus[0].size() > 1 && gpus[0].size() == gpus[1].size();

  const auto key_of = [&](size_t side, size_t index) -> Key {
    const Launch& launch = (side == 0 ? timed : pass).launches[index];
    const Shape& shape = shapes[launch.shape];
    const size_t gpu =
        by_gpu ? std::ranges::lower_bound(gpus[side], launch.gpu) - gpus[side].begin() : 0;
    // Counter files form the grid's product in 32 bits.
    return {shape.kernel, by_grid ? static_cast<uint32_t>(shape.grid) : 0,
            by_workgroup ? shape.workgroup : 0, gpu};
  };

  Indexes partners(timed.launches.size(), kNoRow);
  const bool have_ids = timed.has_ids && pass.has_ids;
  if (const Pairs pairs = have_ids ? WithEqualIds(timed, AllOf(timed), pass, AllOf(pass)) : Pairs();
      !pairs.empty() && DifferByLostRecords(timed, pass, pairs.size()) &&
      std::ranges::all_of(pairs, [&](const auto& pair) {
        return key_of(0, pair.first) == key_of(1, pair.second);
      })) {
    for (const auto& [our, their] : pairs) partners[our] = their;
    return partners;
  }

  absl::flat_hash_map<Key, std::array<Indexes, 2>> alike;
  for (const size_t side : {0, 1}) {
    for (size_t i = 0; i < (side == 0 ? timed : pass).launches.size(); ++i) {
      UnwindIfCancelled();
      alike[key_of(side, i)][side].push_back(static_cast<int32_t>(i));
    }
  }
  for (const auto& [key, sides] : alike) {
    const auto& [ours, theirs] = sides;
    if (ours.size() != theirs.size() && have_ids &&
        PairLikeLaunchesById(timed, ours, pass, theirs, partners)) {
      continue;
    }
    for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) partners[ours[i]] = theirs[i];
  }
  return partners;
}

}  // namespace purlin
