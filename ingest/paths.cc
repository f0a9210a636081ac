#include "ingest/paths.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "base/base_name.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "shard/workload.h"

namespace purlin {
namespace {

// What rocprofv3 puts after the prefix.
constexpr auto kKinds = std::to_array<std::string_view>(
    {"kernel_trace", "counter_collection", "counter_collection_trace", "agent_info", "results",
     "marker_api_trace", "hip_api_trace", "hsa_api_trace", "rccl_api_trace", "regions_trace",
     "memory_copy_trace", "memory_allocation_trace", "scratch_memory_trace"});

constexpr auto kExtensions = std::to_array<std::string_view>(
    {".csv", ".db", ".sqlite", ".rpd", ".pftrace", ".xplane.pb", ".json", ".trace", ".pt"});

constexpr auto kForeignPackings = std::to_array<std::string_view>({".xz", ".zst", ".bz2"});

bool RemoveSuffix(std::string_view& text, std::string_view suffix) {
  if (text.size() <= suffix.size() ||
      !EqualsIgnoringCase(text.substr(text.size() - suffix.size()), suffix)) {
    return false;
  }
  text.remove_suffix(suffix.size());
  return true;
}

std::string_view LeadingDigits(std::string_view text) {
  return text.substr(0, text.find_first_not_of("0123456789"));
}

std::string_view WithoutSeparator(std::string_view text) {
  return text.substr(text.starts_with('_') || text.starts_with('-') ? 1 : 0);
}

std::optional<int64_t> RankAt(std::string_view text) {
  if (text.starts_with("rank")) return NumberNamed(LeadingDigits(WithoutSeparator(text.substr(4))));
  if (!text.starts_with("worker")) return std::nullopt;
  const std::string_view digits = LeadingDigits(text.substr(6));
  return text.substr(6 + digits.size()).starts_with('_') ? NumberNamed(digits) : std::nullopt;
}

bool IsPassName(std::string_view name) {
  return std::ranges::any_of(std::array<std::string_view, 2>{"pmc", "pass"}, [&](auto word) {
    return name.starts_with(word) && NumberNamed(WithoutSeparator(name.substr(word.size())));
  });
}

}  // namespace

std::string_view FolderOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view NameOf(std::string_view path) {
  path = BaseName(path);
  RemoveSuffix(path, ".gz");
  for (const std::string_view packing : kForeignPackings) RemoveSuffix(path, packing);
  return path;
}

bool IsWithin(std::string_view path, std::string_view folder) {
  return folder.empty() ||
         (path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/'));
}

std::string_view PrefixOf(std::string_view name) {
  for (const std::string_view extension : kExtensions) RemoveSuffix(name, extension);
  // PyTorch adds the time to each trace that a process saves. Seconds since 1970 have 10 digits,
  // and a process id has at most 7.
  constexpr size_t kMinClockDigits = 10;
  const std::string_view last = name.substr(name.rfind('.') + 1);
  if (last.size() >= kMinClockDigits && LeadingDigits(last) == last) {
    RemoveSuffix(name, StrCat(".", last));
  }
  for (const std::string_view kind : kKinds) {
    if (name == kind) return {};
    if (RemoveSuffix(name, StrCat("_", kind))) break;
  }
  return name;
}

std::optional<int64_t> NumberNamed(std::string_view text) {
  return LeadingDigits(text) == text ? ParseInt(text) : std::nullopt;
}

std::string WithoutDigits(std::string_view text) {
  std::string rest(text);
  std::erase_if(rest, absl::ascii_isdigit);
  return rest;
}

std::vector<RankWord> RankWordsIn(std::string_view path) {
  const std::string lower = Lower(path);
  std::vector<RankWord> words;
  for (size_t i = lower.size(); i-- > 0;) {
    if (i > 0 && absl::ascii_isalpha(lower[i - 1])) continue;
    if (const std::optional<int64_t> rank = RankAt(std::string_view(lower).substr(i))) {
      words.push_back({*rank, i == 0 || lower[i - 1] == '/'});
    }
  }
  return words;
}

std::optional<int> RankInPath(std::string_view path) {
  for (const RankWord& word : RankWordsIn(path)) {
    if (word.number < kMaxRanks) return static_cast<int>(word.number);
  }
  return std::nullopt;
}

std::string_view PassOf(std::string_view folder) {
  for (const std::string_view part : Split(folder, '/')) {
    if (IsPassName(part)) return part;
  }
  return {};
}

std::string WithoutPass(std::string_view folder) {
  std::vector<std::string> parts;
  for (const std::string_view part : Split(folder, '/')) {
    if (!IsPassName(part)) parts.emplace_back(part);
  }
  return Join(parts, "/");
}

bool IsWorkloadFileName(std::string_view name) {
  return name == "sysinfo.csv" ||
         (name.ends_with(".csv") &&
          (name.starts_with("pmc_perf") || name.starts_with("results_pmc_perf") ||
           name.starts_with("counters_pmc_perf")));
}

bool IsProfilerFileName(std::string_view name) {
  constexpr auto kEndings = std::to_array<std::string_view>(
      {"kernel_trace.csv", "counter_collection.csv", "agent_info.csv", "_results.db", ".pftrace",
       ".pt.trace.json", ".xplane.pb", ".rpd", ".nsys-rep", "api_trace.csv",
       "memory_copy_trace.csv"});
  return IsWorkloadFileName(name) || name == "counters.csv" ||
         (name.ends_with("_results.json") && NumberNamed(PrefixOf(name))) ||
         (name.ends_with("trace.json") && RankInPath(name)) ||
         std::ranges::any_of(kEndings, [&](auto ending) { return name.ends_with(ending); });
}

bool HasDataExtension(std::string_view name) {
  constexpr std::array kData = {".csv", ".json", ".db",  ".sqlite", ".pb",
                                ".zip", ".tar",  ".tgz", ".otf2"};
  return std::ranges::any_of(kData, [&](const char* end) { return name.ends_with(end); });
}

bool HasUnsupportedCompression(std::string_view path) {
  return std::ranges::any_of(kForeignPackings, [&](auto end) { return RemoveSuffix(path, end); });
}

}  // namespace purlin
