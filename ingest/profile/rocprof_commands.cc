#include "ingest/profile/rocprof_commands.h"

#include <absl/strings/str_join.h>

#include <cstdlib>

#include "base/strings.h"
#include "ingest/profile/child_process.h"
#include "ingest/profile/launcher_flags.h"

namespace purlin {
namespace {

const std::string& DefinitionsFile() {
  static const std::string path = StrCat(kSettingsFolder, "/counter_definitions.yaml");
  return path;
}

std::string PassFile(std::string_view pass) { return StrCat(kSettingsFolder, "/", pass, ".txt"); }

std::string AnyOf(const std::vector<std::string>& texts) {
  std::string pattern;
  for (const std::string& text : texts) {
    if (!pattern.empty()) pattern += '|';
    for (const char c : text) {
      if (Contains(R"(\^$.|?*+()[]{})", {&c, 1})) pattern += '\\';
      pattern += c;
    }
  }
  // The brackets keep a leading dash from looking like a flag.
  return StrCat("(", pattern, ")");
}

void Append(CommandWords& words, const CommandWords& more) {
  words.insert(words.end(), more.begin(), more.end());
}

class RunPlanner {
 public:
  RunPlanner(const RecordingSettings& settings, const CounterPlan& plan,
             const RocprofDialect& dialect, const std::string& folder)
      : settings_(settings), plan_(plan), dialect_(dialect), folder_(folder) {}

  ProfilerRun Trace() const {
    CommandWords words = Profiler();
    words.emplace_back("--kernel-trace");
    if (settings_.runtime_trace) words.emplace_back("--runtime-trace");
    return {"the trace", "trace", Around(words, "trace")};
  }

  ProfilerRun Pass(size_t index) const {
    const std::string name = PassFolderName(index);
    CommandWords words = CountingProfiler();
    if (dialect_.is_rocm6) {
      Append(words, {"-i", StrCat(folder_, "/", PassFile(name))});
    } else {
      words.emplace_back("--pmc");
      Append(words, plan_.passes[index]);
    }
    return {StrCat("counter pass ", index + 1, " of ", plan_.passes.size()), name,
            Around(words, name)};
  }

  // Each rank reads its own pass from that pass's file.
  ProfilerRun PassPerRank() const {
    const std::string file = StrCat(ShellWord(folder_), "/", PassFile("$pass"));
    return {StrCat("one run with ", Counted(std::ssize(plan_.passes), "counter group")), "",
            InEachRank(StrCat("pass=pass_$((rank % ", plan_.passes.size(), " + 1)); set -f; "),
                       StrCat(ShellLine(CountingProfiler()),
                              dialect_.is_rocm6 ? " -i " + file
                                                : StrCat(" --pmc $(cut -d: -f2 ", file, ")")),
                       "$pass")};
  }

 private:
  CommandWords Profiler() const {
    CommandWords words = {settings_.profiler};
    if (!dialect_.is_rocm6) Append(words, {"-f", "csv"});
    // It renames kernels, so the passes need it too, or they would not match the trace.
    if (settings_.kokkos_trace) words.emplace_back("--kokkos-trace");
    return words;
  }

  CommandWords CountingProfiler() const {
    CommandWords words = Profiler();
    if (!plan_.definitions.empty()) Append(words, {"-E", StrCat(folder_, "/", DefinitionsFile())});
    if (!settings_.kernels.empty())
      Append(words, {"--kernel-include-regex", AnyOf(settings_.kernels)});
    if (!settings_.iterations.empty()) {
      Append(words,
             {"--kernel-iteration-range", StrCat("[", Join(settings_.iterations, ","), "]")});
    }
    return words;
  }

  CommandWords Around(CommandWords profiler, const std::string& name) const {
    if (settings_.line.has_launcher()) return InEachRank("", ShellLine(profiler), name);
    Append(profiler, {"-d", StrCat(folder_, "/", name), "--"});
    Append(profiler, settings_.line.parts[0].program);
    return profiler;
  }

  // The arguments are shell text. The program's own words never become part of the script.
  CommandWords InEachRank(const std::string& setup, const std::string& profiler,
                          const std::string& name) const {
    const std::vector<std::string_view> variables = SplitWords(settings_.line.rank_variables);
    std::string script = "rank=";
    for (size_t i = 0; i < variables.size(); ++i) {
      StrAppend(&script, "${", variables[i], i + 1 < variables.size() ? ":-" : ":?");
    }
    StrAppend(&script, "the launcher gave no rank", std::string(variables.size(), '}'), "; ",
              setup);
    StrAppend(&script, "exec ", profiler, " -d ", ShellWord(folder_), "/rank_$rank/", name,
              " -- \"$@\"");
    CommandWords words;
    for (const LaunchLine::Part& part : settings_.line.parts) {
      Append(words, part.launcher);
      Append(words, {"/bin/sh", "-c", script, "purlin"});
      Append(words, part.program);
    }
    return words;
  }

  const RecordingSettings& settings_;
  const CounterPlan& plan_;
  const RocprofDialect& dialect_;
  const std::string& folder_;
};

}  // namespace

bool RocprofDialect::LearnFrom(std::string_view errors) {
  const RocprofDialect before = *this;
  for (const std::string_view line : Split(errors, '\n')) {
    const size_t name = line.find("rocprofv3");
    const size_t refusal = line.find("unrecognized arguments:");
    if (refusal == std::string_view::npos || name > refusal) continue;
    is_rocm6 |= IsListed(line.substr(refusal), "-f");
    can_define &= !IsListed(line.substr(refusal), "-E");
  }
  return is_rocm6 != before.is_rocm6 || can_define != before.can_define;
}

std::vector<ProfilerRun> PlanRuns(const RecordingSettings& settings, const CounterPlan& plan,
                                  const RocprofDialect& dialect, const std::string& folder) {
  const RunPlanner planner(settings, plan, dialect, folder);
  if (settings.single_run && !plan.passes.empty()) {
    return {settings.line.has_launcher()
                ? planner.PassPerRank()
                : planner.Pass(settings.own_rank.value_or(0) % plan.passes.size())};
  }
  std::vector<ProfilerRun> runs = {planner.Trace()};
  for (size_t i = 0; i < plan.passes.size(); ++i) runs.push_back(planner.Pass(i));
  return runs;
}

std::map<std::string, std::string> SettingsFiles(const CounterPlan& plan) {
  std::map<std::string, std::string> files;
  for (size_t i = 0; i < plan.passes.size(); ++i) {
    files[PassFile(PassFolderName(i))] = StrCat("pmc: ", Join(plan.passes[i], " "), "\n");
  }
  if (!plan.definitions.empty()) files[DefinitionsFile()] = plan.definitions;
  if (!plan.blocks.empty()) {
    files["profiling_config.yaml"] =
        StrCat("filter_blocks: [", absl::StrJoin(plan.blocks, ", "), "]\n");
  }
  return files;
}

std::string PassFolderName(size_t index) { return StrCat("pass_", index + 1); }

std::string FindRocmProgram(const std::string& name) {
  if (!FindProgram(name).empty()) return name;
  const char* root = std::getenv("ROCM_PATH");
  return FindProgram(StrCat(root != nullptr ? root : "/opt/rocm", "/bin/", name));
}

}  // namespace purlin
