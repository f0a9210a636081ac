#include "worker/merge/pairing.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace purlin {
namespace {

using Indexes = std::vector<int32_t>;
using Key = std::tuple<uint32_t, uint32_t, int64_t, size_t>;  // kernel, grid, workgroup, GPU

bool Records(const Run& run, const ShapePool& shapes, int64_t Shape::* field) {
  return std::ranges::any_of(run.launches,
                             [&](const Launch& l) { return shapes[l.shape].*field != kNullInt; });
}

// When one side lost launches, ids tell which, provided that all of the shorter side's fit.
bool PairById(const Run& timed, const Indexes& ours, const Run& pass, const Indexes& theirs,
              Indexes& partners) {
  std::vector<std::pair<int32_t, int32_t>> pairs;
  for (size_t i = 0, j = 0; i < ours.size() && j < theirs.size();) {
    const int64_t our_id = timed.launches[ours[i]].id;
    const int64_t their_id = pass.launches[theirs[j]].id;
    if (our_id == their_id) pairs.emplace_back(ours[i], theirs[j]);
    i += static_cast<size_t>(our_id <= their_id);
    j += static_cast<size_t>(our_id >= their_id);
  }
  if (pairs.size() < std::min(ours.size(), theirs.size())) return false;
  for (const auto& [our, their] : pairs) partners[our] = their;
  return true;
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

  absl::flat_hash_map<Key, std::array<Indexes, 2>> alike;
  for (const size_t side : {0, 1}) {
    const std::vector<Launch>& launches = (side == 0 ? timed : pass).launches;
    for (size_t i = 0; i < launches.size(); ++i) {
      const Shape& shape = shapes[launches[i].shape];
      const size_t gpu =
          by_gpu ? std::ranges::lower_bound(gpus[side], launches[i].gpu) - gpus[side].begin() : 0;
      // Counter files form the grid's product in 32 bits.
      const Key key = {shape.kernel, by_grid ? static_cast<uint32_t>(shape.grid) : 0,
                       by_workgroup ? shape.workgroup : 0, gpu};
      alike[key][side].push_back(static_cast<int32_t>(i));
    }
  }

  Indexes partners(timed.launches.size(), kNoRow);
  for (const auto& [key, sides] : alike) {
    const auto& [ours, theirs] = sides;
    if (ours.size() != theirs.size() && timed.has_ids && pass.has_ids &&
        PairById(timed, ours, pass, theirs, partners)) {
      continue;
    }
    for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) partners[ours[i]] = theirs[i];
  }
  return partners;
}

}  // namespace purlin
