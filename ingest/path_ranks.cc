#include "ingest/path_ranks.h"

#include <algorithm>
#include <map>

#include "ingest/paths.h"

namespace purlin {
namespace {

struct NamedProcess {
  const Process* process;
  const ReadShard* shard;
  std::vector<RankWord> words;
};

// As dp_rank0_tp_rank1 and dp_rank1_tp_rank1 do.
bool NameOtherRanks(const NamedProcess& a, const NamedProcess& b) {
  if (a.shard->rank && b.shard->rank && a.shard->rank != b.shard->rank) return true;
  return a.words.size() == b.words.size() &&
         !std::ranges::equal(a.words, b.words, {}, &RankWord::number, &RankWord::number);
}

// A rank may have a second process, so the more the paths look like those of ranks, the more it
// takes to tell two processes apart.
bool CannotBeOneRank(const NamedProcess& a, const NamedProcess& b, bool numbers_vary) {
  const ReadShard& x = *a.shard;
  const ReadShard& y = *b.shard;
  const bool of_one_run = x.format == y.format && x.counter_set == y.counter_set &&
                          PassOf(x.folder) == PassOf(y.folder);
  if (!of_one_run) return false;
  if (NameOtherRanks(a, b)) return true;
  const bool starts_name = a.words.front().starts_name;
  if (starts_name && numbers_vary) return false;

  const Process& p = *a.process;
  const Process& q = *b.process;
  const bool other_host = !p.host.empty() && !q.host.empty() && p.host != q.host;
  const bool other_gpu = x.gpus != 0 && y.gpus != 0 && (x.gpus & y.gpus) == 0;
  const bool concurrent = x.first_start < y.last_end && y.first_start < x.last_end;
  if (starts_name || numbers_vary) return concurrent && (other_host || other_gpu);
  // The clocks of two hosts say nothing about each other.
  return other_host || (concurrent && (!p.id || p.id != q.id));
}

}  // namespace

bool PathsMislead(std::span<const Process> processes) {
  std::map<int, std::vector<NamedProcess>> by_number;
  for (const Process& process : processes) {
    const ReadShard& shard = process.fullest();
    const std::optional<int> rank = RankInPath(shard.path);
    if (rank && shard.records_process() && !shard.merged) {
      by_number[*rank].push_back({&process, &shard, RankWordsIn(shard.path)});
    }
  }
  // Processes that share a number wrongly lie close in the order of paths, so comparing each with
  // its next few keeps the work linear. The value is a judgement: several times the GPUs of a node.
  constexpr size_t kMaxCompared = 64;
  for (const auto& [rank, sharers] : by_number) {
    for (size_t i = 0; i < sharers.size(); ++i) {
      for (size_t j = i + 1; j < std::min(sharers.size(), i + kMaxCompared); ++j) {
        if (CannotBeOneRank(sharers[i], sharers[j], by_number.size() > 1)) return true;
      }
    }
  }
  return false;
}

}  // namespace purlin
