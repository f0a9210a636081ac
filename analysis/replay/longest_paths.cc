#include "analysis/replay/longest_paths.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "base/cancellation.h"

namespace purlin {
namespace {

// Keeps time in proportion to the graph. Past it, the paths that would end first are dropped.
constexpr size_t kMaxPathsToNode = 32;
constexpr double kNoPath = -std::numeric_limits<double>::infinity();

class PathFinder {
 public:
  explicit PathFinder(const RankRun& run)
      : run_(run), longest_(run.transfer_ns.size() + 1, kNoPath) {}

  absl::StatusOr<RankPaths> Find(std::span<const ReplayStep> steps) && {
    const Dependencies& nodes = run_.graph;
    DependencyReader reader(nodes);
    std::vector<double> host(nodes.size());
    paths_.reserve(nodes.size());
    firsts_.reserve(nodes.size() + 1);
    for (size_t i = 1; i < nodes.size(); ++i) {
      UnwindIfCancelled();
      ASSIGN_OR_RETURN(const DependencyReader::Node node, reader.Read(i));
      for (const ReplayEdge& edge : node.edges) {
        const double factor = run_.factors[edge.label];
        if (edge.role == ReplayEdge::Role::kBlocks && factor == 0) continue;
        const double delay = edge.delay * factor;
        if (edge.role == ReplayEdge::Role::kHost) host[i] = host[edge.from] + delay;
        for (const PathFrom& path : PathsTo(edge.from)) {
          if (longest_[path.source] == kNoPath) sources_.push_back(path.source);
          longest_[path.source] = std::max(longest_[path.source], path.ns + delay);
        }
      }
      Finish(node);
    }
    for (const ReplayStep& step : steps) {
      for (const uint32_t node : {step.start, step.end}) {
        out_.to.emplace_back(PathsTo(node).begin(), PathsTo(node).end());
      }
      out_.host_ns.push_back(host[step.host_end] - host[step.host_start]);
    }
    return std::move(out_);
  }

 private:
  std::span<const PathFrom> PathsTo(uint32_t node) const {
    return std::span(paths_).subspan(firsts_[node], firsts_[node + 1] - firsts_[node]);
  }

  // Moves the paths that matter from `longest_` to `kept_`.
  void Prune() {
    kept_.clear();
    dominated_.clear();
    for (const uint32_t source : sources_) {
      if (source == 0 || sources_.size() == 1) continue;
      if (longest_[0] <= earliest_[source] + longest_[source]) dominated_.push_back(0);
      const double through = out_.transfer_ns[source - 1] + longest_[source];
      for (const PathFrom& path : out_.to[source - 1]) {
        if (longest_[path.source] <= path.ns + through) dominated_.push_back(path.source);
      }
    }
    for (const uint32_t source : dominated_) longest_[source] = kNoPath;
    for (const uint32_t source : sources_) {
      const double ns = std::exchange(longest_[source], kNoPath);
      if (ns != kNoPath) kept_.push_back({source, ns});
    }
    sources_.clear();
    if (kept_.size() <= kMaxPathsToNode) return;
    std::ranges::stable_sort(kept_, std::greater(), [&](const PathFrom& path) {
      return earliest_[path.source] + path.ns;
    });
    kept_.resize(kMaxPathsToNode);
  }

  void Finish(const ReplayNode& node) {
    const double factor = run_.factors[node.label];
    // Most nodes have one path, and so nothing to prune.
    if (sources_.size() == 1 && node.port == kNoPort) {
      const uint32_t source = sources_.back();
      sources_.clear();
      paths_.push_back({source, std::exchange(longest_[source], kNoPath) + factor * node.duration});
      firsts_.push_back(paths_.size());
      return;
    }
    Prune();
    const double ns = factor * (node.port == kNoPort ? node.duration : run_.transfer_ns[node.port]);
    if (node.port != kNoPort) {
      double arrival = kNoPath;
      for (const PathFrom& path : kept_)
        arrival = std::max(arrival, earliest_[path.source] + path.ns);
      out_.to.push_back(kept_);
      out_.transfer_ns.push_back(ns);
      earliest_.push_back(arrival + ns);
    }
    if (node.port != kNoPort && run_.waits[node.port]) {
      paths_.push_back({static_cast<uint32_t>(node.port) + 1, 0});
    } else {
      for (const PathFrom& path : kept_) paths_.push_back({path.source, path.ns + ns});
    }
    firsts_.push_back(paths_.size());
  }

  const RankRun& run_;
  RankPaths out_;
  std::vector<PathFrom> paths_ = {PathFrom()};  // node by node
  std::vector<size_t> firsts_ = {0, 1};
  std::vector<double> earliest_ = {0};  // for each source: its time if no other rank were late
  // Of the node at hand.
  std::vector<double> longest_;  // for each source
  std::vector<uint32_t> sources_;
  std::vector<uint32_t> dominated_;
  std::vector<PathFrom> kept_;
};

}  // namespace

absl::StatusOr<RankPaths> FindLongestPaths(const RankRun& run, std::span<const ReplayStep> steps) {
  return PathFinder(run).Find(steps);
}

absl::Status WalkPath(const Dependencies& graph, std::span<const double> port_ends,
                      const std::vector<bool>& waits, std::span<const PathPiece> pieces,
                      const std::function<void(const PathLink&)>& visit) {
  using Node = DependencyReader::Node;
  DependencyReader reader(graph);
  std::vector<double> times(graph.size());
  const auto deciding = [&](const Node& node) {
    return std::ranges::max(node.edges, {},
                            [&](const ReplayEdge& edge) { return times[edge.from] + edge.delay; });
  };
  for (size_t i = 1; i < times.size(); ++i) {
    UnwindIfCancelled();
    ASSIGN_OR_RETURN(const Node node, reader.Read(i));
    const ReplayEdge edge = deciding(node);
    times[i] =
        node.port != kNoPort ? port_ends[node.port] : times[edge.from] + edge.delay + node.duration;
  }
  for (const PathPiece& piece : pieces) {
    double now = piece.to_ns;
    const auto go_back = [&](PathLink link) {
      link.ns = std::clamp(link.ns, 0.0, std::max(0.0, now - piece.from_ns));
      link.start_ns = std::max(link.start_ns, link.end_ns - link.ns);
      now -= link.ns;
      visit(link);
    };
    for (uint32_t node = piece.node; node != 0 && now > piece.from_ns;) {
      ASSIGN_OR_RETURN(const Node after, reader.Read(node));
      const ReplayEdge edge = deciding(after);
      node = edge.from;
      ASSIGN_OR_RETURN(const Node before, reader.Read(node));
      go_back({edge.label, now - times[node], before.time, after.time - after.duration});
      if (before.port != kNoPort && waits[before.port]) break;
      go_back({before.label, now - times[node] + before.duration, before.time - before.duration,
               before.time, before.event});
    }
  }
  return absl::OkStatus();
}

}  // namespace purlin
