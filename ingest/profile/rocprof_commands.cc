#include "ingest/profile/rocprof_commands.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "base/base_name.h"
#include "base/embedded_file.h"
#include "base/shell_words.h"
#include "base/strings.h"
#include "ingest/profile/child_process.h"
#include "ingest/profile/launcher_flags.h"

namespace purlin {

std::span<const EmbeddedFile> ProfileDataFiles();

namespace {

constexpr std::string_view kGroupsFile = "multiplexed.json";
constexpr std::string_view kOperatorTracer = "trace_operators.py";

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

// rocprofv3 takes groups for one run only from an input file.
std::string GroupsAsJson(const CounterPlan& plan) {
  std::vector<std::string> groups;
  for (const size_t pass : MultiplexedOrder(plan.passes))
    groups.push_back(StrCat("[\"", Join(plan.passes[pass], "\", \""), "\"]"));
  return StrCat(R"({"jobs": [{"pmc_group_interval": 1, "pmc_groups": [)", "\n", Join(groups, ",\n"),
                "\n]}]}\n");
}

class RunPlanner {
 public:
  RunPlanner(const RecordingSettings& settings, const CounterPlan& plan,
             const RocprofDialect& dialect, const std::string& folder)
      : settings_(settings), plan_(plan), dialect_(dialect), folder_(folder) {}

  CommandWords Tracer() const {
    const std::optional<PcSampling>& sampling = settings_.pc_sampling;
    // Only the JSON file ties a sample to its kernel and instruction.
    CommandWords words = Profiler(sampling ? "json" : "csv");
    words.emplace_back("--kernel-trace");
    if (settings_.runtime_trace) words.emplace_back("--runtime-trace");
    if (sampling) {
      Append(words, {"--pc-sampling-beta-enabled", "--pc-sampling-method",
                     sampling->stochastic ? "stochastic" : "host_trap", "--pc-sampling-unit",
                     sampling->stochastic ? "cycles" : "time", "--pc-sampling-interval",
                     StrCat(sampling->interval)});
    }
    return words;
  }

  CommandWords Multiplexer() const {
    CommandWords words = CountingProfiler();
    Append(words, {"-i", StrCat(folder_, "/", kSettingsFolder, "/", kGroupsFile)});
    return words;
  }

  ProfilerRun Trace() const { return {"the trace", "trace", Around(Tracer(), "trace")}; }

  ProfilerRun Multiplexed() const {
    return {StrCat("one run that takes turns with ",
                   Counted(std::ssize(plan_.passes), "counter group")),
            PassFolderName(0), Around(Multiplexer(), PassFolderName(0))};
  }

  // A run of its own, since the ranges slow the program down. The files have the names under which
  // rocprof-compute keeps operators, so their launches are not added to the trace's.
  ProfilerRun Operators() const {
    RecordingSettings wrapped = settings_;
    for (LaunchLine::Part& part : wrapped.line.parts) {
      if (const std::optional<size_t> place = PlaceOfPythonCode(part.program)) {
        part.program.insert(part.program.begin() + static_cast<ptrdiff_t>(*place),
                            StrCat(folder_, "/", kSettingsFolder, "/", kOperatorTracer));
      }
    }
    CommandWords words = Profiler();
    Append(words, {"--kernel-trace", "--marker-trace", "-o", "ml_api_trace_%hostname%_%pid%"});
    return {"the operators", "operators",
            RunPlanner(wrapped, plan_, dialect_, folder_).Around(words, "operators")};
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
  CommandWords Profiler(const std::string& format = "csv") const {
    CommandWords words = {settings_.profiler};
    if (!dialect_.is_rocm6) Append(words, {"-f", format});
    if (dialect_.is_rocm6 && format != "csv") Append(words, {"--output-format", format});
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

std::optional<size_t> PlaceOfPythonCode(const CommandWords& program) {
  const auto is_python = [](const std::string& word) {
    return BaseName(word).starts_with("python");
  };
  // It may stand behind a wrapper such as env.
  size_t next = std::ranges::find_if(program, is_python) - program.begin() + 1;
  for (; next < program.size(); ++next) {
    const std::string& word = program[next];
    if (word == "-m" || word == "-c" || !word.starts_with('-')) return next;
    if (word == "-X" || word == "-W") ++next;
  }
  return std::nullopt;
}

ProfilerRun PlanAttachedRun(const RecordingSettings& settings, const CounterPlan& plan,
                            const std::string& folder) {
  const RocprofDialect dialect;
  const RunPlanner planner(settings, plan, dialect, folder);
  ProfilerRun run = plan.passes.empty()
                        ? ProfilerRun{"the trace", "trace", planner.Tracer()}
                        : ProfilerRun{"the counters", PassFolderName(0), planner.Multiplexer()};
  run.command.erase(run.command.begin());
  return run;
}

std::vector<ProfilerRun> PlanRuns(const RecordingSettings& settings, const CounterPlan& plan,
                                  const RocprofDialect& dialect, const std::string& folder) {
  const RunPlanner planner(settings, plan, dialect, folder);
  std::vector<ProfilerRun> runs;
  if (settings.single_run && !plan.passes.empty()) {
    runs.push_back(settings.line.has_launcher()
                       ? planner.PassPerRank()
                       : planner.Pass(settings.own_rank.value_or(0) % plan.passes.size()));
  } else if (settings.multiplex && !plan.passes.empty()) {
    runs.push_back(planner.Multiplexed());
  } else {
    runs.push_back(planner.Trace());
    for (size_t i = 0; i < plan.passes.size(); ++i) runs.push_back(planner.Pass(i));
  }
  if (settings.torch_trace) runs.push_back(planner.Operators());
  return runs;
}

std::map<std::string, std::string> SettingsFiles(const RecordingSettings& settings,
                                                 const CounterPlan& plan) {
  std::map<std::string, std::string> files;
  for (size_t i = 0; i < plan.passes.size(); ++i) {
    files[PassFile(PassFolderName(i))] = StrCat("pmc: ", Join(plan.passes[i], " "), "\n");
  }
  if (!plan.definitions.empty()) files[DefinitionsFile()] = plan.definitions;
  if (settings.multiplex) files[StrCat(kSettingsFolder, "/", kGroupsFile)] = GroupsAsJson(plan);
  if (settings.torch_trace) {
    files[StrCat(kSettingsFolder, "/", kOperatorTracer)] =
        ContentsOf(ProfileDataFiles(), kOperatorTracer);
  }
  if (!plan.blocks.empty()) {
    files["profiling_config.yaml"] = StrCat("filter_blocks: [", absl::StrJoin(plan.blocks, ", "),
                                            settings.pc_sampling ? ", 21" : "", "]\n");
  }
  return files;
}

std::string PassFolderName(size_t index) { return StrCat("pass_", index + 1); }

}  // namespace purlin
