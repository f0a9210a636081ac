#include "ingest/profile/installed_profiler.h"

#include <cstdlib>

#include "base/numbers.h"
#include "base/strings.h"
#include "ingest/profile/child_process.h"
#include "ingest/profile/launcher_flags.h"

namespace purlin {
namespace {

absl::StatusOr<ChildResult> AnswerTo(const std::string& profiler, const char* question) {
  const std::vector<std::string> command = {profiler, question};
  ChildResult answer =
      RunChild(command, {ChildOptions::Output::kKept}).value_or(ChildResult{.status = 1});
  if (answer.interrupted) return FailedPrecondition("rocprofv3 %s was interrupted", question);
  return answer;
}

}  // namespace

bool RocprofDialect::LearnFrom(std::string_view errors) {
  if (is_rocm6) return false;
  for (const std::string_view line : Split(errors, '\n')) {
    const size_t name = line.find("rocprofv3");
    const size_t refusal = line.find("unrecognized arguments:");
    if (refusal == std::string_view::npos || name > refusal) continue;
    for (const std::string_view flag : {"-f", "-E", "--version"})
      is_rocm6 |= IsListed(line.substr(refusal), flag);
  }
  return is_rocm6;
}

std::set<std::string, std::less<>> ListedCounters(std::string_view listing, std::string_view gfx) {
  std::set<std::string, std::less<>> counters;
  bool is_wanted = false;
  for (const std::string_view line : Split(listing, '\n')) {
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const std::string key = Lower(Trim(line.substr(0, colon)));
    const std::string_view value = Trim(line.substr(colon + 1));
    if (key == "name" && !counters.empty()) break;
    if (key == "name") is_wanted = value == gfx;
    if (key == "counter_name" && is_wanted) counters.emplace(value);
  }
  return counters;
}

absl::StatusOr<RocprofDialect> AskProfiler(const std::string& profiler, std::string_view gfx) {
  RocprofDialect dialect;
  // --version came with ROCm 7.
  ASSIGN_OR_RETURN(const ChildResult version, AnswerTo(profiler, "--version"));
  if (!version.ok()) dialect.LearnFrom(version.text);
  if (!version.ok() || gfx.empty()) return dialect;
  // A list that ends early would cost the counters that it lacks.
  ASSIGN_OR_RETURN(const ChildResult listing, AnswerTo(profiler, "--list-avail"));
  if (listing.ok()) dialect.counters = ListedCounters(listing.text, gfx);
  return dialect;
}

std::string PlaceholderIn(const std::string& path) {
  constexpr std::string_view kKeys =
      "argv argt args tag hostname pid ppid pgid psid psize job rank size nid cwd launch_date "
      "launch_time";
  if (Contains(path, "%")) return "%";
  for (size_t open = path.find('{'); open != std::string::npos; open = path.find('{', open + 1)) {
    const size_t close = path.find('}', open);
    if (close == std::string::npos) break;
    const std::string key = path.substr(open + 1, close - open - 1);
    for (const char* variable : {"$env", "$ENV"}) {
      if (path.substr(0, open).ends_with(variable)) return StrCat(variable, "{", key, "}");
    }
    if (IsListed(kKeys, key) || (key.starts_with("arg") && ParseInt(key.substr(3))))
      return StrCat("{", key, "}");
  }
  return "";
}

std::string FindRocmProgram(const std::string& name) {
  if (!FindProgram(name).empty()) return name;
  const char* root = std::getenv("ROCM_PATH");
  return FindProgram(StrCat(root != nullptr ? root : "/opt/rocm", "/bin/", name));
}

}  // namespace purlin
