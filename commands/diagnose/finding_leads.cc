#include "commands/diagnose/finding_leads.h"

#include "base/strings.h"

namespace purlin {

std::vector<FindingLead> LeadsOfFinding(const StepFinding& finding) {
  std::vector<FindingLead> leads;
  leads.reserve(finding.ranks.size());
  for (const int64_t rank : finding.ranks) leads.push_back({"rank", StrCat(rank)});
  const auto add = [&](std::string_view kind, const std::string& name) {
    if (!name.empty()) leads.push_back({kind, name});
  };
  for (const std::string& host : finding.hosts) add("host", host);
  for (const TimeLabel& label : finding.subjects) {
    add(label.kind == TimeKind::kKernel     ? "kernel"
        : label.kind == TimeKind::kTransfer ? "collective"
        : label.kind == TimeKind::kCopy     ? "copy"
                                            : "code",
        label.name);
  }
  if (finding.subjects.empty()) return leads;
  const TimeLabel& first = finding.subjects[0];
  if (finding.cause == StepCause::kKernel && finding.known_from != KnownRate::kCounters)
    add("shape", first.context);
  add("module", first.module);
  add("function", first.python);
  return leads;
}

}  // namespace purlin
