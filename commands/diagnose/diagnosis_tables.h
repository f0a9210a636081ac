// The tables of `purlin diagnose`, which docs/diagnose.md describes.
#pragma once

#include <span>

#include "analysis/diagnose/diagnosis.h"
#include "report/report.h"

namespace purlin {

// diagnosis, findings, critical_path, step, finding_leads and diagnosis_limits; for a server also
// phases, phase_findings and phase_critical_path. There must be a job.
void AddDiagnosisTables(std::span<const Diagnosis> jobs, Report& report);

// diagnosis alone, without evidence and advice, for a command whose subject is another.
void AddShortDiagnosis(std::span<const Diagnosis> jobs, Report& report);

}  // namespace purlin
