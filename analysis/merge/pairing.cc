#include "analysis/merge/pairing.h"

#include <absl/container/flat_hash_map.h>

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
  return std::ranges::any_of(
      run.sites, [&](const LaunchSite& site) { return shapes[site.shape].*field != kNullInt; });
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

uint64_t OffsetOfIds(const Launch& a, const Launch& b) {
  return static_cast<uint64_t>(a.id) - static_cast<uint64_t>(b.id);
}

// The launches with equal ids, if ids that differ between the runs tell of lost records. They do
// not if one run just counts from another start, or if a filter left so few ids that gaps are the
// rule.
Pairs PairsAroundLostRecords(const Run& a, const Run& b) {
  if (a.launches.empty() || b.launches.empty()) return {};
  const uint64_t first_offset = OffsetOfIds(a.launches.front(), b.launches.front());
  const auto [ours, theirs] = std::ranges::mismatch(
      a.launches, b.launches,
      [&](const Launch& x, const Launch& y) { return OffsetOfIds(x, y) == first_offset; });
  if (ours == a.launches.end() || theirs == b.launches.end()) return {};
  const Launch first = std::ranges::max(a.launches.front(), b.launches.front(), {}, &Launch::id);
  const Launch last = std::ranges::min(a.launches.back(), b.launches.back(), {}, &Launch::id);
  Pairs pairs = WithEqualIds(a, AllOf(a), b, AllOf(b));
  return pairs.size() > OffsetOfIds(last, first) / 2 ? std::move(pairs) : Pairs();
}

// Sites whose launches may pair have the same number.
struct LikeSites {
  LikeSites(const Run& timed, const Run& pass, const ShapePool& shapes) {
    const auto both_record = [&](int64_t Shape::* field) {
      return Records(timed, shapes, field) && Records(pass, shapes, field);
    };
    const bool by_grid = both_record(&Shape::grid);
    const bool by_workgroup = both_record(&Shape::workgroup);
    // Another run may get other GPUs, so only their order counts.
    const std::array gpus = {GpusOf(timed.sites), GpusOf(pass.sites)};
    const bool by_gpu = gpus[0].size() > 1 && gpus[0].size() == gpus[1].size();
    absl::flat_hash_map<Key, uint32_t> known;
    for (const size_t side : {0, 1}) {
      for (const LaunchSite& site : (side == 0 ? timed : pass).sites) {
        const Shape& shape = shapes[site.shape];
        const size_t gpu =
            by_gpu ? std::ranges::lower_bound(gpus[side], site.gpu) - gpus[side].begin() : 0;
        // Counter files form the grid's product in 32 bits.
        const Key key = {shape.kernel, by_grid ? static_cast<uint32_t>(shape.grid) : 0,
                         by_workgroup ? shape.workgroup : 0, gpu};
        numbers[side].push_back(known.try_emplace(key, known.size()).first->second);
      }
    }
    count = known.size();
  }

  std::array<std::vector<uint32_t>, 2> numbers;  // by site, of the timed run and of the pass
  size_t count = 0;
};

}  // namespace

std::vector<int32_t> PairLaunches(const Run& timed, const Run& pass, const ShapePool& shapes) {
  const LikeSites like(timed, pass, shapes);
  const auto are_alike = [&](const Launch& our, const Launch& their) {
    return like.numbers[0][our.site] == like.numbers[1][their.site];
  };
  Indexes partners(timed.launches.size(), kNoRow);
  const bool have_ids = timed.has_ids && pass.has_ids;
  if (const Pairs pairs = have_ids ? PairsAroundLostRecords(timed, pass) : Pairs();
      !pairs.empty() && std::ranges::all_of(pairs, [&](const auto& pair) {
        return are_alike(timed.launches[pair.first], pass.launches[pair.second]);
      })) {
    for (const auto& [our, their] : pairs) partners[our] = their;
    return partners;
  }
  // Most programs run the same way each time.
  if (std::ranges::equal(timed.launches, pass.launches, are_alike)) return AllOf(timed);

  std::vector<std::array<Indexes, 2>> alike(like.count);
  for (const size_t side : {0, 1}) {
    const std::vector<Launch>& launches = (side == 0 ? timed : pass).launches;
    for (size_t i = 0; i < launches.size(); ++i) {
      UnwindIfCancelled();
      alike[like.numbers[side][launches[i].site]][side].push_back(static_cast<int32_t>(i));
    }
  }
  for (const auto& [ours, theirs] : alike) {
    if (ours.size() != theirs.size() && have_ids &&
        PairLikeLaunchesById(timed, ours, pass, theirs, partners)) {
      continue;
    }
    for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) partners[ours[i]] = theirs[i];
  }
  return partners;
}

}  // namespace purlin
