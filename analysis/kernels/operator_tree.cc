#include "analysis/kernels/operator_tree.h"

#include <absl/strings/str_replace.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "shard/workload_schema.h"

namespace purlin {
namespace {

struct PassFiles {
  const Shard* markers = nullptr;
  const Shard* launches = nullptr;
};

PassFiles FirstPass(const Rank& rank) {
  std::map<std::tuple<int64_t, std::string, std::string>, PassFiles> passes;
  for (const OpenShard& open : rank.shards) {
    const auto pass = FindProperty(open.shard->info().properties(), schema::kOperatorPass);
    if (!pass) continue;
    PassFiles& files = passes[{open.epoch, open.path.substr(0, open.path.rfind('/') + 1), *pass}];
    if (open.shard->FindTable(schema::kOperatorMarkers) != nullptr)
      files.markers = open.shard.get();
    if (open.shard->FindTable(schema::kOperatorLaunches) != nullptr)
      files.launches = open.shard.get();
  }
  for (const auto& [key, files] : passes) {
    if (files.markers != nullptr && files.launches != nullptr) return files;
  }
  return {};
}

struct OperatorLaunch {
  std::string_view kernel;
  double ns;
};
// By process and correlation.
using LaunchIndex = std::map<std::pair<std::string_view, int64_t>, std::vector<OperatorLaunch>>;

absl::StatusOr<LaunchIndex> IndexLaunches(const Shard& shard) {
  const ShardTable& table = *shard.FindTable(schema::kOperatorLaunches);
  ASSIGN_OR_RETURN(const auto kernels, table.ReadIntegers(schema::kKernel));
  ASSIGN_OR_RETURN(const auto processes, table.ReadIntegers(schema::kProcess));
  ASSIGN_OR_RETURN(const auto correlations, table.ReadIntegers(schema::kCorrelation));
  ASSIGN_OR_RETURN(const auto starts, table.ReadIntegers(schema::kStart));
  ASSIGN_OR_RETURN(const auto ends, table.ReadIntegers(schema::kEnd));
  LaunchIndex index;
  for (size_t i = 0; i < table.rows(); ++i) {
    if (starts[i] < 0 || ends[i] < starts[i]) continue;
    index[{shard.Text(processes[i]), correlations[i]}].push_back(
        {shard.Text(kernels[i]), static_cast<double>(ends[i] - starts[i])});
  }
  return index;
}

std::string Decoded(std::string_view name) {
  return absl::StrReplaceAll(ToAbsl(name), {{"%2F", "/"}, {"%25", "%"}});
}

bool Matches(const OperatorChoice& choice, const std::string& path) {
  const std::string decoded = Decoded(path);
  return choice.globs.empty() || std::ranges::any_of(choice.globs, [&](const std::string& glob) {
           return fnmatch(glob.c_str(), path.c_str(), FNM_NOESCAPE) == 0 ||
                  fnmatch(glob.c_str(), decoded.c_str(), FNM_NOESCAPE) == 0;
         });
}

// "1@net.py:50/#2@aten:0" has a part for each call. A file's name may hold a slash.
std::vector<std::string_view> CallPrefixes(std::string_view context) {
  std::vector<std::string_view> prefixes;
  for (size_t end = context.find("/#"); end != std::string_view::npos;
       end = context.find("/#", end + 1)) {
    prefixes.push_back(context.substr(0, end));
  }
  prefixes.push_back(context);
  return prefixes;
}

std::string LocationOf(std::string_view first_call) {
  const size_t at = first_call.find('@');
  const std::string_view location = at == std::string_view::npos ? "" : first_call.substr(at + 1);
  return Contains(location, ":") ? Decoded(location) : "unknown:0";
}

}  // namespace

void OperatorTree::Totals::Add(const Totals& other) {
  calls += other.calls;
  dispatches += other.dispatches;
  weighted_ns += other.weighted_ns;
  ns += other.ns;
  shortest = std::fmin(shortest, other.shortest);
  longest = std::fmax(longest, other.longest);
}

absl::StatusOr<OperatorTree> OperatorTree::Of(const Rank& rank, const OperatorChoice& choice,
                                              double weight) {
  OperatorTree tree;
  const PassFiles files = FirstPass(rank);
  if (files.markers == nullptr) return tree;
  ASSIGN_OR_RETURN(const LaunchIndex launches, IndexLaunches(*files.launches));
  const Shard& shard = *files.markers;
  const ShardTable& table = *shard.FindTable(schema::kOperatorMarkers);
  ASSIGN_OR_RETURN(const auto paths, table.ReadIntegers(schema::kOperatorPath));
  ASSIGN_OR_RETURN(const auto contexts, table.ReadIntegers(schema::kOperatorContext));
  ASSIGN_OR_RETURN(const auto backends, table.ReadIntegers(schema::kBackend));
  ASSIGN_OR_RETURN(const auto processes, table.ReadIntegers(schema::kProcess));
  ASSIGN_OR_RETURN(const auto correlations, table.ReadIntegers(schema::kCorrelation));

  std::set<std::array<int64_t, 4>> seen_markers;
  std::set<std::tuple<const Node*, int64_t, std::string_view>> seen_calls;
  for (size_t i = 0; i < table.rows(); ++i) {
    const auto own = launches.find({shard.Text(processes[i]), correlations[i]});
    if (own == launches.end()) continue;
    tree.backends_.insert(shard.Text(backends[i]));
    if (shard.Text(backends[i]) != choice.backend || !Matches(choice, shard.Text(paths[i])))
      continue;
    if (!seen_markers.insert({paths[i], contexts[i], processes[i], correlations[i]}).second)
      continue;

    const std::vector<std::string_view> calls = CallPrefixes(shard.Text(contexts[i]));
    Path path = {LocationOf(calls.front())};
    std::vector<Node*> chain = {&tree.nodes_[path]};
    for (const std::string_view name : Split(shard.Text(paths[i]), '/')) {
      const size_t depth = path.size() - 1;
      if (depth == kMaxDepth) {
        tree.too_deep_ = true;
        break;
      }
      path.push_back(Decoded(name));
      Node* node = chain.emplace_back(&tree.nodes_[path]);
      if (depth < calls.size() && seen_calls.emplace(node, processes[i], calls[depth]).second) {
        ++node->totals.calls;
      }
    }
    for (const auto& [kernel, ns] : own->second) {
      const Totals one = {0, 1, weight * ns, ns, ns, ns};
      for (Node* node : chain) node->totals.Add(one);
      chain.back()->kernels[std::string(kernel)].Add(one);
    }
  }
  return tree;
}

void OperatorTree::Merge(const OperatorTree& other) {
  too_deep_ |= other.too_deep_;
  backends_.insert(other.backends_.begin(), other.backends_.end());
  for (const auto& [path, node] : other.nodes_) {
    Node& sum = nodes_[path];
    sum.totals.Add(node.totals);
    for (const auto& [kernel, totals] : node.kernels) sum.kernels[kernel].Add(totals);
  }
}

absl::Status OperatorTree::CheckNotEmpty(const OperatorChoice& choice) const {
  if (!nodes_.empty()) return absl::OkStatus();
  if (backends_.contains(choice.backend)) {
    return NotFound(
        "no %s operator matches '%s'. A pattern must match a whole path, as '*addmm*' "
        "does; --list-%s-operators shows the paths",
        choice.backend, Join(choice.globs, ","), choice.backend);
  }
  return FailedPrecondition(
      "the source holds no %s operators: they need a profile with --%s-trace. For a "
      "PyTorch profiler's trace, use purlin report",
      choice.backend, choice.backend);
}

std::set<std::string> OperatorTree::Kernels() const {
  std::set<std::string> names;
  for (const auto& [path, node] : nodes_) {
    for (const auto& [kernel, totals] : node.kernels) names.insert(kernel);
  }
  return names;
}

std::vector<OperatorTree::Branch> OperatorTree::Branches() const {
  std::vector<Branch> branches(1);
  std::vector<size_t> open = {0};  // a path comes right before those that it starts
  for (const auto& [path, node] : nodes_) {
    open.resize(path.size());
    branches[open.back()].children.push_back(branches.size());
    open.push_back(branches.size());
    branches.push_back({path.back(), &node.totals});
    for (const auto& [kernel, totals] : node.kernels) {
      branches[open.back()].children.push_back(branches.size());
      branches.push_back({kernel, &totals, true});
    }
  }
  for (Branch& branch : branches) {
    std::ranges::stable_sort(branch.children, std::greater(),
                             [&](size_t child) { return branches[child].totals->weighted_ns; });
  }
  return branches;
}

double OperatorTree::TotalNs() const {
  double all = 0;
  for (const auto& [path, node] : nodes_) all += path.size() == 1 ? node.totals.weighted_ns : 0;
  return all;
}

bool HasOperatorMarkers(const Workload& workload) {
  for (const JobShards& job : workload.jobs) {
    if (job.ranks.empty()) continue;
    for (const ShardRef& ref : job.ranks.front().shards) {
      const auto bytes = ref.open();
      if (!bytes.ok()) continue;
      const auto shard = Shard::Open(*bytes);
      if (shard.ok() && (*shard)->FindTable(schema::kOperatorMarkers) != nullptr) return true;
    }
  }
  return false;
}

}  // namespace purlin
