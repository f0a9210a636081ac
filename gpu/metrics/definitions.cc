#include "gpu/metrics/definitions.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "base/strings.h"
#include "gpu/data_files.h"

namespace purlin {
namespace {

struct NormalisationInfo {
  std::string_view text;
  std::string_view denominator;
};

// In the order of the enum.
constexpr std::array<NormalisationInfo, 4> kNormalisations = {{
    {"per kernel", "$launch"},
    {"per wave", "SQ_WAVES"},
    {"per cycle", "$cycles"},
    {"per second", "$seconds"},
}};

std::vector<std::string_view> Fields(std::string_view text, char separator) {
  std::vector<std::string_view> fields = Split(text, separator);
  for (std::string_view& field : fields) field = Trim(field);
  return fields;
}

// Removes and returns what comes before `separator`.
std::string_view TakeUntil(std::string_view& text, char separator) {
  const size_t end = std::min(text.find(separator), text.size());
  const std::string_view head = Trim(text.substr(0, end));
  text = Trim(text.substr(std::min(end + 1, text.size())));
  return head;
}

class DefinitionReader {
 public:
  explicit DefinitionReader(const MetricOptions& options)
      : options_(options), arch_(MetricFamily(options.arch)) {}

  absl::Status ReadLine(std::string_view line) {
    if (Trim(line).empty() || line.starts_with('#')) return absl::OkStatus();
    if (line.starts_with(' ')) return ReadDetail(Trim(line));
    const bool present = !line.starts_with('@') || Applies(TakeUntil(line, ' ').substr(1));
    const bool blank = line.starts_with('?') && Applies(TakeUntil(line, ' ').substr(1));
    std::string_view rest = line;
    const std::string_view keyword = TakeUntil(rest, ' ');
    quantity_ = nullptr;
    if (keyword == "let" || keyword == "channels") {
      const std::string_view name = TakeUntil(rest, '=');
      terms_.emplace_back(name, keyword == "let" ? Spell(rest) : SumOverChannels(Spell(rest)));
      return absl::OkStatus();
    }
    if (keyword == "block") return ReadBlock(Fields(rest, '|'), present);
    if (keyword == "table") return ReadTable(Fields(rest, '|'), present);
    if (keyword == "raw") return ReadRawCounters(rest);
    return ReadRow(Fields(line, '|'), present, blank);
  }

  absl::StatusOr<MetricDefinitions> Finish() && {
    terms_.emplace_back("denom",
                        kNormalisations[static_cast<int>(options_.normalisation)].denominator);
    for (const auto& [name, text] : terms_) {
      ASSIGN_OR_RETURN(Formula term, ParseFormula(text, result_.terms));
      result_.terms.emplace(name, std::move(term));
    }
    return std::move(result_);
  }

 private:
  bool Applies(std::string_view architectures) const {
    if (architectures.starts_with('!')) return !Applies(architectures.substr(1));
    return std::ranges::any_of(Split(architectures, ','), [&](std::string_view name) {
      return name == arch_ || (name == "cdna" && arch_.starts_with("gfx9")) ||
             (name == "gfx94x" && arch_.starts_with("gfx94"));
    });
  }

  std::string Spell(std::string_view formula) const {
    return absl::StrReplaceAll(ToAbsl(formula),
                               {{"TCC_EAx_", arch_ == "gfx90a" ? "TCC_EA_" : "TCC_EA0_"}});
  }

  // Workgroups go round the dies in turn, so one whole die is a fair sample; fewer channels are
  // not. Real folders often hold just the first die.
  std::string SumOverChannels(const std::string& term) const {
    const int per_die = Applies("gfx908,gfx90a") ? 32 : 16;
    const int channels = options_.l2_channels > 0 ? options_.l2_channels : per_die;
    std::string sum;
    for (int channel = 0; channel < channels; ++channel) {
      const char* separator = channel < per_die ? " + " : ", ";
      StrAppend(&sum, channel == 0 ? "" : separator, "(",
                absl::StrReplaceAll(term, {{"#", StrCat(channel)}}), ")");
    }
    return channels > per_die ? StrCat("ADD_MEASURED(", sum, ")") : sum;
  }

  absl::Status ReadDetail(std::string_view line) {
    const std::vector<std::string_view> words = SplitWords(TakeUntil(line, ':'));
    if (words.empty() || terms_.empty()) return InvalidArgument("a detail of nothing");
    if (words.size() > 1 && !Applies(words.back())) return absl::OkStatus();
    if (words[0] == "on") {
      (quantity_ != nullptr ? quantity_->definition : terms_.back().second) = Spell(line);
    } else if (quantity_ != nullptr && (words[0] == "peak" || words[0] == "roof")) {
      (words[0] == "peak" ? quantity_->peak : quantity_->roof) = line;
    } else {
      return InvalidArgument("unknown detail '%s'", words[0]);
    }
    return absl::OkStatus();
  }

  absl::Status ReadBlock(const std::vector<std::string_view>& fields, bool present) {
    const std::optional<int64_t> id = ParseInt(fields[0]);
    if (!id || fields.size() < 3) return InvalidArgument("a block needs an ID, alias and title");
    in_block_ = present;
    in_table_ = false;
    if (!present) return absl::OkStatus();
    result_.blocks.push_back({{static_cast<int>(*id),
                               std::string(fields[1]),
                               std::string(fields[2]),
                               fields.back() == "experimental",
                               {}},
                              {}});
    return absl::OkStatus();
  }

  absl::Status ReadTable(const std::vector<std::string_view>& fields, bool present) {
    if (fields.size() < 3) return InvalidArgument("a table needs a number, key and title");
    in_table_ = in_block_ && present;
    if (!in_table_) return absl::OkStatus();
    TableLayout table = {fields[0], fields[1], fields[2], {}, {}, {}};
    for (const auto head : Fields(fields.size() > 3 ? fields[3] : "Avg, Min, Max, Unit", ',')) {
      if (!head.empty()) table.heads.emplace_back(head);
    }
    if (fields.size() > 4) table.flags = SplitWords(fields[4]);
    result_.blocks.back().tables.push_back(std::move(table));
    return absl::OkStatus();
  }

  absl::Status Define(std::string_view name, QuantityDefinition definition) {
    const auto [entry, added] = result_.quantities.emplace(name, std::move(definition));
    quantity_ = &entry->second;
    return added ? absl::OkStatus() : InvalidArgument("%s is defined twice", name);
  }

  void List(MetricRowLayout row) {
    if (in_table_) result_.blocks.back().tables.back().rows.push_back(std::move(row));
  }

  absl::Status ReadRow(const std::vector<std::string_view>& fields, bool present, bool blank) {
    if (fields.size() != 2 && fields.size() != 5) return InvalidArgument("expected 2 or 5 fields");
    if (present) List({Fields(fields[0], ';'), std::string(fields[1]), blank});
    if (fields.size() == 2) return absl::OkStatus();
    return Define(fields[1], {.unit = std::string(fields[2] == "%" ? "Percent" : fields[2]),
                              .definition = Spell(fields[3]),
                              .meaning = std::string(fields[4])});
  }

  absl::Status ReadRawCounters(std::string_view line) {
    const std::string unit(TakeUntil(line, ':'));
    for (const std::string_view counter : SplitWords(line)) {
      const std::string_view title = counter.substr(0, counter.rfind("_sum"));
      const std::string name = StrCat("raw_", Lower(title));
      List({{title}, name});
      RETURN_IF_ERROR(Define(name, {.unit = unit,
                                    .definition = StrCat("count ", counter),
                                    .meaning = "The counter itself."}));
    }
    return absl::OkStatus();
  }

  const MetricOptions& options_;
  const std::string arch_;
  MetricDefinitions result_;
  std::vector<std::pair<std::string, std::string>> terms_;
  QuantityDefinition* quantity_ = nullptr;  // what detail lines amend; if null, the last term
  bool in_block_ = false;
  bool in_table_ = false;
};

}  // namespace

std::string_view NormalisationText(Normalisation normalisation) {
  return kNormalisations[static_cast<int>(normalisation)].text;
}

std::vector<std::string> MetricArchitectures() {
  return {"gfx908", "gfx90a", "gfx940", "gfx941", "gfx942", "gfx950", "gfx115x"};
}

std::string MetricFamily(std::string_view arch) {
  const std::string name = Lower(arch);
  return name.size() == 7 && name.starts_with("gfx115") ? "gfx115x" : name;
}

std::string BoxFormula(std::string_view head, std::string_view per_launch) {
  if (head == "Min" || head == "Median" || head == "Max") {
    return StrCat(Upper(head), "(", per_launch, ")");
  }
  if (head == "Q1") return StrCat("QUANTILE(", per_launch, ", 0.25)");
  if (head == "Q3") return StrCat("QUANTILE(", per_launch, ", 0.75)");
  return "";
}

absl::StatusOr<MetricDefinitions> ReadMetricDefinitions(const MetricOptions& options) {
  const std::vector<std::string> known = MetricArchitectures();
  if (std::ranges::find(known, MetricFamily(options.arch)) == known.end()) {
    return NotFound("there are no counter metrics for '%s', only for %s", options.arch,
                    Join(known, ", "));
  }
  if (options.l2_channels < 0 || options.l2_channels > kMaxL2Channels) {
    return InvalidArgument("total_l2_chan is %d, but no GPU has more than %d L2 channels",
                           options.l2_channels, kMaxL2Channels);
  }
  DefinitionReader reader(options);
  for (const EmbeddedFile& file : GpuDataFiles()) {
    if (!file.name.starts_with("metrics/")) continue;
    int number = 0;
    for (const std::string_view line : Split(file.contents, '\n')) {
      ++number;
      if (absl::Status status = reader.ReadLine(line); !status.ok()) {
        return WithContext(status, StrCat(file.name, ":", number));
      }
    }
  }
  return std::move(reader).Finish();
}

}  // namespace purlin
