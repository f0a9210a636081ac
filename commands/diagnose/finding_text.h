// A diagnosis in words.
#pragma once

#include <string>
#include <vector>

#include "analysis/diagnose/diagnosis.h"

namespace purlin {

std::string SubjectOfFinding(const StepFinding& finding);
// How it was seen, and where in the program it comes from.
std::string EvidenceOfFinding(const StepFinding& finding, const SourceGaps& gaps);
std::string AdviceOnFinding(const StepFinding& finding, const SourceGaps& gaps);

std::string VerdictOfDiagnosis(const Diagnosis& diagnosis);
// What the source cannot show and how to record it, and how far the replay can be trusted.
std::vector<std::string> LimitsOfDiagnosis(const Diagnosis& diagnosis);

}  // namespace purlin
