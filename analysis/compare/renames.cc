#include "analysis/compare/renames.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/strings.h"
#include "gpu/kernel_classes.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

// Two unrelated jobs could otherwise ask for billions of pairs.
constexpr size_t kMaxUnpaired = 1000;
// These keep unrelated kernels from pairing. Their values, and the scores' weights, are judgement.
constexpr double kMinSharedUses = 0.75;  // of the launches, with the same operator and shape
constexpr double kMinCountRatio = 0.9;
constexpr double kMinSharedWords = 0.5;

struct Unpaired {
  std::string_view name;
  const RunKernel* kernel = nullptr;
  std::string_view kernel_class;
  std::set<std::string> words;
  int place = 0;  // how many kernels of both runs come before it
  std::map<std::pair<std::string_view, std::string_view>, double> uses;  // shares of its launches
};

// Of the short name, without its arguments and numbers.
std::set<std::string> WordsOf(std::string_view name) {
  std::string text = Lower(ShortKernelName(name));
  text.resize(std::min(text.size(), text.find('(', 1)));
  std::ranges::replace_if(text, [](char c) { return !absl::ascii_isalpha(c); }, ' ');
  std::set<std::string> words;
  for (const std::string_view word : SplitWords(text)) {
    if (word != "kernel" && word != "void") words.emplace(word);
  }
  return words;
}

// Inductor numbers its kernels in order, so one more or fewer shifts the names of all that follow.
std::string_view NumberedStem(std::string_view name) {
  const size_t end = name.find_last_not_of("0123456789");
  return name.starts_with("triton_") && end + 1 < name.size() && name[end] == '_'
             ? name.substr(0, end)
             : "";
}

void PairRenumbered(const RunKernels& before, const RunKernels& after,
                    std::map<std::string_view, Rename>& renames) {
  std::map<std::string_view, std::array<std::map<std::pair<int, std::string_view>, bool>, 2>> stems;
  for (size_t side = 0; side < 2; ++side) {
    for (const auto& [name, kernel] : side == 0 ? before : after) {
      if (const std::string_view stem = NumberedStem(name); !stem.empty()) {
        stems[stem][side][{kernel.summary->position(), name}] =
            (side == 0 ? after : before).contains(name);
      }
    }
  }
  for (const auto& [stem, sides] : stems) {
    const bool unchanged =
        std::ranges::all_of(sides[1], [](const auto& entry) { return entry.second; });
    if (unchanged || sides[0].size() != sides[1].size()) continue;
    auto old = sides[0].begin();
    for (const auto& [key, shared] : sides[1]) {
      const std::string_view was = (old++)->first.second;
      if (was != key.second) renames[key.second] = {was, Rename::By::kFamily};
    }
  }
}

std::vector<Unpaired> UnpairedOf(const RunKernels& own, const RunKernels& other,
                                 const std::set<std::string_view>& taken) {
  std::vector<int> shared;
  std::vector<Unpaired> unpaired;
  for (const auto& [name, kernel] : own) {
    if (other.contains(name)) {
      shared.push_back(kernel.summary->position());
    } else if (!taken.contains(name) && !IsCopyOrFill(name)) {
      unpaired.push_back({name, &kernel});
    }
  }
  std::ranges::sort(shared);
  std::ranges::stable_sort(unpaired, {}, [](const Unpaired& each) { return -each.kernel->total; });
  unpaired.resize(std::min(unpaired.size(), kMaxUnpaired));
  for (Unpaired& each : unpaired) {
    const pb::KernelSummary& summary = *each.kernel->summary;
    each.kernel_class = ClassOfKernel(each.name);
    each.words = WordsOf(each.name);
    each.place =
        static_cast<int>(std::ranges::lower_bound(shared, summary.position()) - shared.begin());
    for (const pb::OperatorUse& use : summary.operators()) {
      if (!use.shape().empty())
        each.uses[{use.name(), use.shape()}] =
            static_cast<double>(use.count()) / static_cast<double>(summary.count());
    }
  }
  return unpaired;
}

double SharedUses(const Unpaired& a, const Unpaired& b) {
  double shared = 0;
  for (const auto& [use, share] : a.uses) {
    if (const auto found = b.uses.find(use); found != b.uses.end())
      shared += std::min(share, found->second);
  }
  return shared;
}

double SharedWords(const Unpaired& a, const Unpaired& b) {
  const auto both = static_cast<double>(
      std::ranges::count_if(a.words, [&](const auto& word) { return b.words.contains(word); }));
  return both / std::max(1.0, static_cast<double>(a.words.size() + b.words.size()) - both);
}

struct ScoredPair {
  double score = 0;  // 0 if they are no pair
  std::string_view name;
  Rename rename;
};

// `alone` is set if each run has only this kernel.
ScoredPair ScorePair(const Unpaired& old, const Unpaired& now, bool alone) {
  const double words = SharedWords(old, now);
  const double counts = std::min(old.kernel->launches, now.kernel->launches) /
                        std::max(old.kernel->launches, now.kernel->launches);
  const int distance = std::abs(old.place - now.place);
  const int shift = std::abs(old.kernel->summary->position() - now.kernel->summary->position());
  const bool same_class = old.kernel_class == now.kernel_class;
  const double likeness =
      words + counts + 2.0 / (1 + distance) + 0.1 / (1 + shift) + (same_class ? 1 : 0);
  const double uses = SharedUses(old, now);
  if (uses >= kMinSharedUses && (same_class || counts > kMinCountRatio))
    return {100 * uses + likeness, now.name, {old.name, Rename::By::kOperator}};
  // With shapes on both sides and few in common, they do different work whatever their names.
  if (!old.uses.empty() && !now.uses.empty() && words < 1) return {};
  const bool library =
      same_class && (old.kernel_class == "GEMM" || old.kernel_class.starts_with("SDPA") ||
                     old.kernel_class.starts_with("CONV"));
  const bool in_place = distance <= 1 && counts > kMinCountRatio;
  const bool paired = alone || (words == 1 && (distance <= 2 || counts > kMinCountRatio)) ||
                      (in_place && (library || (same_class && words >= kMinSharedWords)));
  return {paired ? likeness : 0, now.name, {old.name, Rename::By::kFamily}};
}

}  // namespace

std::map<std::string_view, Rename> FindRenames(const RunKernels& before, const RunKernels& after) {
  std::map<std::string_view, Rename> renames;
  PairRenumbered(before, after, renames);
  std::set<std::string_view> old_taken;
  std::set<std::string_view> new_taken;
  for (const auto& [name, rename] : renames) {
    old_taken.insert(rename.old_name);
    new_taken.insert(name);
  }
  const std::vector<Unpaired> added = UnpairedOf(after, before, new_taken);
  std::vector<ScoredPair> pairs;
  for (const Unpaired& old : UnpairedOf(before, after, old_taken)) {
    for (const Unpaired& now : added) {
      if (const ScoredPair pair = ScorePair(old, now, before.size() == 1 && after.size() == 1);
          pair.score > 0)
        pairs.push_back(pair);
    }
  }
  std::ranges::stable_sort(pairs, std::greater(), &ScoredPair::score);
  for (const ScoredPair& pair : pairs) {
    if (!renames.contains(pair.name) && old_taken.insert(pair.rename.old_name).second)
      renames[pair.name] = pair.rename;
  }
  return renames;
}

}  // namespace purlin
