#include "gpu/roofline_gpu.h"

#include <algorithm>
#include <vector>

#include "base/strings.h"
#include "gpu/chips.h"
#include "gpu/product_name.h"

namespace purlin {
namespace {

// "gfx942:sramecc+:xnack-" and its forerunners gfx940 and gfx941 are all gfx942.
std::string FamilyOf(std::string_view gfx) {
  const std::string name = Lower(Trim(gfx.substr(0, gfx.find(':'))));
  return name == "gfx940" || name == "gfx941" ? "gfx942" : name;
}

// The first counter with `part` in its name, or empty.
std::string_view CounterWith(const GpuEvidence& evidence, std::string_view part) {
  const auto found = std::ranges::find_if(
      evidence.counters, [&](const std::string& name) { return Contains(name, part); });
  return found == evidence.counters.end() ? std::string_view() : *found;
}

// Why the data cannot come from this model; empty if it can.
std::string Contradiction(const GpuModel& model, const GpuEvidence& evidence) {
  if (!evidence.gfx.empty()) {
    if (FamilyOf(evidence.gfx) == model.gfx) return "";
    return StrCat("the files were recorded on a ", evidence.gfx);
  }
  std::vector<std::string_view> foreign;
  if (model.peak[kMatrixF6F4] == 0) foreign.emplace_back("_F6F4");
  if (model.peak[kMatrixF8] == 0) foreign.emplace_back("MFMA_MOPS_F8");
  foreign.emplace_back(model.gfx == "gfx90a" ? "TCC_EA0_RDREQ" : "TCC_EA_RDREQ");
  for (const std::string_view part : foreign) {
    const std::string_view counter = CounterWith(evidence, part);
    if (!counter.empty()) return StrCat("that has no counter ", counter);
  }
  return "";
}

// Partitions are equal, and made of whole dies.
bool FitsUnits(const GpuModel& model, const GpuEvidence& evidence) {
  const int units = evidence.compute_units;
  if (units > 0 && evidence.unpartitioned_dies == model.dies) return units == model.compute_units;
  return units <= 0 ||
         (model.compute_units % units == 0 && units % (model.compute_units / model.dies) == 0);
}

std::vector<const GpuModel*> Candidates(const GpuEvidence& evidence) {
  const GpuModel* named = GpuModelInProductName(evidence.product);
  if (named != nullptr && Contradiction(*named, evidence).empty()) return {named};
  std::vector<const GpuModel*> models;
  for (const GpuModel& model : GpuModels()) {
    if (Contradiction(model, evidence).empty()) models.push_back(&model);
  }
  const auto misfits = [&](const GpuModel* m) { return !FitsUnits(*m, evidence); };
  if (!std::ranges::all_of(models, misfits)) std::erase_if(models, misfits);
  return models;
}

std::string NamesOf(const std::vector<const GpuModel*>& models) {
  std::vector<std::string> names;
  names.reserve(models.size());
  for (const GpuModel* model : models) names.push_back(model->name);
  return Join(names, ", ");
}

// The GPU that the files describe, if it has no ceilings; else empty.
std::string GpuWithoutCeilings(const GpuEvidence& evidence) {
  const std::string gfx = FamilyOf(evidence.gfx);
  const std::vector<const GpuModel*> candidates = Candidates(evidence);
  if (!gfx.empty() && candidates.empty()) {
    return evidence.product.empty() || evidence.product == gfx
               ? gfx
               : StrCat(gfx, " (", evidence.product, ")");
  }
  if (GpuModelInProductName(evidence.product) != nullptr) return "";
  if (const std::string named = InstinctModelIn(evidence.product); !named.empty()) {
    const Chip* chip = FindChip(named);
    return chip != nullptr && !chip->peaks.empty() ? "" : StrCat("the ", named);
  }
  const std::vector<const Chip*> chips =
      IdentifyChip({gfx, evidence.product, 0, evidence.compute_units});
  return chips.size() == 1 && chips[0]->peaks.empty() ? StrCat("the ", chips[0]->name) : "";
}

absl::StatusOr<const GpuModel*> ModelFor(std::string_view arch, const GpuEvidence& evidence) {
  const std::vector<const GpuModel*> candidates = Candidates(evidence);
  if (!arch.empty()) {
    const Chip* chip = FindChip(arch);
    const bool has_peaks = chip != nullptr && !chip->peaks.empty();
    ASSIGN_OR_RETURN(const GpuModel* model, FindGpuModel(has_peaks ? chip->peaks : arch));
    const std::string reason = Contradiction(*model, evidence);
    if (reason.empty()) return model;
    return InvalidArgument(
        "--arch %s is a %s, but %s%s", has_peaks ? chip->name : model->name, model->gfx, reason,
        candidates.empty() ? "" : StrCat("; the data fits ", NamesOf(candidates)));
  }
  RETURN_IF_ERROR(CheckHasCeilings(evidence));
  if (candidates.size() == 1) return candidates.front();
  if (candidates.empty()) {
    return FailedPrecondition(
        "no roofline peaks are known for a GPU with these counters; the models are %s",
        NamesOf(Candidates({})));
  }
  return FailedPrecondition("the files do not settle the GPU model; give --arch with one of %s",
                            NamesOf(candidates));
}

std::string DoubtAbout(const GpuModel& model, const GpuEvidence& evidence) {
  const GpuModel* named = GpuModelInProductName(evidence.product);
  std::string reason;
  if (named != nullptr && named != &model) {
    reason = StrCat("the files name the GPU '", evidence.product, "'");
  } else if (const std::string other = GpuWithoutCeilings(evidence); !other.empty()) {
    reason = StrCat("the files describe ", other);
  } else if (!FitsUnits(model, evidence)) {
    reason = StrCat("the files give ", evidence.compute_units, " compute units where it has ",
                    model.compute_units);
  } else if (evidence.gfx.empty() && model.peak[kMatrixF6F4] > 0 &&
             CounterWith(evidence, "_F6F4").empty() && CounterWith(evidence, "DRAM_32B").empty()) {
    reason = "the counters could all be those of a gfx942";
  } else {
    return "";
  }
  return StrCat("the roofline uses the peaks of an ", model.name, ", but ", reason,
                "; check --arch");
}

}  // namespace

absl::Status CheckHasCeilings(const GpuEvidence& evidence) {
  const std::string gpu = GpuWithoutCeilings(evidence);
  if (gpu.empty()) return absl::OkStatus();
  return FailedPrecondition(
      "no roofline peaks are known for %s, on which the files were recorded; the models are %s. "
      "`purlin analyze` shows its metrics",
      gpu, NamesOf(Candidates({})));
}

absl::StatusOr<RooflineGpu> ChooseRooflineGpu(std::string_view arch, const GpuEvidence& evidence) {
  if (const std::string gfx = FamilyOf(arch); gfx.starts_with("gfx")) {
    GpuEvidence more = evidence;
    if (more.gfx.empty()) more.gfx = gfx;
    ASSIGN_OR_RETURN(RooflineGpu gpu, ChooseRooflineGpu("", more));
    if (FamilyOf(more.gfx) != gfx) {
      gpu.doubt = StrCat("--arch ", arch, " was not used: the files say ", more.gfx);
    }
    return gpu;
  }
  ASSIGN_OR_RETURN(const GpuModel* model, ModelFor(arch, evidence));
  RooflineGpu gpu = {*model, model->name, DoubtAbout(*model, evidence)};
  const int units = evidence.compute_units;
  if (units > 0 && units < model->compute_units && FitsUnits(*model, evidence)) {
    gpu.model = model->Partition(units);
    StrAppend(&gpu.label, " (", units, " of ", model->compute_units, " CUs)");
  }
  return gpu;
}

}  // namespace purlin
