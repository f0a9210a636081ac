#include "gpu/metrics/panel_formula.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "base/strings.h"
#include "gpu/metrics/definitions.h"

namespace purlin {
namespace {

constexpr std::pair<std::string_view, std::string_view> kOldNames[] = {
    {"BeginNs", "Start_Timestamp"},
    {"EndNs", "End_Timestamp"},
    {"grd", "Grid_Size"},
    {"wgr", "Workgroup_Size"},
    {"lds", "LDS_Per_Workgroup"},
    {"scr", "Scratch_Per_Workitem"},
    {"vgpr", "Arch_VGPR"},
    {"arch_vgpr", "Arch_VGPR"},
    {"accum_vgpr", "Accum_VGPR"},
    {"sgpr", "SGPR"},
    {"$numCU", "$cu_per_gpu"},
    {"$numSE", "$se_per_gpu"},
    {"$numSIMD", "$simd_per_cu"},
    {"$numSQC", "$sqc_per_gpu"},
    {"$numPipes", "$pipes_per_gpu"},
    {"$waveSize", "$wave_size"},
    {"$maxWavesPerCU", "$max_waves_per_cu"},
    {"$sclk", "$max_sclk"},
    {"$mclk", "$max_mclk"},
    {"$L2Banks", "$total_l2_chan"},
    {"$totalL2Banks", "$total_l2_chan"},
    {"$LDSBanks", "$lds_banks_per_cu"},
    {"$hbmBW", "$hbmBandwidth"},
    {"$hbm_bw", "$hbmBandwidth"},
    {"$num_hbm_channels", "$num_memory_channels"},
};

constexpr std::string_view kFormulaHeads =
    "Value|Avg|Average|Mean|Min|Minimum|Max|Maximum|Median|Q1|Q3|Std Dev|Count|Percent|Expression|"
    "Peak|Peak (Empirical)|Percent of Peak|Requests";

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '$'; }

bool IsAmong(std::string_view word, std::string_view list) {
  return std::ranges::count(Split(list, '|'), word) > 0;
}

std::string WithoutChannel(const std::string& counter) {
  return counter.substr(0, counter.find('['));
}

std::string CurrentName(std::string_view word, std::string_view coll_level) {
  if (word == "SQ_ACCUM_PREV_HIRES" && !coll_level.empty()) return StrCat(coll_level, "_ACCUM");
  for (const auto& [old_name, name] : kOldNames) {
    if (word == old_name) return std::string(name);
  }
  return std::string(word);
}

}  // namespace

PanelVocabulary::PanelVocabulary(FormulaTerms terms, const MetricCatalogue& built_in,
                                 const std::vector<std::string>& measured_counters)
    : terms_(std::move(terms)) {
  for (const std::string& counter : built_in.Counters()) counters_.insert(WithoutChannel(counter));
  for (const std::string& counter : measured_counters) counters_.insert(WithoutChannel(counter));
}

absl::StatusOr<Formula> PanelVocabulary::Parse(std::string_view text,
                                               std::string_view coll_level) const {
  std::string current;
  while (!text.empty()) {
    size_t length = std::ranges::find_if_not(text, IsNameCharacter) - text.begin();
    if (text[0] == '"' || text[0] == '\'')
      length = std::min(text.find(text[0], 1), text.size() - 1) + 1;
    length = std::max<size_t>(length, 1);
    current += CurrentName(text.substr(0, length), coll_level);
    text.remove_prefix(length);
  }
  ASSIGN_OR_RETURN(Formula formula, ParseFormula(current, terms_));
  if (formula.IsPerLaunch()) {
    const std::vector<std::string> columns = formula.Columns();
    return InvalidArgument(
        "the formula gives a value for each launch; put SUM, AVG, MIN or MAX around %s",
        columns.empty() ? "it" : ListSome(columns, 3));
  }
  return formula;
}

std::vector<std::string> PanelVocabulary::UnknownNames(const Formula& formula) const {
  std::vector<std::string> unknown;
  for (const std::string& counter : formula.Counters()) {
    const std::string name = WithoutChannel(counter);
    if (!counters_.contains(name) && !counters_.contains(OtherSpelling(name))) {
      unknown.push_back(name);
    }
  }
  for (const std::string& name : formula.Variables()) {
    if (!name.ends_with("_empirical_peak") && std::ranges::count(kGpuFigureNames, name) == 0) {
      unknown.push_back("$" + name);
    }
  }
  return unknown;
}

bool IsFormulaHead(std::string_view head) {
  return IsAmong(head, kFormulaHeads) || head.starts_with("L2 ") || head.starts_with("L2-Fabric ");
}

bool IsPercentOfPeakHead(std::string_view head) {
  return IsAmong(head, "Percent of Peak|Pct of Peak|PoP");
}

std::string UnitText(std::string_view text, Normalisation normalisation) {
  if (!Contains(text, "$normUnit")) return std::string(text);
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  std::vector<std::string> words;
  const std::string spaced = absl::StrReplaceAll(
      ToAbsl(text), {{"+", " "}, {"$normUnit", ToAbsl(NormalisationText(normalisation))}});
  for (const std::string_view word : SplitWords(spaced)) words.emplace_back(word);
  return Join(words, " ");
}

std::string Slug(std::string_view title) {
  std::string slug;
  for (const char c : Lower(title)) {
    if (absl::ascii_isalnum(c)) {
      slug += c;
    } else if (!slug.empty() && slug.back() != '_') {
      slug += '_';
    }
  }
  if (slug.ends_with('_')) slug.pop_back();
  return slug;
}

size_t FindWord(std::string_view text, std::string_view word) {
  if (word.empty()) return std::string_view::npos;
  for (size_t at = 0; (at = text.find(word, at)) != std::string_view::npos; ++at) {
    const size_t end = at + word.size();
    if ((at == 0 || !IsNameCharacter(text[at - 1])) &&
        (end == text.size() || !IsNameCharacter(text[end]))) {
      return at;
    }
  }
  return std::string_view::npos;
}

}  // namespace purlin
