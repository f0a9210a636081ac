#include "ingest/profile/launch_line.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/base_name.h"
#include "base/environment.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "ingest/profile/child_process.h"
#include "ingest/profile/launcher_flags.h"

namespace purlin {
namespace {

using Words = std::span<const std::string>;

std::optional<int> WholeNumber(std::string_view text) {
  const std::optional<int64_t> number = ParseInt(text);
  return number && *number >= 0 && *number <= INT32_MAX ? std::optional<int>(*number)
                                                        : std::nullopt;
}

struct LauncherStart {
  const LauncherSyntax* syntax = nullptr;
  size_t first_flag = 0;
  std::string python;  // for torchrun: the interpreter that it would start
};

std::string PythonBeside(const std::string& torchrun) {
  const std::filesystem::path found = FindProgram(torchrun);
  const std::string beside = found.empty() ? "" : FindProgram(found.parent_path() / "python3");
  return beside.empty() ? "python3" : beside;
}

// The index of the command that the wrapper at `i` runs.
size_t SkipWrapper(const LauncherSyntax& wrapper, Words words, size_t i) {
  for (++i; i < words.size() && words[i].starts_with('-');) {
    const std::string& flag = words[i++];
    if (flag == "--" || i == words.size()) break;
    const std::string& next = words[i];
    const bool is_command = Contains(next, "/") || FindLauncher(next) || FindWrapper(next);
    i += wrapper.ValuesOf(flag).value_or(is_command || next.starts_with('-') ? 0 : 1);
  }
  while (wrapper.names == "env" && i < words.size() && Contains(words[i], "=")) ++i;
  return i + wrapper.operands;
}

absl::Status DoesNotWait(std::string_view command) {
  return InvalidArgument(
      "%s does not run the program and wait for it; put `purlin profile` in the job's script, "
      "before the launcher",
      command);
}

// A launcher is the first word, or follows commands such as `env A=1` or `timeout 60`.
absl::StatusOr<LauncherStart> FindStart(Words words) {
  const auto word = [&](size_t at) { return at < words.size() ? words[at] : std::string_view(); };
  size_t i = 0;
  while (const LauncherSyntax* wrapper = FindWrapper(BaseName(word(i))))
    i = SkipWrapper(*wrapper, words, i);
  const std::string_view name = BaseName(word(i));
  if (IsListed("sbatch qsub bsub", name)) return DoesNotWait(name);
  if (name.starts_with("python") && word(i + 1) == "-m" && word(i + 2) == "torch.distributed.run") {
    return LauncherStart{FindLauncher("torchrun"), i + 3, words[i]};
  }
  if (name == "flux") {
    for (++i; word(i).starts_with('-');) ++i;
    if (IsListed("submit batch alloc bulksubmit", word(i)))
      return DoesNotWait(StrCat("flux ", word(i)));
    // It is also a likely name for a solver.
    if (word(i) != "run") return LauncherStart();
  }
  return LauncherStart{FindLauncher(name), i + 1, name == "torchrun" ? PythonBeside(words[i]) : ""};
}

// The index of the program, or of the "--" before it.
absl::StatusOr<size_t> EndOfFlags(const LauncherStart& start, Words words) {
  size_t i = start.first_flag;
  const size_t dashes = std::find(words.begin() + i, words.end(), "--") - words.begin();
  while (i < dashes && words[i].starts_with('-')) {
    const std::string& flag = words[i++];
    if (IsListed("--multi-prog --app -app -configfile --configfile --appfile", flag)) {
      return InvalidArgument(
          "%s names the programs in a file, where no profiler can be put in; "
          "name them on the command line",
          flag);
    }
    if (const std::optional<int> values = start.syntax->ValuesOf(flag)) {
      // Cray's --env takes NAME=VALUE, and MPICH's takes either form.
      i += *values == 2 && i < dashes && Contains(words[i], "=") ? 1 : *values;
    } else if (dashes < words.size()) {
      return dashes;
    } else if (i + 1 < words.size() && ParseDouble(words[i])) {
      ++i;
    } else if (i + 1 < words.size() && !words[i].starts_with('-')) {
      return InvalidArgument(
          "cannot tell whether '%s' is the program or a value of the launcher's %s; put a second "
          "-- before the program",
          words[i], flag);
    }
  }
  return std::min(i, dashes);
}

std::optional<int> StatedRanks(const LauncherSyntax& syntax, Words flags) {
  std::optional<int> ranks;
  for (size_t i = 0; i < flags.size(); ++i) {
    for (const std::string_view name : SplitWords(syntax.rank_count_flags)) {
      for (const std::string& flag : {StrCat("-", name), StrCat("--", name)}) {
        if (!flags[i].starts_with(flag)) continue;
        std::string_view value = std::string_view(flags[i]).substr(flag.size());
        if (value.empty() && i + 1 < flags.size()) value = flags[i + 1];
        if (value.starts_with('=')) value.remove_prefix(1);
        if (WholeNumber(value) > 0) ranks = WholeNumber(value);
      }
    }
  }
  return ranks;
}

// torchrun starts Python itself, so it is told not to, and Python becomes part of the program.
void MovePythonInside(const LauncherStart& start, LaunchLine::Part& part) {
  const auto remove = [&](std::string_view flags) {
    const auto gone =
        std::remove_if(part.launcher.begin() + start.first_flag, part.launcher.end(),
                       [&](const std::string& word) { return IsListed(flags, word); });
    const bool found = gone != part.launcher.end();
    part.launcher.erase(gone, part.launcher.end());
    return found;
  };
  const bool is_script = remove("--run-path --run_path");
  if (!remove("--no-python --no_python") || is_script) {
    const char* chosen = std::getenv("PYTHON_EXEC");
    CommandWords python = {chosen != nullptr ? chosen : start.python, "-u"};
    if (remove("-m --module")) python.emplace_back("-m");
    part.program.insert(part.program.begin(), python.begin(), python.end());
  }
  part.launcher.emplace_back("--no-python");
}

absl::Status AddPart(const LauncherStart& start, Words words, LaunchLine& line) {
  ASSIGN_OR_RETURN(const size_t end, EndOfFlags(start, words));
  const Words program = words.subspan(end + (end < words.size() && words[end] == "--" ? 1 : 0));
  if (program.empty()) return InvalidArgument("no program follows `%s`", Join(words, " "));
  LaunchLine::Part part = {{words.begin(), words.begin() + end}, {program.begin(), program.end()}};
  std::optional<int> ranks = StatedRanks(*start.syntax, words.first(end).subspan(start.first_flag));
  line.rank_variables = start.syntax->rank_variables;
  if (!start.python.empty()) {
    MovePythonInside(start, part);
  } else {
    // As in `srun torchrun ...`, where the inner launcher numbers the ranks.
    ASSIGN_OR_RETURN(const LaunchLine inner, SplitLaunchLine(program));
    if (inner.has_launcher()) {
      const LaunchLine::Part& only = inner.parts[0];
      if (inner.parts.size() > 1) return InvalidArgument("only the outer launcher may take ':'");
      part.launcher.insert(part.launcher.end(), only.launcher.begin(), only.launcher.end());
      part.program = only.program;
      line.rank_variables = inner.rank_variables;
      ranks.reset();
    }
  }
  if (!line.parts.empty()) part.launcher.insert(part.launcher.begin(), ":");
  line.ranks =
      line.ranks && ranks ? WholeNumber(StrCat(int64_t{*line.ranks} + *ranks)) : std::nullopt;
  line.parts.push_back(std::move(part));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LaunchLine> SplitLaunchLine(std::span<const std::string> command) {
  if (command.empty()) return InvalidArgument("name the program: purlin profile -- COMMAND");
  ASSIGN_OR_RETURN(LauncherStart start, FindStart(command));
  if (start.syntax == nullptr) {
    return LaunchLine{.parts = {{.program = {command.begin(), command.end()}}}};
  }
  LaunchLine line = {.ranks = 0};
  while (true) {
    const size_t colon = start.syntax->takes_several_programs
                             ? std::ranges::find(command, ":") - command.begin()
                             : command.size();
    RETURN_IF_ERROR(AddPart(start, command.first(std::max(colon, start.first_flag)), line));
    if (colon == command.size()) return line;
    command = command.subspan(colon + 1);
    start.first_flag = 0;
  }
}

std::optional<int> OwnRank() {
  const auto number = [](const char* variable) { return WholeNumber(EnvironmentValue(variable)); };
  // The shell of `srun -n 8 --pty bash` is alone.
  if (number("SLURM_PTY_PORT")) return std::nullopt;
  // A batch script has a SLURM_PROCID too, but belongs to no step.
  for (const auto& [rank, size] : {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                                   {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (number(size) > 1 && number(rank)) return number(rank);
  }
  return std::nullopt;
}

}  // namespace purlin
