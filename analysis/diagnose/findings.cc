#include "analysis/diagnose/findings.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <tuple>

#include "analysis/diagnose/slow_ranks.h"
#include "base/parallel.h"

namespace purlin {
namespace {

// The thresholds here are all judgement.
// A smaller share of the step is within what two recordings of one job differ by.
constexpr double kMinGainShare = 0.01;
// Each subject costs a replay, and a screen has no room for more.
constexpr size_t kMaxSubjects = 3;
// Nearer to its known rate than this, a kernel is within the simulator's error.
constexpr double kMaxKnownShare = 0.85;
// A rank is the one at fault if it has this much of a cause's time over all ranks, or if its lead
// over the next rank is this much of the gain.
constexpr double kOneRankShare = 0.8;
// Of the shapes, so many are replayed, if they are this share of the critical path.
constexpr size_t kMaxReplayedShapes = 5;
constexpr double kMinShapeShare = 0.002;
// Slow ranks hide one another. They are reported together where that gains this much more.
constexpr double kTogetherFactor = 1.5;

bool IsUnnamedCode(const TimeLabel& label) {
  return label.kind == TimeKind::kHost && label.name.starts_with(kUnnamedCode);
}

// Labels that one replay changes together.
struct Suspect {
  std::vector<uint32_t> labels;
  double ns = 0;  // that would go, in a step of all ranks together: no gain is larger
  double critical_ns = 0;
};

// A finding, and what its replay changed.
struct Fix {
  StepFinding finding;
  std::vector<uint32_t> labels;
  std::vector<RankExcess> slow;
};

class CauseFinder {
 public:
  CauseFinder(const JobReplay& replay, const KnownRates& rates)
      : replay_(replay),
        labels_(replay.labels()),
        critical_ns_(replay.baseline().critical_ns),
        min_gain_ns_(kMinGainShare * replay.baseline().recorded_ns),
        total_ns_(labels_.size()),
        known_(labels_.size(), {0, KnownRate::kCounters}) {
    for (const ReplayedRank& rank : replay.ranks()) {
      for (const LabelUse& use : rank.uses) {
        total_ns_[use.label] += use.ns / std::ssize(rank.steps);
        known_[use.label].first += use.factor * use.ns / std::ssize(rank.steps);
      }
    }
    for (size_t i = 0; i < labels_.size(); ++i) {
      double& share = known_[i].first;
      if (labels_[i].kind != TimeKind::kKernel) {
        share = 0;
        continue;
      }
      share = total_ns_[i] > 0 ? share / total_ns_[i] : 1;
      const auto rate = rates.find(labels_[i].context);
      if (rate != rates.end() && (share == 1 || IsSimulatedRate(rate->second.second))) {
        known_[i] = rate->second;
      }
      kernels_ns_ += total_ns_[i];
      if (share == 1) unjudged_ns_ += total_ns_[i];
      if (!(share <= kMaxKnownShare)) share = 1;
    }
  }

  absl::Status Find(Diagnosis& found) && {
    using Cause = StepCause;
    for (const auto& [cause, kind] : {std::pair(Cause::kCommunication, TimeKind::kTransfer),
                                      {Cause::kInput, TimeKind::kInput},
                                      {Cause::kSync, TimeKind::kSync},
                                      {Cause::kLaunch, TimeKind::kLaunch},
                                      {Cause::kAllocator, TimeKind::kAllocator},
                                      {Cause::kHost, TimeKind::kHost},
                                      {Cause::kCopy, TimeKind::kCopy},
                                      {Cause::kKernel, TimeKind::kKernel}}) {
      for (Suspect& suspect : SuspectsOf(kind)) RETURN_IF_ERROR(Try(cause, std::move(suspect)));
    }
    RETURN_IF_ERROR(TrySlowRanks());
    std::ranges::stable_sort(fixes_, std::greater(),
                             [](const Fix& fix) { return fix.finding.gain_ns; });
    for (size_t cause = 0; cause < kStepCauses; ++cause) {
      ASSIGN_OR_RETURN(found.cause_gain_ns[cause], JointGain(static_cast<StepCause>(cause)));
    }
    ASSIGN_OR_RETURN(found.joint_gain_ns, JointGain(std::nullopt));
    if (kernels_ns_ > 0) found.gaps.unjudged_share = unjudged_ns_ / kernels_ns_;
    for (Fix& fix : fixes_) found.findings.push_back(std::move(fix.finding));
    return absl::OkStatus();
  }

 private:
  // Those that are most on the critical path come first.
  std::vector<Suspect> SuspectsOf(TimeKind kind) const {
    std::map<std::pair<std::string_view, std::string_view>, Suspect> groups;
    for (uint32_t i = 0; i < labels_.size(); ++i) {
      const TimeLabel& label = labels_[i];
      if (label.kind != kind || known_[i].first == 1) continue;
      std::pair<std::string_view, std::string_view> key;
      if (IsUnnamedCode(label)) {
        // Nothing tells these stretches apart, and those of several threads would hide one another.
        key.first = kUnnamedCode;
      } else if (kind == TimeKind::kKernel && known_[i].second != KnownRate::kCounters) {
        key.second = label.context;
      } else if (kind == TimeKind::kKernel || kind == TimeKind::kSync || kind == TimeKind::kHost ||
                 kind == TimeKind::kCopy) {
        key = {label.name, label.context};
      }
      Suspect& suspect = groups[key];
      suspect.labels.push_back(i);
      suspect.ns += total_ns_[i] * (1 - known_[i].first);
      suspect.critical_ns += critical_ns_[i] * (1 - known_[i].first);
    }
    std::vector<Suspect> suspects;
    for (auto& [key, suspect] : groups) {
      if (suspect.ns >= min_gain_ns_) suspects.push_back(std::move(suspect));
    }
    // A wait is not itself on the critical path; what it waits for is.
    std::ranges::stable_sort(suspects, std::greater(), [&](const Suspect& suspect) {
      return std::pair(kind == TimeKind::kSync ? 0 : suspect.critical_ns, suspect.ns);
    });
    if (suspects.size() > kMaxSubjects) suspects.resize(kMaxSubjects);
    return suspects;
  }

  absl::StatusOr<double> GainOf(std::span<const Fix* const> fixes) const {
    const std::vector<ReplayedRank>& ranks = replay_.ranks();
    std::vector<double> of_label(labels_.size(), 1);
    std::vector<const RankExcess*> of_rank(ranks.size());
    for (const Fix* fix : fixes) {
      for (const uint32_t label : fix->labels) of_label[label] = known_[label].first;
      for (const RankExcess& slow : fix->slow) of_rank[slow.rank] = &slow;
    }
    ASSIGN_OR_RETURN(const double step_ns, replay_.StepWith([&](size_t rank, const LabelUse& use) {
      const RankExcess* slow = of_rank[rank];
      return of_label[use.label] *
             (slow == nullptr ? 1 : slow->factors[&use - ranks[rank].uses.data()]);
    }));
    return replay_.baseline().recorded_ns - step_ns;
  }

  // Of all findings, or of those of one cause.
  absl::StatusOr<double> JointGain(std::optional<StepCause> cause) const {
    std::vector<const Fix*> fixes;
    for (const Fix& fix : fixes_) {
      if (!cause || fix.finding.cause == *cause) fixes.push_back(&fix);
    }
    if (fixes.size() < 2) return fixes.empty() ? 0 : fixes[0]->finding.gain_ns;
    ASSIGN_OR_RETURN(const double gain, GainOf(fixes));
    return std::max(gain, fixes[0]->finding.gain_ns);
  }

  absl::Status Try(StepCause cause, Suspect suspect) {
    std::vector<bool> changed(labels_.size());
    for (const uint32_t label : suspect.labels) changed[label] = true;
    Fix fix{.labels = suspect.labels};
    ASSIGN_OR_RETURN(const double gain, GainOf(std::array{&fix}));
    if (gain <= min_gain_ns_) return absl::OkStatus();
    std::ranges::stable_sort(suspect.labels, std::greater(), [&](uint32_t label) {
      return std::pair(critical_ns_[label], total_ns_[label]);
    });
    StepFinding finding{.cause = cause,
                        .gain_ns = gain,
                        .known_from = known_[suspect.labels[0]].second,
                        .known_share = known_[suspect.labels[0]].first};
    const size_t wanted =
        cause == StepCause::kLaunch || IsUnnamedCode(labels_[suspect.labels[0]]) ? kMaxSubjects : 1;
    for (const uint32_t label : suspect.labels) {
      finding.critical_ns += critical_ns_[label];
      if (finding.subjects.size() < wanted && !labels_[label].name.empty()) {
        finding.subjects.push_back(labels_[label]);
      }
    }
    if (finding.subjects.empty()) finding.subjects.push_back(labels_[suspect.labels[0]]);
    AddEvidence(changed, finding);
    fix.finding = std::move(finding);
    fixes_.push_back(std::move(fix));
    return absl::OkStatus();
  }

  void AddEvidence(const std::vector<bool>& changed, StepFinding& finding) const {
    const std::vector<ReplayedRank>& ranks = replay_.ranks();
    std::vector<std::pair<double, double>> spent(ranks.size());  // and how often
    for (size_t i = 0; i < ranks.size(); ++i) {
      for (const LabelUse& use : ranks[i].uses) {
        if (!changed[use.label]) continue;
        spent[i].first += use.ns / std::ssize(ranks[i].steps);
        spent[i].second += static_cast<double>(use.count) / std::ssize(ranks[i].steps);
      }
      finding.spent_ns += spent[i].first / std::ssize(ranks);
      finding.occurrences += spent[i].second / std::ssize(ranks);
    }
    // Ranks that are long in a collective or a synchronising call are only waiting.
    if (finding.cause == StepCause::kCommunication || finding.cause == StepCause::kSync) return;
    if (ranks.size() < 2) return;
    const auto most = std::ranges::max_element(spent);
    double next = 0;
    for (const auto& other : spent) next = &other == &*most ? next : std::max(next, other.first);
    if (most->first < kOneRankShare * finding.spent_ns * std::ssize(ranks) &&
        (finding.cause == StepCause::kKernel ||
         most->first - next < kOneRankShare * finding.gain_ns)) {
      return;
    }
    std::tie(finding.spent_ns, finding.occurrences) = *most;
    finding.ranks = {ranks[most - spent.begin()].number};
    finding.hosts = {ranks[most - spent.begin()].host};
  }

  absl::StatusOr<Fix> ReplayAsMedian(std::span<const RankExcess> slow) const {
    const std::vector<ReplayedRank>& ranks = replay_.ranks();
    std::map<size_t, const RankExcess*> by_rank;
    for (const RankExcess& one : slow) by_rank[one.rank] = &one;
    const auto percent = [](double excess, double whole) {
      return excess > 0 ? 100 * excess / (whole - excess) : 0;
    };
    StepFinding finding{.cause = StepCause::kStraggler,
                        .spent_ns = slow[0].ExcessNs(),
                        .gpu_slowdown_percent = percent(slow[0].gpu_excess_ns, slow[0].gpu_ns),
                        .host_is_slow = slow[0].host_excess_ns > slow[0].gpu_excess_ns};
    Fix fix{.slow = {slow.begin(), slow.end()}};
    ASSIGN_OR_RETURN(finding.gain_ns, GainOf(std::array{&fix}));
    std::set<std::string_view> hosts;
    for (const auto& [rank, one] : by_rank) {
      finding.ranks.push_back(ranks[rank].number);
      if (hosts.insert(ranks[rank].host).second) finding.hosts.push_back(ranks[rank].host);
    }
    fix.finding = std::move(finding);
    return fix;
  }

  // A slow host says nothing new where a finding already names what that rank does.
  bool IsExplained(const StepFinding& straggler) const {
    return straggler.host_is_slow && std::ranges::any_of(fixes_, [&](const Fix& fix) {
             const StepFinding& other = fix.finding;
             return other.cause != StepCause::kLaunch && other.ranks == straggler.ranks &&
                    other.gain_ns >= kOneRankShare * straggler.gain_ns &&
                    (other.subjects.empty() || !IsUnnamedCode(other.subjects[0]));
           });
  }

  absl::Status TrySlowRanks() {
    std::vector<RankExcess> slow = FindSlowRanks(replay_, min_gain_ns_);
    std::vector<Fix> found;
    double best = 0;
    for (size_t i = 0; i < std::min(slow.size(), kMaxSubjects); ++i) {
      ASSIGN_OR_RETURN(Fix fix, ReplayAsMedian({&slow[i], 1}));
      best = std::max(best, fix.finding.gain_ns);
      found.push_back(std::move(fix));
    }
    if (slow.size() > 1) {
      const double least = slow[0].ExcessNs() / 2;
      std::erase_if(slow, [&](const RankExcess& one) { return one.ExcessNs() < least; });
    }
    if (slow.size() > 1) {
      ASSIGN_OR_RETURN(Fix together, ReplayAsMedian(slow));
      if (together.finding.gain_ns > kTogetherFactor * best) found = {std::move(together)};
    }
    for (Fix& fix : found) {
      if (fix.finding.gain_ns > min_gain_ns_ && !IsExplained(fix.finding))
        fixes_.push_back(std::move(fix));
    }
    return absl::OkStatus();
  }

  const JobReplay& replay_;
  const std::vector<TimeLabel>& labels_;
  const std::vector<double>& critical_ns_;
  const double min_gain_ns_;
  std::vector<double> total_ns_;  // for each label, in a step of all ranks together
  // For each label, the share of its time that stays once it is mended.
  std::vector<std::pair<double, KnownRate>> known_;
  double kernels_ns_ = 0;
  double unjudged_ns_ = 0;  // a part of that
  std::vector<Fix> fixes_;
};

}  // namespace

absl::Status FindStepCauses(const JobReplay& replay, const KnownRates& rates, Diagnosis& found) {
  return CauseFinder(replay, rates).Find(found);
}

absl::StatusOr<std::map<std::string, double>> GainsOfShapes(const JobReplay& replay,
                                                            const KnownRates& rates) {
  const std::vector<TimeLabel>& labels = replay.labels();
  const ReplayBaseline& baseline = replay.baseline();
  std::map<std::string, double> gains;
  for (size_t i = 0; i < labels.size(); ++i) {
    const auto rate = rates.find(labels[i].context);
    if (rate == rates.end() || !IsSimulatedRate(rate->second.second)) continue;
    gains[rate->first] += baseline.critical_ns[i] * std::max(0.0, 1 - rate->second.first);
  }
  std::vector<std::pair<const std::string, double>*> largest;
  for (auto& entry : gains) {
    if (entry.second >= kMinShapeShare * baseline.recorded_ns) largest.push_back(&entry);
  }
  std::ranges::stable_sort(largest, std::greater(),
                           [](const auto* entry) { return entry->second; });
  largest.resize(std::min(largest.size(), kMaxReplayedShapes));
  RETURN_IF_ERROR(ParallelFor(largest.size(), [&](size_t i) -> absl::Status {
    auto* entry = largest[i];
    const double share = rates.at(entry->first).first;
    ASSIGN_OR_RETURN(const double step_ns, replay.StepWith([&](size_t, const LabelUse& use) {
      return labels[use.label].context == entry->first ? share : 1;
    }));
    entry->second = std::max(0.0, baseline.recorded_ns - step_ns);
    return absl::OkStatus();
  }));
  return gains;
}

}  // namespace purlin
