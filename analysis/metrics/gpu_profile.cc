#include "analysis/metrics/gpu_profile.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/base_name.h"
#include "base/plain_number.h"
#include "gpu/metrics/catalogue.h"
#include "gpu/specs.h"
#include "shard/workload_schema.h"

namespace purlin {
namespace {

constexpr auto kCorrectableTexts =
    std::to_array<std::string_view>({"gpu_arch", "gpu_model", "gpu_series", "gpu_chip_id",
                                     "compute_partition", "memory_partition"});

// A memory channel moves 32 bytes a clock: GB/s for each MHz.
constexpr double kChannelRate = 0.032;

bool IsFigure(std::string_view name) { return std::ranges::count(kGpuFigureNames, name) > 0; }

std::string TextOf(const SystemFields& texts, std::string_view name) {
  const auto found = std::ranges::find(texts, name, &SystemFields::value_type::first);
  return found == texts.end() ? "" : found->second;
}

double NumberOf(const SystemFields& texts, std::string_view name) {
  return ParseDouble(TextOf(texts, name)).value_or(0);
}

int WholeNumberOf(const SystemFields& texts, std::string_view name) {
  return static_cast<int>(std::clamp(NumberOf(texts, name), 0.0, 1e6));
}

void Set(SystemFields& texts, std::string_view name, std::string value) {
  const auto found = std::ranges::find(texts, name, &SystemFields::value_type::first);
  if (found == texts.end()) {
    texts.emplace_back(name, std::move(value));
  } else {
    found->second = std::move(value);
  }
}

SystemFields TextsOf(const Properties& properties) {
  SystemFields texts;
  for (const pb::Property& property : properties)
    texts.emplace_back(property.name(), property.value());
  return texts;
}

const OpenShard* LatestShard(const Rank& rank, std::string_view format) {
  const OpenShard* latest = nullptr;
  for (const OpenShard& open : rank.shards) {
    if (open.shard->info().format() == format) latest = &open;
  }
  return latest;
}

SystemFields SystemOf(const pb::Gpu& gpu) {
  SystemFields system = TextsOf(gpu.properties());
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty() && value != "0" && TextOf(system, name).empty()) Set(system, name, value);
  };
  add("gpu_model", gpu.product());
  add("gpu_arch", gpu.gfx());
  add("cu_per_gpu", StrCat(gpu.compute_units()));
  add("num_xcd", StrCat(gpu.dies()));
  return system;
}

// Older files give the memory's bandwidth in place of its channels.
void DeriveChannels(SystemFields& system) {
  const double channels =
      NumberOf(system, "hbm_bw") / (kChannelRate * NumberOf(system, "max_mclk"));
  if (std::isfinite(channels) && channels > 0) {
    Set(system, "num_memory_channels", ExactNumber(std::round(channels * 1e6) / 1e6));
  }
}

void Correct(SystemFields& system, const SystemFields& corrections) {
  if (NumberOf(system, "num_memory_channels") == 0) DeriveChannels(system);
  for (const auto& [name, value] : corrections) Set(system, name, value);
  if (NumberOf(system, "num_memory_channels") == 0 ||
      (!TextOf(corrections, "hbm_bw").empty() &&
       TextOf(corrections, "num_memory_channels").empty())) {
    DeriveChannels(system);
  }
}

absl::StatusOr<std::vector<const Chip*>> Identify(std::string_view arch, GpuProfile& profile) {
  SystemFields& system = profile.system;
  const Chip* named = FindChip(arch);
  const std::string named_gfx = named != nullptr ? named->gfx : Lower(arch);
  if (!arch.empty() && !named_gfx.starts_with("gfx")) {
    std::vector<std::string> known;
    for (const Chip& chip : Chips()) known.push_back(chip.name);
    return InvalidArgument("--arch is a gfx name or one of %s, not '%s'", Join(known, ", "), arch);
  }
  std::string gfx = Lower(TextOf(system, "gpu_arch"));
  gfx = gfx.substr(0, gfx.find(':'));  // gfx90a:sramecc+:xnack-
  if (gfx.empty()) gfx = named_gfx;
  if (!arch.empty() && gfx != named_gfx) {
    profile.warnings.push_back(StrCat("--arch ", arch, " was not used: the files say ", gfx));
    named = nullptr;
  }
  std::vector<const Chip*> chips =
      IdentifyChip({gfx, TextOf(system, "gpu_model"), WholeNumberOf(system, "gpu_chip_id"),
                    WholeNumberOf(system, "cu_per_gpu")});
  if (named != nullptr) {
    if (!chips.empty() && std::ranges::count(chips, named) == 0) {
      profile.warnings.push_back(StrCat("the metrics are those of an ", named->name,
                                        ", but the files describe an ", chips.front()->name,
                                        "; check --arch"));
    }
    chips = {named};
  }
  profile.arch = gfx.empty() && !chips.empty() ? chips.front()->gfx : gfx;
  if (!profile.arch.empty()) Set(system, "gpu_arch", profile.arch);
  profile.name = chips.size() == 1 ? chips.front()->name : TextOf(system, "gpu_model");
  if (profile.name.empty()) profile.name = profile.arch;
  return chips;
}

// How many of the chip's dies this device has.
int DiesOf(const Chip& chip, const SystemFields& system) {
  const double all = chip.figures.at("num_xcd");
  const std::string partition = Upper(TextOf(system, "compute_partition"));
  const std::map<std::string, double> parts = {
      {"SPX", 1}, {"DPX", 2}, {"TPX", 3}, {"QPX", 4}, {"CPX", all}};
  if (const auto found = parts.find(partition); found != parts.end()) {
    return std::max(1, static_cast<int>(all / found->second));
  }
  const double share = NumberOf(system, "cu_per_gpu") / chip.figures.at("cu_per_gpu");
  return static_cast<int>(share > 0 ? std::clamp(std::round(all * share), 1.0, all) : all);
}

// The figures on which all the chips agree.
GpuFigures ExpectedFigures(const std::vector<const Chip*>& chips, const SystemFields& system) {
  GpuFigures agreed;
  for (const Chip* chip : chips) {
    const GpuFigures own = chip->FiguresOfDies(DiesOf(*chip, system));
    if (chip == chips.front()) agreed = own;
    std::erase_if(agreed, [&](const auto& figure) {
      return !own.contains(figure.first) || own.at(figure.first) != figure.second;
    });
  }
  return agreed;
}

// Notes that the file does not have the model's value for a figure.
void NoteMismatch(const std::string& name, double expected, GpuProfile& profile) {
  // Models of one family differ by this share of compute units, which changes no verdict. The
  // value is a judgement.
  constexpr double kSimilarSize = 0.1;
  const double stated = NumberOf(profile.system, name);
  if (name == "cu_per_gpu" && stated > 0) {
    profile.model_in_doubt = std::abs(stated - expected) > kSimilarSize * expected;
  } else {
    profile.model_figures[name] = expected;
  }
}

void CheckAgainstModel(const GpuFigures& expected, const SystemFields& corrections,
                       std::string_view path, GpuProfile& profile) {
  const SystemFields& system = profile.system;
  const auto is_whole = [&](const char* name, std::string_view whole) {
    return TextOf(system, name).empty() || EqualsIgnoringCase(TextOf(system, name), whole);
  };
  std::vector<std::string> checked = {"cu_per_gpu", "num_xcd", "total_l2_chan"};
  if (is_whole("compute_partition", "SPX") && is_whole("memory_partition", "NPS1")) {
    checked.emplace_back("num_memory_channels");
  }
  std::vector<std::string> faults;
  std::vector<std::string> fixes;
  for (const std::string& name : checked) {
    const double stated = std::max(NumberOf(system, name), name == "num_xcd" ? 1.0 : 0.0);
    if (!expected.contains(name) || !TextOf(corrections, name).empty()) continue;
    if (stated == expected.at(name)) continue;
    faults.push_back(stated == 0 ? StrCat(name, " is missing")
                                 : StrCat(name, " is ", ExactNumber(stated), " where the ",
                                          profile.name, " has ", ExactNumber(expected.at(name))));
    fixes.push_back(StrCat(name, ":", ExactNumber(expected.at(name))));
    NoteMismatch(name, expected.at(name), profile);
  }
  // A partition's memory channels were not checked, but the profiler derives them from L2's.
  const double channels_per_l2 =
      NumberOf(system, "num_memory_channels") / NumberOf(system, "total_l2_chan");
  if (profile.model_figures.contains("total_l2_chan") && checked.back() != "num_memory_channels" &&
      channels_per_l2 == 1 && TextOf(corrections, "num_memory_channels").empty()) {
    NoteMismatch("num_memory_channels", expected.at("total_l2_chan"), profile);
  }
  // Sites set their own clocks, so only a missing one is a fault.
  for (const char* clock : {"max_sclk", "max_mclk"}) {
    if (NumberOf(system, clock) > 0) continue;
    faults.push_back(StrCat(clock, " is missing"));
    if (expected.contains(clock)) NoteMismatch(clock, expected.at(clock), profile);
    fixes.push_back(
        StrCat(clock, ":", expected.contains(clock) ? ExactNumber(expected.at(clock)) : "MHZ"));
  }
  if (faults.empty()) return;
  profile.warnings.push_back(StrCat(BaseName(path), ": ", Join(faults, "; "),
                                    ". Peaks and utilisations follow the file; to mend them, add "
                                    "--specs-correction ",
                                    Join(fixes, ",")));
}

void CompleteFromModel(const GpuFigures& expected, GpuProfile& profile) {
  for (const auto& [name, value] : expected) {
    if (NumberOf(profile.system, name) == 0) Set(profile.system, name, ExactNumber(value));
  }
  std::vector<std::string> missing;
  for (const char* name : {"cu_per_gpu", "se_per_gpu", "sqc_per_gpu", "total_l2_chan", "max_sclk",
                           "max_mclk", "num_memory_channels"}) {
    if (NumberOf(profile.system, name) == 0) missing.emplace_back(name);
  }
  if (missing.empty() || profile.arch.empty()) return;
  profile.warnings.push_back(StrCat("the files do not give this GPU's ", Join(missing, ", "),
                                    ", so metrics that need them are null; name the model with "
                                    "--arch, or give them with --specs-correction"));
}

void UseBuiltInPeaks(const std::vector<const Chip*>& chips, GpuProfile& profile) {
  const bool settled = !chips.empty() && std::ranges::all_of(chips, [&](const Chip* chip) {
    return chip->peaks == chips.front()->peaks;
  });
  const absl::StatusOr<const GpuModel*> whole = FindGpuModel(settled ? chips.front()->peaks : "");
  if (!whole.ok()) {
    profile.peaks_note = "There is no roofline.csv, and no built-in peaks are known for this GPU.";
    return;
  }
  const int units = WholeNumberOf(profile.system, "cu_per_gpu");
  const bool is_part = units > 0 && units < (*whole)->compute_units;
  const GpuModel model = (is_part ? (*whole)->Partition(units) : **whole).Corrected();
  const std::map<std::string_view, double> peaks = {
      {"HBMBw", model.bandwidth[kHbm]},         {"L2Bw", model.bandwidth[kL2]},
      {"L1Bw", model.bandwidth[kVectorL1]},     {"LDSBw", model.bandwidth[kLds]},
      {"FP16Flops", model.peak[kFmaF16]},       {"FP32Flops", model.peak[kFmaF32]},
      {"FP64Flops", model.peak[kFmaF64]},       {"I8Ops", model.peak[kOtherVector]},
      {"I32Ops", model.peak[kInt32]},           {"I64Ops", model.peak[kInt64]},
      {"MFMAF8Flops", model.peak[kMatrixF8]},   {"MFMAF6F4Flops", model.peak[kMatrixF6F4]},
      {"MFMAF16Flops", model.peak[kMatrixF16]}, {"MFMABF16Flops", model.peak[kMatrixBf16]},
      {"MFMAF32Flops", model.peak[kMatrixF32]}, {"MFMAF64Flops", model.peak[kMatrixF64]},
      {"MFMAI8Ops", model.peak[kMatrixI8]}};
  for (const auto& [name, peak] : peaks) {
    if (peak > 0) profile.peaks[StrCat(name, schema::kEmpiricalPeakSuffix)] = peak;
  }
  profile.peaks_note =
      StrCat("There is no roofline.csv, so the peaks are the built-in empirical ones of the ",
             model.name, is_part ? StrCat(", scaled to ", units, " CUs.") : ".");
}

}  // namespace

double GpuProfile::Figure(const std::string& figure) const {
  const auto found = figures.find(figure);
  return found == figures.end() ? 0 : found->second;
}

double GpuProfile::Peak(std::string_view peak) const {
  const auto found = peaks.find(StrCat(peak, schema::kEmpiricalPeakSuffix));
  return found == peaks.end() ? kNullDouble : found->second;
}

GpuFigures GpuProfile::Variables() const {
  GpuFigures variables = figures;
  variables.insert(peaks.begin(), peaks.end());
  return variables;
}

std::string GpuProfile::NameInFiles() const {
  return TextOf(system, TextOf(system, "gpu_model").empty() ? "gpu_arch" : "gpu_model");
}

std::string GpuProfile::ModelKey() const {
  return arch.empty() ? "" : StrCat(arch, " ", name, " ", TextOf(system, "cu_per_gpu"));
}

absl::StatusOr<SystemFields> ParseSpecsCorrections(const std::vector<std::string>& texts) {
  SystemFields corrections;
  const std::string all = Join(texts, ",");
  for (const std::string_view pair : Split(all, ',')) {
    if (Trim(pair).empty()) continue;
    const size_t colon = pair.find(':');
    std::string_view name = Trim(pair.substr(0, colon));
    const std::string_view value =
        colon == std::string_view::npos ? "" : Trim(pair.substr(colon + 1));
    if (value.empty())
      return InvalidArgument("--specs-correction takes NAME:VALUE, not '%s'", pair);
    if (name == "num_hbm_channels") name = "num_memory_channels";
    if (!IsFigure(name) && std::ranges::count(kCorrectableTexts, name) == 0) {
      std::vector<std::string> known(kGpuFigureNames.begin(), kGpuFigureNames.end());
      known.insert(known.end(), kCorrectableTexts.begin(), kCorrectableTexts.end());
      return InvalidArgument("--specs-correction knows no '%s'; it knows %s", name,
                             Join(known, ", "));
    }
    if (IsFigure(name) && ParseDouble(value).value_or(-1) < 0) {
      return InvalidArgument("--specs-correction needs a number for %s, not '%s'", name, value);
    }
    Set(corrections, name, std::string(value));
  }
  return corrections;
}

absl::StatusOr<GpuProfile> ProfileGpu(const Rank& rank, std::string_view arch,
                                      const SystemFields& corrections) {
  const OpenShard* sysinfo = LatestShard(rank, schema::kSystemInfoFormat);
  if (sysinfo != nullptr && sysinfo->shard->info().gpus().empty()) sysinfo = nullptr;
  GpuProfile profile;
  profile.system = SystemOf(sysinfo != nullptr ? sysinfo->shard->info().gpus(0) : rank.gpu);
  Correct(profile.system, corrections);
  if (NumberOf(profile.system, "total_l2_chan") > kMaxL2Channels) {
    return InvalidArgument("no GPU has a total_l2_chan of %s; give it with --specs-correction",
                           TextOf(profile.system, "total_l2_chan"));
  }
  ASSIGN_OR_RETURN(const std::vector<const Chip*> chips, Identify(arch, profile));
  const GpuFigures expected = ExpectedFigures(chips, profile.system);
  if (sysinfo != nullptr) {
    CheckAgainstModel(expected, corrections, sysinfo->path, profile);
  } else {
    CompleteFromModel(expected, profile);
  }

  profile.figures = {{"lds_banks_per_cu", 32}, {"pipes_per_gpu", 4}, {"num_xcd", 1}};
  if (profile.arch.starts_with("gfx9"))
    profile.figures.insert({{"simd_per_cu", 4}, {"wave_size", 64}});
  for (const auto& [name, text] : profile.system) {
    if (const double value = ParseDouble(text).value_or(0); value > 0)
      profile.figures[name] = value;
  }
  if (const OpenShard* measured = LatestShard(rank, schema::kEmpiricalPeaksFormat)) {
    for (const pb::Property& peak : measured->shard->info().properties()) {
      const double value = ParseDouble(peak.value()).value_or(0);
      if (value > 0) profile.peaks[peak.name()] = value;
    }
  }
  if (profile.peaks.empty()) UseBuiltInPeaks(chips, profile);
  if (const OpenShard* config = LatestShard(rank, schema::kProfilingConfigFormat)) {
    profile.settings = TextsOf(config->shard->info().properties());
  }
  return profile;
}

}  // namespace purlin
