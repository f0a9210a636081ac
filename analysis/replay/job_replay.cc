#include "analysis/replay/job_replay.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "analysis/replay/time_labels.h"
#include "base/cancellation.h"
#include "base/parallel.h"
#include "base/statistics.h"

namespace purlin {
namespace {

// Clocks drift, so a rank's start is told from its first collectives only.
constexpr size_t kTiesForClock = 15;
// The ends of one collective differ by about this much between ranks. By judgement.
constexpr double kEndSpreadNs = 20'000;
// The first step starts from how the ranks stood in the recording, which a change would have moved
// too. So changes are judged without it, if there are enough steps and it is like the others.
constexpr size_t kMinStepsToSkipFirst = 3;
constexpr double kLikeOtherSteps = 0.05;

// The longest paths in a graph whose vertices come in any order.
struct JobGraph {
  struct Link {
    uint32_t from = 0;
    double ns = 0;
  };

  // It gets the links that were added since the vertex before it.
  void EndVertex() { firsts.push_back(links.size()); }

  // Returns the number of links that closed a cycle, which are passed over.
  int64_t Solve() {
    enum State : uint8_t { kNew, kOpen, kDone };
    const size_t count = firsts.size() - 1;
    times.assign(count, -std::numeric_limits<double>::infinity());
    deciding.assign(count, 0);
    std::vector<State> states(count, kNew);
    times[0] = 0;
    int64_t cycles = 0;
    std::vector<std::pair<uint32_t, size_t>> stack;  // a vertex and its next link
    for (uint32_t root = 0; root < count; ++root) {
      if (states[root] == kNew) stack.emplace_back(root, firsts[root]);
      while (!stack.empty()) {
        UnwindIfCancelled();
        auto& [vertex, next] = stack.back();
        states[vertex] = next == firsts[vertex + 1] ? kDone : kOpen;
        if (states[vertex] == kDone) {
          stack.pop_back();
          continue;
        }
        const Link link = links[next];
        if (states[link.from] == kNew) {
          stack.emplace_back(link.from, firsts[link.from]);
          continue;
        }
        ++next;
        if (states[link.from] == kOpen) {
          ++cycles;
        } else if (times[link.from] + link.ns > times[vertex]) {
          times[vertex] = times[link.from] + link.ns;
          deciding[vertex] = link.from;
        }
      }
    }
    return cycles;
  }

  std::vector<Link> links;
  std::vector<size_t> firsts = {0};
  std::vector<double> times;
  std::vector<uint32_t> deciding;
};

// The mean over the ranks of their mean step, from step `first` on.
double MeanStep(const std::vector<std::vector<double>>& steps_of_ranks,
                const std::vector<std::vector<double>>& host_of_ranks, size_t first) {
  double total = 0;
  for (size_t rank = 0; rank < steps_of_ranks.size(); ++rank) {
    const auto sum = [&](const std::vector<double>& steps) {
      return std::accumulate(steps.begin() + static_cast<ptrdiff_t>(first), steps.end(), 0.0);
    };
    total += std::max(sum(steps_of_ranks[rank]), sum(host_of_ranks[rank])) /
             static_cast<double>(steps_of_ranks[rank].size() - first);
  }
  return total / static_cast<double>(steps_of_ranks.size());
}

}  // namespace

// Its vertices are the job's start, the ties, and then for each rank the arrival and the end of
// each port, and the start and the end of each step.
struct JobReplay::Solution {
  double Step(size_t first) const { return MeanStep(step_ns, host_ns, first); }

  JobGraph graph;
  std::vector<uint32_t> first_vertex;  // for each rank
  std::vector<std::vector<double>> step_ns;
  std::vector<std::vector<double>> host_ns;
  int64_t cycles = 0;
};

absl::Status JobReplay::Add(int number, std::string host, RankGraph graph,
                            std::span<const RankCollectives> collectives) {
  if (graph.steps.empty()) return absl::OkStatus();
  for (const RankCollectives& member : collectives) RETURN_IF_ERROR(matcher_.Add(member));
  graph.host_collectives.rank = number;
  RETURN_IF_ERROR(matcher_.Add(graph.host_collectives));
  for (LabelUse& use : graph.uses) {
    TimeLabel& label = graph.labels[use.label];
    const auto [entry, is_new] =
        label_numbers_.try_emplace({label.kind, label.name, label.context}, labels_.size());
    if (is_new) labels_.push_back(std::move(label));
    use.label = entry->second;
  }
  ASSIGN_OR_RETURN(Dependencies stored, graph.dependencies.CopyTo(graphs_));
  stored_.push_back({std::move(stored), static_cast<uint32_t>(ports_.size()),
                     static_cast<uint32_t>(graph.ports.size())});
  for (const Port& port : graph.ports)
    ports_.push_back({port, static_cast<uint32_t>(ranks_.size())});
  ranks_.push_back({number, std::move(host), std::move(graph.uses), std::move(graph.steps)});
  return absl::OkStatus();
}

std::vector<bool> JobReplay::WaitingPorts(size_t rank) const {
  std::vector<bool> waits(stored_[rank].ports);
  for (size_t i = 0; i < waits.size(); ++i) {
    const TiedPort& port = ports_[stored_[rank].first_port + i];
    waits[i] = port.waits && !port.ties.empty();
  }
  return waits;
}

void JobReplay::TiePorts(const std::vector<std::vector<uint32_t>>& groups) {
  for (const std::vector<uint32_t>& group : groups) {
    if (group.size() < 2) continue;
    for (const uint32_t port : group) ports_[port].ties.push_back(ties_.size());
    ties_.push_back(group);
  }
  baseline_.ports = std::ssize(ports_);
  baseline_.untied_ports =
      std::ranges::count_if(ports_, [](const TiedPort& port) { return port.ties.empty(); });
}

// Goes from rank to rank along the ties, each of which ends at one moment on all its ranks.
void JobReplay::AlignClocks() {
  std::vector<std::optional<double>> ends(ties_.size());
  std::vector<bool> reached(ranks_.size());
  std::deque<size_t> queue;
  for (size_t root = 0; root < ranks_.size(); ++root) {
    if (!reached[root]) queue.push_back(root);
    reached[root] = true;
    for (; !queue.empty(); queue.pop_front()) {
      ReplayedRank& rank = ranks_[queue.front()];
      rank.clock = root;
      const StoredRank& stored = stored_[queue.front()];
      const auto ports = std::span(ports_).subspan(stored.first_port, stored.ports);
      std::vector<double> offsets;
      for (const bool may_leave_early : {false, true}) {
        if (!offsets.empty()) break;
        for (const TiedPort& port : ports) {
          for (const uint32_t tie : port.ties) {
            if (ends[tie] && port.may_leave_early == may_leave_early &&
                offsets.size() < kTiesForClock) {
              offsets.push_back(*ends[tie] - port.end);
            }
          }
        }
      }
      if (!offsets.empty()) rank.start_ns = Median(std::move(offsets));
      for (const TiedPort& port : ports) {
        for (const uint32_t tie : port.ties) {
          if (ends[tie]) continue;
          ends[tie] = port.end + rank.start_ns;
          for (const uint32_t other : ties_[tie]) {
            if (!reached[ports_[other].rank]) queue.push_back(ports_[other].rank);
            reached[ports_[other].rank] = true;
          }
        }
      }
    }
  }
}

std::vector<double> JobReplay::ClockErrors() const {
  // Those that may leave early need not end together, and count only if a rank has no others.
  std::vector<std::array<std::vector<double>, 2>> errors(ranks_.size());
  const auto end_of = [&](uint32_t port) {
    return ports_[port].end + ranks_[ports_[port].rank].start_ns;
  };
  for (const std::vector<uint32_t>& tie : ties_) {
    std::vector<double> ends(tie.size());
    std::ranges::transform(tie, ends.begin(), end_of);
    const auto [lower, upper] = MiddleValues(std::move(ends));
    for (const uint32_t port : tie) {
      errors[ports_[port].rank][ports_[port].may_leave_early ? 1 : 0].push_back(
          std::max(std::abs(end_of(port) - lower), std::abs(end_of(port) - upper)));
    }
  }
  std::vector<double> usual;
  usual.reserve(errors.size());
  for (auto& [together, apart] : errors)
    usual.push_back(Quantile(std::move(together.empty() ? apart : together), 0.9));
  return usual;
}

// The shortest kernel says nothing where one side may leave early. There the aligned clocks decide.
void JobReplay::MeasureTransfers() {
  std::vector<double> shortest(ties_.size(), std::numeric_limits<double>::infinity());
  std::vector<double> last_arrival(ties_.size(), -std::numeric_limits<double>::infinity());
  for (const TiedPort& port : ports_) {
    for (const uint32_t tie : port.ties) {
      shortest[tie] = std::min(shortest[tie], port.end - port.start);
      last_arrival[tie] = std::max(last_arrival[tie], port.start + ranks_[port.rank].start_ns);
    }
  }
  for (TiedPort& port : ports_) {
    double transfer = port.end - port.start;
    for (const uint32_t tie : port.ties) {
      transfer = std::min(transfer, port.may_leave_early
                                        ? port.end + ranks_[port.rank].start_ns - last_arrival[tie]
                                        : shortest[tie]);
    }
    port.waits = transfer > -kEndSpreadNs;
    transfer_ns_.push_back(port.waits ? std::max(0.0, transfer) : port.end - port.start);
    baseline_.all_transfers_ns += transfer_ns_.back();
    if (port.ties.empty()) baseline_.untied_transfers_ns += transfer_ns_.back();
  }
}

absl::Status JobReplay::Finish(const std::function<void(const MatchedCollectives&)>& inspect,
                               const PathSink& path) {
  RETURN_IF_ERROR(graphs_->Seal());
  ASSIGN_OR_RETURN(MatchedCollectives matched, std::move(matcher_).Finish());
  if (inspect) inspect(matched);
  warnings_ = std::move(matched.warnings);
  std::vector<uint32_t> by_event(ports_.size());
  std::iota(by_event.begin(), by_event.end(), 0);
  const auto place = [&](uint32_t port) {
    return std::pair<int64_t, uint32_t>(ranks_[ports_[port].rank].number, ports_[port].event);
  };
  std::ranges::sort(by_event, {}, place);
  const auto port_of = [&](int64_t rank, uint32_t event) {
    return *std::ranges::lower_bound(by_event, std::pair(rank, event), {}, place);
  };
  std::vector<std::vector<uint32_t>> groups(matched.collectives.size());
  RETURN_IF_ERROR(matched.parts.ForEach([&](const MatchedCollectives::Part& part) {
    if (part.collective == kUnmatched) return;
    groups[part.collective].push_back(port_of(matched.members[part.member].rank, part.call.event));
  }));
  for (const Transfers& transfers : matched.transfers) {
    for (const auto& [send, receive] : transfers.paired_events) {
      groups.push_back({port_of(transfers.from, send), port_of(transfers.to, receive)});
    }
  }
  TiePorts(groups);
  AlignClocks();
  MeasureTransfers();

  ASSIGN_OR_RETURN(const Solution solution, Solve([](size_t, const LabelUse&) { return 1.0; }));
  std::vector<std::vector<double>> recorded;
  size_t fewest = SIZE_MAX;
  for (const ReplayedRank& rank : ranks_) {
    recorded.emplace_back();
    for (const ReplayStep& step : rank.steps) recorded.back().push_back(step.recorded_ns);
    fewest = std::min(fewest, rank.steps.size());
  }
  baseline_.recorded_ns = MeanStep(recorded, solution.host_ns, 0);
  baseline_.replayed_ns = solution.Step(0);
  baseline_.broken_cycles = solution.cycles;
  if (fewest >= kMinStepsToSkipFirst && std::abs(solution.Step(1) / solution.Step(0) - 1) <=
                                            kLikeOtherSteps / static_cast<double>(fewest)) {
    first_compared_step_ = 1;
  }
  compared_ns_ = solution.Step(first_compared_step_);
  return FindCriticalPath(solution, path);
}

absl::StatusOr<JobReplay::Solution> JobReplay::Solve(const TimeChange& change) const {
  Solution solution;
  JobGraph& graph = solution.graph;
  uint32_t vertices = 1 + ties_.size();
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    solution.first_vertex.push_back(vertices);
    vertices += 2 * (stored_[rank].ports + ranks_[rank].steps.size());
  }
  graph.EndVertex();
  for (const std::vector<uint32_t>& tie : ties_) {
    for (const uint32_t port : tie) {
      const uint32_t rank = ports_[port].rank;
      graph.links.push_back({solution.first_vertex[rank] + 2 * (port - stored_[rank].first_port)});
    }
    graph.EndVertex();
  }
  const auto reduce = [&](size_t rank) -> absl::StatusOr<RankPaths> {
    std::vector<double> factors;
    for (const LabelUse& use : ranks_[rank].uses) factors.push_back(change(rank, use));
    const auto transfers =
        std::span(transfer_ns_).subspan(stored_[rank].first_port, stored_[rank].ports);
    return FindLongestPaths({stored_[rank].graph, factors, transfers, WaitingPorts(rank)},
                            ranks_[rank].steps);
  };
  const auto link = [&](size_t rank, RankPaths paths) {
    const StoredRank& stored = stored_[rank];
    const double start_ns = ranks_[rank].start_ns;
    const uint32_t first = solution.first_vertex[rank];
    for (uint32_t i = 0; i < paths.to.size(); ++i) {
      UnwindIfCancelled();
      for (const auto& [source, ns] : paths.to[i]) {
        graph.links.push_back(source == 0 ? JobGraph::Link{0, start_ns + ns}
                                          : JobGraph::Link{first + 2 * source - 1, ns});
      }
      // Gives a vertex a time even if all its other links close cycles.
      graph.links.push_back({0, start_ns});
      graph.EndVertex();
      if (i >= stored.ports) continue;
      const TiedPort& port = ports_[stored.first_port + i];
      graph.links.push_back({first + 2 * i, paths.transfer_ns[i]});
      for (const uint32_t tie : port.ties) {
        if (port.waits) graph.links.push_back({1 + tie, paths.transfer_ns[i]});
      }
      graph.EndVertex();
    }
    solution.host_ns.push_back(std::move(paths.host_ns));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ParallelMap<RankPaths>(ranks_.size(), reduce, link));
  solution.cycles = graph.Solve();
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    std::vector<double>& steps = solution.step_ns.emplace_back();
    for (size_t i = 0; i < ranks_[rank].steps.size(); ++i) {
      const size_t start = solution.first_vertex[rank] + 2 * (stored_[rank].ports + i);
      steps.push_back(graph.times[start + 1] - graph.times[start]);
    }
  }
  return solution;
}

absl::StatusOr<double> JobReplay::StepWith(const TimeChange& change) const {
  if (compared_ns_ <= 0) return baseline_.recorded_ns;
  ASSIGN_OR_RETURN(const Solution solution, Solve(change));
  return baseline_.recorded_ns * (solution.Step(first_compared_step_) / compared_ns_);
}

// Goes back from the end of each step to its start. At a collective, the path passes to the rank
// that arrived last.
absl::Status JobReplay::FindCriticalPath(const Solution& solution, const PathSink& path) {
  const auto mean = [](const std::vector<double>& steps) {
    return std::accumulate(steps.begin(), steps.end(), 0.0) / static_cast<double>(steps.size());
  };
  std::vector<size_t> order(ranks_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t rank) { return mean(solution.step_ns[rank]); });
  const size_t chosen = baseline_.median_rank = order[order.size() / 2];
  const std::vector<double>& times = solution.graph.times;
  std::vector<double>& critical = baseline_.critical_ns;
  critical.assign(labels_.size(), 0);
  const auto spend = [&](size_t rank, uint32_t label, double ns) {
    critical[ranks_[rank].uses[label].label] += ns;
  };
  const auto tell = [&](size_t rank, PathLink link) {
    link.label = ranks_[rank].uses[link.label].label;
    if (path && link.end_ns > link.start_ns) path(rank, link);
  };
  std::map<size_t, std::vector<PathPiece>> pieces;
  for (size_t step = 0; step < ranks_[chosen].steps.size(); ++step) {
    const uint32_t start = solution.first_vertex[chosen] + 2 * (stored_[chosen].ports + step);
    for (uint32_t vertex = start + 1; vertex != 0 && times[vertex] > times[start];
         vertex = solution.graph.deciding[vertex]) {
      if (vertex <= ties_.size()) continue;
      const size_t rank = std::ranges::upper_bound(solution.first_vertex, vertex) -
                          solution.first_vertex.begin() - 1;
      const StoredRank& stored = stored_[rank];
      const double start_ns = ranks_[rank].start_ns;
      const uint32_t within = vertex - solution.first_vertex[rank];
      const uint32_t before = solution.graph.deciding[vertex];
      const double from = std::max(times[start], before == 0 ? start_ns : times[before]);
      const TiedPort* port =
          within / 2 < stored.ports ? &ports_[stored.first_port + within / 2] : nullptr;
      if (port != nullptr && within % 2 == 1) {
        const double ns = times[vertex] - from;
        spend(rank, port->label, ns);
        tell(rank,
             {port->label, ns, std::max(port->start, port->end - ns), port->end, port->node_event});
        continue;
      }
      pieces[rank].push_back({port != nullptr ? port->node : ranks_[rank].steps[step].end,
                              from - start_ns, times[vertex] - start_ns});
      if (before != 0) continue;
      spend(rank, TimeLabeller::kLateStart, from - times[start]);
      tell(rank, {TimeLabeller::kLateStart, from - times[start], times[start] - from, 0});
    }
  }
  for (const auto& [rank, of_rank] : pieces) {
    std::vector<double> ends;
    ends.reserve(stored_[rank].ports);
    for (size_t i = 0; i < stored_[rank].ports; ++i) {
      ends.push_back(times[solution.first_vertex[rank] + 2 * i + 1] - ranks_[rank].start_ns);
    }
    std::vector<double> spent(ranks_[rank].uses.size());
    const auto visit = [&, at = rank](const PathLink& link) {
      spent[link.label] += link.ns;
      tell(at, link);
    };
    RETURN_IF_ERROR(WalkPath(stored_[rank].graph, ends, WaitingPorts(rank), of_rank, visit));
    for (uint32_t label = 0; label < spent.size(); ++label) spend(rank, label, spent[label]);
  }
  // What the host needs beyond the steps' own time is on the path too, once its lead is used up.
  const double beyond = mean(solution.host_ns[chosen]) - mean(solution.step_ns[chosen]);
  const auto on_host = [&](const LabelUse& use) {
    const TimeKind kind = labels_[use.label].kind;
    return kind == TimeKind::kLaunch || kind == TimeKind::kHost || kind == TimeKind::kInput ? use.ns
                                                                                            : 0;
  };
  double host_total = 0;
  for (const LabelUse& use : ranks_[chosen].uses) host_total += on_host(use);
  if (beyond > 0 && host_total > 0) {
    for (const LabelUse& use : ranks_[chosen].uses) {
      critical[use.label] += beyond * std::ssize(ranks_[chosen].steps) * on_host(use) / host_total;
    }
  }
  const double total = std::accumulate(critical.begin(), critical.end(), 0.0);
  for (double& ns : critical) ns = total > 0 ? ns / total * baseline_.recorded_ns : 0;
  return absl::OkStatus();
}

}  // namespace purlin
