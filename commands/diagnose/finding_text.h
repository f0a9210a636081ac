// A diagnosis in words.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/diagnose/diagnosis.h"
#include "commands/time_kind_names.h"

namespace purlin {

// The cause in a few plain words: "Rank 5 holds the others up".
std::string TitleOfFinding(const StepFinding& finding, const SourceGaps& gaps);
std::string SubjectOfFinding(const StepFinding& finding);
// How it was seen, and where in the program it comes from.
std::string EvidenceOfFinding(const StepFinding& finding, const SourceGaps& gaps);
std::string AdviceOnFinding(const StepFinding& finding, const SourceGaps& gaps);
// "26.8 ms a step: the GPU of rank 5 on node2."
std::string GainOfFinding(const StepFinding& finding);

std::string VerdictOfDiagnosis(const Diagnosis& diagnosis);
// What the source cannot show and how to record it, and how far the replay can be trusted.
std::vector<std::string> LimitsOfDiagnosis(const Diagnosis& diagnosis);

}  // namespace purlin
