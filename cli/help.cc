#include "cli/help.h"

#include <algorithm>

#include "base/strings.h"

namespace purlin {
namespace {

std::string Heading(std::string_view text, const TextOptions& options) {
  return StrCat("\n", Paint(text, Ink::kBold, options), "\n");
}

std::string Paragraph(std::string_view text, const TextOptions& options) {
  return Join(Wrap(text, options.ParagraphWidth()), "\n") + "\n";
}

// A term, with its meaning beside it from column `indent`, or below it if the term is too long.
std::string HelpEntry(const std::string& term, std::string_view meaning, size_t indent,
                      const TextOptions& options) {
  std::string out = StrCat("  ", Paint(term, Ink::kCyan, options));
  const std::string margin = "\n" + std::string(indent, ' ');
  out += term.size() + 4 > indent ? margin : std::string(indent - term.size() - 2, ' ');
  const size_t width = std::max(options.ParagraphWidth(), indent + 20) - indent;
  return StrCat(out, Join(Wrap(meaning, width), margin), "\n");
}

std::string_view GroupOf(const FlagSpec& flag) {
  const auto among = [&](std::span<const FlagSpec> group) {
    return std::ranges::count(group, flag.names, &FlagSpec::names) > 0;
  };
  if (among(OutputFlags())) return "Output";
  return among(ServerFlags()) ? "Server" : "Flags";
}

}  // namespace

std::string JoinWords(std::span<const std::string_view> words, std::string_view separator) {
  return Join(std::vector<std::string>(words.begin(), words.end()), separator);
}

std::string ArgumentsOf(const CommandSpec& command) {
  if (!command.arguments_help.empty()) return StrCat(" ", command.arguments_help);
  if (command.arguments != CommandSpec::Arguments::kSources || command.max_sources == 0) return "";
  std::string text;
  for (size_t i = 0; i < command.min_sources; ++i) text += " SOURCE";
  if (command.max_sources == command.min_sources) return text;
  if (command.min_sources == 0) return command.max_sources == 1 ? " [SOURCE]" : " [SOURCE...]";
  return text + "...";
}

std::string TermOf(const FlagSpec& flag) {
  std::string names = JoinWords(Split(flag.names, ','), ", ");
  if (flag.takes == FlagSpec::Takes::kNothing) return names;
  if (flag.takes == FlagSpec::Takes::kOptional) return StrCat(names, " [", flag.value_name, "]");
  return StrCat(names, " ", flag.value_name, flag.takes == FlagSpec::Takes::kMany ? "..." : "");
}

std::string MeaningOf(const FlagSpec& flag) {
  return StrCat(flag.help, flag.takes == FlagSpec::Takes::kRepeated ? ". May be repeated" : "",
                flag.choices.empty() ? "" : ". One of: ", JoinWords(flag.choices, ", "));
}

std::string ProgramHelp(std::span<const Command> commands, const TextOptions& options) {
  std::string out = Paragraph("purlin turns GPU profiles into answers about whole jobs.", options);
  StrAppend(&out, Heading("Usage", options), "  purlin COMMAND [SOURCE...] [FLAG...]\n",
            "  purlin COMMAND --help\n  purlin --version\n", Heading("Commands", options));
  for (const Command& command : commands) {
    out += HelpEntry(std::string(command.spec.name), command.spec.summary, 16, options);
  }
  return StrCat(out, "\n", Paragraph(kAboutSources, options), "\n",
                Paragraph(StrCat("Exit status: ", kAboutExit), options));
}

std::string CommandHelp(const CommandSpec& command, const TextOptions& options) {
  std::string out = Paragraph(StrCat(command.summary, "."), options);
  StrAppend(&out, Heading("Usage", options), "  purlin ", command.name, ArgumentsOf(command),
            Contains(command.arguments_help, "[FLAG...]") ? "\n" : " [FLAG...]\n");
  if (command.arguments == CommandSpec::Arguments::kSources && command.max_sources > 0) {
    StrAppend(&out, "\n", Paragraph(kAboutSources, options));
  }
  for (const std::string_view group : {"Flags", "Output", "Server"}) {
    std::string entries;
    for (const FlagSpec& flag : command.flags) {
      if (GroupOf(flag) == group && !flag.help.empty())
        entries += HelpEntry(TermOf(flag), MeaningOf(flag), 30, options);
    }
    if (!entries.empty()) StrAppend(&out, Heading(group, options), entries);
  }
  if (!command.examples.empty()) out += Heading("Examples", options);
  for (const std::string_view example : command.examples) StrAppend(&out, "  ", example, "\n");
  return out;
}

}  // namespace purlin
