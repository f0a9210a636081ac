#include "analysis/merge/rank_facts.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "base/numbers.h"
#include "base/strings.h"
#include "gpu/chips.h"
#include "shard/replica.h"

namespace purlin {
namespace {

// The site of the first launch on the GPU that ran the most.
const LaunchSite* OnBusiestGpu(const Rank& rank) {
  std::vector<size_t> launches(rank.sites.size());
  for (const Launch& launch : rank.launches) ++launches[launch.site];
  std::map<int64_t, std::pair<size_t, const LaunchSite*>> uses;
  for (size_t i = 0; i < launches.size(); ++i) {
    uses.try_emplace(rank.sites[i].gpu, 0, &rank.sites[i]).first->second.first += launches[i];
  }
  const auto most =
      std::ranges::max_element(uses, {}, [](const auto& u) { return u.second.first; });
  return most == uses.end() ? nullptr : most->second.second;
}

const pb::Gpu* FindGpu(const pb::ShardInfo& info, int64_t id, bool is_ordinal) {
  std::vector<const pb::Gpu*> gpus;
  for (const pb::Gpu& gpu : info.gpus()) {
    if (!is_ordinal && gpu.id() == id) return &gpu;
    gpus.push_back(&gpu);
  }
  std::ranges::stable_sort(gpus, {}, [](const pb::Gpu* gpu) { return gpu->id(); });
  return is_ordinal && id >= 0 && id < std::ssize(gpus) ? gpus[id] : nullptr;
}

void FillGaps(const pb::Gpu& from, pb::Gpu& gpu) {
  if (!gpu.gfx().empty() && !from.gfx().empty() && gpu.gfx() != from.gfx()) return;
  if (gpu.gfx().empty()) gpu.set_gfx(from.gfx());
  if (gpu.product().empty()) gpu.set_product(from.product());
  if (gpu.compute_units() == 0) gpu.set_compute_units(from.compute_units());
  if (gpu.dies() == 0) gpu.set_dies(from.dies());
  for (const pb::Property& property : from.properties()) {
    if (!FindProperty(gpu.properties(), property.name())) *gpu.add_properties() = property;
  }
}

// Some profilers say only "MI300", or give every gfx942 one name, beside a chip ID that tells the
// model. Some write the model's name in place of the ID.
std::string ProductOf(const pb::Gpu& gpu) {
  const std::string stated(FindProperty(gpu.properties(), "gpu_chip_id").value_or(""));
  const std::optional<int64_t> id = ParseInt(stated);
  const Chip* chip = FindChip(stated);
  if (id) {
    const std::vector<const Chip*> chips =
        IdentifyChip({gpu.gfx(), gpu.product(), *id, gpu.compute_units()});
    if (chips.size() == 1 && std::ranges::count(chips[0]->ids, *id) > 0) chip = chips[0];
  }
  return chip != nullptr && !Contains(gpu.product(), chip->name) ? chip->name : gpu.product();
}

pb::Gpu DescribeGpu(const Rank& rank) {
  const LaunchSite* site = OnBusiestGpu(rank);
  const OpenShard* timed = site != nullptr ? &rank.shards[site->shard] : nullptr;
  struct Candidate {
    std::tuple<int64_t, int, bool, ptrdiff_t> merit;
    const pb::Gpu* gpu;
  };
  std::vector<Candidate> candidates;
  for (const OpenShard& open : rank.shards) {
    const pb::ShardInfo& info = open.shard->info();
    if (info.gpus().empty()) continue;
    const pb::Gpu* named = nullptr;
    ptrdiff_t common_path = 0;
    if (timed != nullptr) {
      named = FindGpu(info, site->gpu, timed->shard->info().gpu_ordinals());
      common_path = std::ranges::mismatch(open.path, timed->path).in1 - open.path.begin();
    }
    candidates.push_back({{open.epoch, info.precedence(), named != nullptr, common_path},
                          named != nullptr ? named : &info.gpus(0)});
  }
  std::ranges::stable_sort(candidates, std::greater<>(), &Candidate::merit);
  pb::Gpu gpu;
  if (!candidates.empty()) gpu.set_id(candidates.front().gpu->id());
  for (const Candidate& candidate : candidates) FillGaps(*candidate.gpu, gpu);
  gpu.set_product(ProductOf(gpu));
  return gpu;
}

}  // namespace

void GatherRankFacts(Rank& rank) {
  // Counter passes may have run elsewhere; the host that matters is the one that was timed.
  if (rank.host.empty() && !rank.launches.empty()) {
    rank.host = rank.shards[rank.sites.front().shard].shard->info().host();
  }
  for (const OpenShard& open : rank.shards) {
    const pb::ShardInfo& info = open.shard->info();
    if (rank.host.empty()) rank.host = info.host();
    const Replica replica = ReplicaOf(rank.number, info);
    // Replicas are numbered one after another, so the job reaches at least to the end of this one.
    rank.world_size =
        std::max(rank.world_size, std::min(replica.first_rank + replica.size, kMaxRanks));
  }
  rank.gpu = DescribeGpu(rank);
}

}  // namespace purlin
