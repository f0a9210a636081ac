#include "cli/parse.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "base/file_descriptor.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "cli/config_file.h"
#include "cli/split_flags.h"
#include "commands/client/console.h"
#include "gateway/web/page.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;
using enum FlagSpec::Use;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

bool LooksLikeFlag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && !ParseDouble(word);
}

// The words among `others`, which also holds unknown flags.
absl::StatusOr<std::vector<std::string>> KeepWords(const CommandSpec& command,
                                                   const std::vector<std::string>& others) {
  std::vector<std::string> words;
  bool skipping = false;
  for (const std::string& other : others) {
    if (!LooksLikeFlag(other)) {
      if (!skipping) words.push_back(other);
      continue;
    }
    std::vector<std::string_view> known;
    for (const FlagSpec& flag : command.flags) {
      std::ranges::copy(Split(flag.names, ','), std::back_inserter(known));
    }
    const std::string name = other.substr(0, other.find('='));
    if (!command.warns_of_unknown_flags) {
      return InvalidArgument("%s has no flag %s%s", command.name, name, Suggestion(name, known));
    }
    PrintWarning(StrCat(name, " is ignored, since ", command.name, " has no such flag",
                        Suggestion(name, known)));
    skipping = name == other;
  }
  return words;
}

// In `profile mpirun -n 4 ./app`, -n would be taken from the launcher.
absl::Status CheckNoFlagFollowsProgram(const CommandSpec& command,
                                       std::span<const std::string> arguments,
                                       const std::vector<std::string>& others) {
  const bool runs_program = Contains(command.arguments_help, " -- ");
  if (!runs_program || others.empty() || LooksLikeFlag(others[0])) return absl::OkStatus();
  const auto flag =
      std::find_if(std::ranges::find(arguments, others[0]), arguments.end(), LooksLikeFlag);
  if (flag == arguments.end()) return absl::OkStatus();
  return InvalidArgument("put -- before %s, or %s is taken as purlin's own", others[0], *flag);
}

absl::Status AddFlagFile(std::string_view key, const std::string& path, Invocation& invocation) {
  ASSIGN_OR_RETURN(const NamedText file, invocation.inputs.ReadForQuery(path));
  invocation.query.flags.AddFile(key, file);
  return absl::OkStatus();
}

absl::Status AddFolder(std::string_view key, const std::string& folder, Invocation& invocation) {
  std::error_code error;
  if (fs::is_regular_file(folder, error)) return AddFlagFile(key, folder, invocation);
  std::vector<fs::path> paths;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code broken_link;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(broken_link)) {
      paths.push_back(entry->path());
    }
  }
  if (error) return SystemError(error.value(), folder);
  if (paths.empty()) return InvalidArgument("%s holds no files", folder);
  std::ranges::sort(paths);
  size_t bytes = 0;
  for (const fs::path& path : paths) {
    ASSIGN_OR_RETURN(std::string contents, ReadWholeFile(path.string(), kMaxFlagFileBytes));
    bytes += contents.size();
    if (bytes > kMaxFlagFileBytes) {
      return InvalidArgument("%s holds more than %d MB", folder, kMaxFlagFileBytes >> 20);
    }
    invocation.inputs.Add(path);
    invocation.query.flags.AddFile(key,
                                   {path.lexically_relative(folder).string(), std::move(contents)});
  }
  return absl::OkStatus();
}

// Deals flags, in their order, to the query, its sources and the client.
class FlagDealer {
 public:
  FlagDealer(const std::vector<GivenFlag>& flags, Invocation& invocation)
      : flags_(flags), invocation_(invocation), sources_(invocation.query.sources) {}

  absl::Status DealAll() {
    for (const GivenFlag& flag : flags_) {
      const std::string_view key = flag.spec->key();
      RETURN_IF_ERROR(WithContext(Deal(flag), StrCat("--", key)));
    }
    return absl::OkStatus();
  }

  const std::optional<std::string>& config_file() const { return config_file_; }

 private:
  absl::Status Deal(const GivenFlag& flag) {
    const std::string_view key = flag.spec->key();
    Flags& query = invocation_.query.flags;
    switch (flag.spec->use) {
      case kQuery:
        query.Add(key, flag.values);
        break;
      case kPerSource:
        DealToSources(flag);
        break;
      case kFile:
      case kFolderOfFiles:
        if (flag.spec->takes == FlagSpec::Takes::kOne) query.Remove(key);
        query.Add(key);
        for (const std::string& path : flag.values) {
          RETURN_IF_ERROR(
              (flag.spec->use == kFile ? AddFlagFile : AddFolder)(key, path, invocation_));
        }
        break;
      case kSource:
      case kMarkedSource:
      case kBundleFolder:
      case kPartOfSource:
        AddSources(flag);
        [[fallthrough]];
      case kClient:
        invocation_.client.Add(key, flag.values);
        break;
      case kConfigFile:
        config_file_ = flag.values.back();
        break;
      case kVersion:
        invocation_.wants_version = true;
    }
    return absl::OkStatus();
  }

  void AddSources(const GivenFlag& flag) {
    // -D wins over -c and -r, as in Roofline Extractor.
    const auto names_bundle = [](const GivenFlag& f) { return f.spec->use == kBundleFolder; };
    if (flag.spec->use == kPartOfSource && std::ranges::any_of(flags_, names_bundle)) return;
    const size_t before = sources_.size();
    for (const std::string& value : flag.values) {
      const Source source = Source::Parse(value);
      if (flag.spec->use == kBundleFolder) {
        sources_.push_back({Source::Kind::kBundleFolder, value});
      } else if (flag.spec->use == kPartOfSource && !source.is_stored() && !sources_.empty() &&
                 sources_.back().kind == Source::Kind::kPaths) {
        sources_.back().more_paths.push_back(value);
      } else {
        sources_.push_back(source);
        if (flag.spec->use == kMarkedSource) sources_.back().flags.Add(flag.spec->key());
      }
    }
    if (sources_.size() > before) latest_sources_ = before;
  }

  void DealToSources(const GivenFlag& flag) {
    const std::string_view key = flag.spec->key();
    const size_t times = std::ranges::count(flags_, flag.spec, &GivenFlag::spec);
    if (times > 1 && latest_sources_) {
      for (Source& source : std::span(sources_).subspan(*latest_sources_)) {
        source.flags.Add(key, flag.values);
      }
    } else if (times > 1 && times == sources_.size() && flag.spec->takes == FlagSpec::Takes::kOne) {
      // compare A B --rank 0 --rank 1
      const size_t earlier = std::ranges::count(flags_.data(), &flag, flag.spec, &GivenFlag::spec);
      sources_[earlier].flags.Add(key, flag.values);
    } else {
      invocation_.query.flags.Add(key, flag.values);
    }
  }

  const std::vector<GivenFlag>& flags_;
  Invocation& invocation_;
  std::vector<Source>& sources_;
  std::optional<std::string> config_file_;
  std::optional<size_t> latest_sources_;  // where those of the latest flag that gave any begin
};

}  // namespace

absl::StatusOr<Invocation> ParseInvocation(const CommandSpec& command,
                                           std::span<const std::string> arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  ASSIGN_OR_RETURN(const SplitArguments split, SplitFlags(command, {arguments.begin(), dashes}));
  RETURN_IF_ERROR(CheckNoFlagFollowsProgram(command, arguments, split.others));
  ASSIGN_OR_RETURN(std::vector<std::string> words, KeepWords(command, split.others));
  if (dashes != arguments.end()) words.insert(words.end(), dashes + 1, arguments.end());

  Invocation invocation = {.query = {.command = std::string(command.name)}};
  if (command.arguments == CommandSpec::Arguments::kSources) {
    for (const std::string& word : words) invocation.query.sources.push_back(Source::Parse(word));
  } else if (command.arguments == CommandSpec::Arguments::kWords) {
    invocation.words = std::move(words);
  } else if (!words.empty()) {
    return InvalidArgument("%s takes only flags, not '%s'", command.name, words[0]);
  }
  FlagDealer dealer(split.flags, invocation);
  RETURN_IF_ERROR(dealer.DealAll());
  RETURN_IF_ERROR(ValidateQuery(command, invocation.query));
  RETURN_IF_ERROR(ValidateFlags(command, invocation.client));
  if (dealer.config_file()) {
    ASSIGN_OR_RETURN(const Flags filed, ReadConfigFile(command, *dealer.config_file()));
    invocation.client = filed.OverriddenBy(invocation.client);
  }
  ASSIGN_OR_RETURN(invocation.output, kOutputFlags.Read(invocation.client));
  invocation.render_page = RenderHtml;
  return invocation;
}

std::string Suggestion(std::string_view word, std::span<const std::string_view> known) {
  std::string_view best;
  size_t least = std::min<size_t>(3, word.size() / 3 + 1);
  for (const std::string_view name : known) {
    const bool extends = word.size() > 3 && name.starts_with(word);
    const size_t distance = extends ? 1 : EditDistance(word, name);
    if (distance >= least) continue;
    least = distance;
    best = name;
  }
  return best.empty() ? "" : StrCat("; did you mean ", best, "?");
}

}  // namespace purlin
