#include "commands/diagnose/finding_text.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "analysis/wording.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "commands/diagnose/link_text.h"
#include "commands/sentences.h"

namespace purlin {
namespace {

constexpr size_t kMaxHostsNamed = 3;
// With more of the kernels' time unjudged, the verdict needs a caveat.
constexpr double kMaxUnjudgedShare = 0.5;

std::string RanksAtFault(const StepFinding& finding) {
  std::string text = RankOrRanks(finding.ranks);
  std::vector<std::string> hosts = finding.hosts;
  std::erase(hosts, "");
  if (!hosts.empty()) StrAppend(&text, " on ", ListSome(hosts, kMaxHostsNamed));
  return text;
}

std::string ModulesOf(const TimeLabel& label) {
  return StrCat(label.module, label.several_modules ? " and other modules" : "");
}

std::string HowOften(double per_step, std::string_view noun, std::string_view plural = {}) {
  return per_step >= 0.95
             ? Counted(std::llround(per_step), noun, plural)
             : StrCat("one ", noun, " every ", Counted(std::llround(1 / per_step), "step"));
}

std::string WhatWasSeen(const StepFinding& finding, const SourceGaps& gaps) {
  const std::string spent = HumanDuration(finding.spent_ns);
  const std::string critical = HumanDuration(finding.critical_ns);
  const std::string calls = finding.occurrences > 0 ? HowOften(finding.occurrences, "call") : "";
  switch (finding.cause) {
    case StepCause::kStraggler:
      return StrCat(finding.ranks.size() > 1 ? "The slowest one's " : "Its ",
                    finding.host_is_slow ? "host needs " : "kernels need ", spent,
                    " a step more than the median rank's",
                    finding.host_is_slow
                        ? ""
                        : StrCat(" (", SignedPercent(finding.gpu_slowdown_percent), ")"),
                    gaps.untied_ranks ? "." : ", and the others wait.");
    case StepCause::kCommunication:
      return StrCat("Transfers are ", critical, " of the critical path, in ", calls, " a step.",
                    gaps.missing_ranks > 0
                        ? " That includes any waiting for the ranks that are not in the source."
                    : gaps.untied_communication
                        ? " That includes any waiting for late ranks, since the trace does not tie "
                          "these calls to theirs."
                        : "");
    case StepCause::kInput:
      return StrCat("The host waits ", spent, " a step for its batch.");
    case StepCause::kSync:
      return StrCat("The host waits ", spent, " a step for the GPU (", calls,
                    "), and the GPU then waits for new work.");
    case StepCause::kLaunch:
      return StrCat("The host takes ", spent, " a step to make ", calls,
                    " to the GPU. That makes up ", critical, " of the critical path.");
    case StepCause::kAllocator:
      return StrCat("Allocating and freeing hold the host for ", spent, " a step (", calls, ").");
    case StepCause::kHost:
      return StrCat("The host spends ", spent, " a step there",
                    gaps.no_kernels ? "" : ", and gives the GPU no work meanwhile", ".");
    case StepCause::kCopy:
      return StrCat("These copies take ", spent, " a step (", calls, ").");
    case StepCause::kKernel:
      return StrCat("Its kernels take ", spent, " a step. ",
                    finding.known_from == KnownRate::kSimulator
                        ? "By the simulator, a well-chosen kernel for this shape needs "
                    : finding.known_from == KnownRate::kBorrowed
                        ? "The simulator has no measurement of such a kernel on this GPU. Going by "
                          "others, and with a margin, a well-chosen one may need "
                    : finding.known_from == KnownRate::kBandwidth
                        ? "At the bandwidth that a good kernel reaches, its tensors need "
                        : "Near the roofline, the work that its counters show needs ",
                    Percent(100 * finding.known_share), " of that.");
  }
  return {};
}

}  // namespace

std::string TitleOfFinding(const StepFinding& finding, const SourceGaps& gaps) {
  switch (finding.cause) {
    case StepCause::kStraggler: {
      const bool several = finding.ranks.size() != 1;
      return StrCat(
          several ? StrCat(finding.ranks.size(), " ranks") : StrCat("Rank ", finding.ranks[0]),
          gaps.untied_ranks
              ? (several ? " are slower than the others" : " is slower than the others")
              : (several ? " hold the others up" : " holds the others up"));
    }
    case StepCause::kCommunication:
      return gaps.missing_ranks > 0 || gaps.untied_communication
                 ? "The step waits for transfers, or for a late rank"
                 : "The step waits for transfers between ranks";
    case StepCause::kInput:
      return "The step waits for its data";
    case StepCause::kSync:
      return "The host stops to wait for the GPU";
    case StepCause::kLaunch:
      return "The GPU waits for the host to issue work";
    case StepCause::kAllocator:
      return "Allocating memory holds the host up";
    case StepCause::kHost:
      return gaps.no_kernels ? "The step waits for host code" : "The GPU waits for host code";
    case StepCause::kCopy:
      return "The step waits for copies";
    case StepCause::kKernel:
      return finding.known_from == KnownRate::kBorrowed ? "A kernel may be slower than it need be"
                                                        : "A kernel is slower than its work needs";
  }
  return {};
}

std::string SubjectOfFinding(const StepFinding& finding) {
  if (finding.cause == StepCause::kStraggler) {
    return StrCat(finding.host_is_slow ? "the host of " : "the GPU of ", RanksAtFault(finding));
  }
  const TimeLabel& first = finding.subjects[0];
  if (finding.cause == StepCause::kKernel) {
    const std::string& name =
        finding.known_from == KnownRate::kCounters ? first.name : first.context;
    return first.module.empty() ? name : StrCat(name, " in ", ModulesOf(first));
  }
  if (finding.cause == StepCause::kHost && finding.subjects.size() > 1)
    return StrCat(first.name, ", and elsewhere");
  if (!first.context.empty()) return StrCat(first.name, " in ", first.context);
  std::vector<std::string> names;
  names.reserve(finding.subjects.size());
  for (const TimeLabel& label : finding.subjects) names.push_back(label.name);
  return Join(names, ", ");
}

std::string EvidenceOfFinding(const StepFinding& finding, const SourceGaps& gaps) {
  std::string text = WhatWasSeen(finding, gaps);
  if (finding.subjects.empty()) return text;
  if (!finding.ranks.empty()) StrAppend(&text, " The one at fault is ", RanksAtFault(finding), ".");
  const TimeLabel& first = finding.subjects[0];
  if (finding.links) StrAppend(&text, " ", EvidenceOfLinks(first.name, *finding.links));
  std::vector<std::string> places;
  if (!first.module.empty() && finding.cause != StepCause::kKernel)
    places.push_back(ModulesOf(first));
  if (!first.python.empty() && first.python != first.name) places.push_back(first.python);
  if (!places.empty()) StrAppend(&text, " It comes from ", Join(places, ", at "), ".");
  return text;
}

std::string GainOfFinding(const StepFinding& finding) {
  const std::string subject = SubjectOfFinding(finding);
  const bool names_kernel =
      finding.cause == StepCause::kKernel && finding.known_from == KnownRate::kCounters;
  return StrCat(HumanDuration(finding.gain_ns),
                " a step: ", names_kernel ? AbbreviatedKernelName(subject) : subject, ".");
}

std::string VerdictOfDiagnosis(const Diagnosis& diagnosis) {
  const std::string notable = Percent(100 * Diagnosis::kNotableShare);
  const std::string kernels =
      Percent(100 * diagnosis.CriticalNs(TimeKind::kKernel) / diagnosis.step_ns);
  const std::string step = HumanDuration(diagnosis.step_ns);
  const std::string all_fixed = HumanDuration(diagnosis.step_ns - diagnosis.joint_gain_ns);
  const double best_ns = diagnosis.findings.empty() ? 0 : diagnosis.findings[0].gain_ns;
  const bool more_together =
      diagnosis.joint_gain_ns - best_ns >= Diagnosis::kNotableShare * diagnosis.step_ns;
  switch (diagnosis.verdict) {
    case Diagnosis::Verdict::kHealthy:
      return StrCat("The job is healthy. Kernels are ", kernels, " of its step of ", step,
                    ", and no fix that this source can show would gain ", notable, " of it.",
                    diagnosis.gaps.no_shapes || diagnosis.gaps.unjudged_share > kMaxUnjudgedShare
                        ? " Most of the kernels' time was not judged, so they may still be slow."
                        : "");
    case Diagnosis::Verdict::kInconclusive:
      return StrCat(
          "No single fix that this source can show would gain ", notable, " of the step of ", step,
          ", but the source does not show that the job is healthy.",
          more_together ? StrCat(" All fixes together would take the step to ", all_fixed, ".")
                        : "");
    case Diagnosis::Verdict::kHasFindings:
      break;
  }
  return StrCat("The best fix would take the step from ", step, " to ",
                HumanDuration(diagnosis.step_ns - best_ns),
                more_together ? StrCat(", and all fixes together to ", all_fixed) : "", ".",
                diagnosis.findings.size() > 1 ? " Gains do not add." : "");
}

std::vector<std::string> LimitsOfDiagnosis(const Diagnosis& diagnosis) {
  const SourceGaps& gaps = diagnosis.gaps;
  std::vector<std::string> limits;
  if (std::abs(diagnosis.replay_error_percent) > Diagnosis::kMaxReplayErrorPercent) {
    limits.push_back(StrCat("The unchanged replay misses the recorded step by ",
                            Percent(std::abs(diagnosis.replay_error_percent)),
                            ", so the gains are at least that uncertain."));
  }
  if (gaps.broken_cycles > 0) {
    limits.emplace_back(
        "The ranks' orders of communication contradict each other, so the gains are rough.");
  }
  const double unexplained = diagnosis.CriticalNs(TimeKind::kUnexplained) / diagnosis.step_ns;
  if (unexplained >= Diagnosis::kNotableShare) {
    limits.push_back(StrCat("For ", Percent(100 * unexplained),
                            " of the step, the job waits for something that is not recorded."));
  }
  if (gaps.no_kernels) {
    // The trace's own warning has the remedy, which depends on why they are missing.
    limits.emplace_back("There are no kernels, so host time may be waiting for a GPU.");
  }
  if (gaps.under_counters) {
    limits.emplace_back(
        "The times are of a counter pass, which runs kernels one by one, so only the findings on "
        "kernels hold. Record a trace too.");
  } else if (gaps.no_calls) {
    limits.emplace_back(
        "There are no host calls, so idle time has no cause. Record with ProfilerActivity.CPU and "
        "CUDA, or rocprofv3 --hip-trace.");
  }
  if (gaps.missing_ranks > 0) {
    limits.push_back(StrCat("The source lacks ", gaps.missing_ranks, " of ",
                            gaps.missing_ranks + diagnosis.ranks,
                            " ranks, and a late one among them would look like communication."));
  }
  if (gaps.untied_ranks) {
    limits.emplace_back(
        "No collective ties the ranks, so each is replayed alone, and a gain is their "
        "mean.");
  }
  if (gaps.no_steps) {
    limits.emplace_back(
        "No whole step is marked, so the recording is one step; --step-range names a range.");
  }
  if (gaps.no_shapes) {
    limits.emplace_back(
        "Kernels are judged only with shapes (record_shapes=True) or counters (purlin profile).");
  } else if (gaps.unjudged_share > kMaxUnjudgedShare) {
    limits.push_back(StrCat("For ", Percent(100 * gaps.unjudged_share),
                            " of the kernels' time, nothing says how fast they could be."));
  }
  return limits;
}

}  // namespace purlin
