// Flags, and how they are bound to the members of an options struct. A flag's name is written once,
// in its binding. The help, the completions and the parameters of HTTP and gRPC all come from it.
//
//   constexpr FlagTable<RooflineOptions> kFlags = {[](FlagSet& flags, RooflineOptions& options) {
//     flags.Add("-d,--dump", options.dump, "Write the figures of each dispatch");
//     flags.Add("--sig-runtime", options.threshold, "PERCENT", "Explain...").Range(0, 100);
//   }};
//   ASSIGN_OR_RETURN(const RooflineOptions options, kFlags.Read(query.flags));
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/named_text.h"
#include "base/status.h"
#include "base/times.h"
#include "proto/query.h"

namespace purlin {

// What the parsers and the help need to know about a flag.
struct FlagSpec {
  enum class Takes {
    kNothing,
    kOne,
    kOptional,  // --gui [PORT]
    kRepeated,  // one value each time: --label a=1 --label b=2
    kMany,      // -b 2 12 17
  };
  enum class Use {
    kQuery,          // goes to the analysis
    kPerSource,      // the same if given once; repeated, each goes to the source before it
    kClient,         // never leaves the client, and HTTP refuses it
    kFile,           // the client sends the file's name and contents
    kFolderOfFiles,  // the same for every file below a folder, named by relative path
    kSource,         // each value is a source
    kMarkedSource,   // the same, and each has this flag among its own
    kBundleFolder,   // each value is a folder with a job in each subfolder
    kPartOfSource,   // a further local path of the latest source, or the first of a new one
    kConfigFile,     // a YAML file that gives the client's other flags
    kVersion,        // prints the version in place of running the command
  };

  std::string_view names;  // "-k,--kernel"
  std::string_view help;
  Takes takes = Takes::kNothing;
  std::string_view value_name;
  Use use = Use::kQuery;
  std::vector<std::string_view> choices;  // if not empty, the allowed values, in any case
  std::string_view implied;  // if not empty, the value of a flag that is given without one

  // The first long name without its dashes, as Flags knows it.
  std::string_view key() const;
  bool stays_on_client() const {
    return use == Use::kClient || use == Use::kConfigFile || use == Use::kVersion;
  }
};

// A flag that is bound to a member. The methods refine it, and can be chained.
class BoundFlag {
 public:
  // Called with each value of the flag, in order. An error gets the flag's name put before it.
  using Parse = std::function<absl::Status(const std::string& value)>;
  // A bool is a switch, a vector takes many values, and NamedText is a file that the client sends.
  // Anything else takes one value; if the flag is repeated, the last counts.
  using Member =
      std::variant<std::monostate, bool*, std::string*, int*, int64_t*, double*, Milliseconds*,
                   std::optional<std::string>*, std::optional<int64_t>*, std::optional<double>*,
                   std::optional<Milliseconds>*, std::optional<NamedText>*,
                   std::vector<std::string>*, std::vector<NamedText>*, Parse>;

  // For numbers, and for durations in milliseconds. The default is from 0 up.
  BoundFlag& Range(double lowest, double highest = std::numeric_limits<double>::infinity());
  BoundFlag& Choices(std::vector<std::string_view> choices);
  BoundFlag& Takes(FlagSpec::Takes takes);
  BoundFlag& Repeated() { return Takes(FlagSpec::Takes::kRepeated); }
  BoundFlag& Implied(std::string_view value);
  BoundFlag& As(FlagSpec::Use use);
  BoundFlag& PerSource() { return As(FlagSpec::Use::kPerSource); }
  // Also sets `given` if the flag is there, with or without a value.
  BoundFlag& Given(bool& given);

 private:
  friend class FlagSet;
  absl::Status Read(const std::vector<std::string>& values) const;
  // The values that would give the member what it holds now, or none if no flag is needed.
  std::optional<std::vector<std::string>> Values() const;

  FlagSpec spec_;
  Member member_;
  double lowest_ = 0;
  double highest_ = std::numeric_limits<double>::infinity();
  bool* given_ = nullptr;
};

// The flags of one options struct, which must outlive it.
class FlagSet {
 public:
  explicit FlagSet(FlagSpec::Use use) : use_(use) {}

  BoundFlag& Add(std::string_view names, bool& member, std::string_view help) {
    return Bind(names, &member, "", help);
  }
  template <typename T>
  BoundFlag& Add(std::string_view names, T& member, std::string_view value_name,
                 std::string_view help) {
    return Bind(names, &member, value_name, help);
  }
  // For a value of any other type.
  BoundFlag& AddParsed(std::string_view names, std::string_view value_name, std::string_view help,
                       BoundFlag::Parse parse) {
    return Bind(names, std::move(parse), value_name, help);
  }
  // `choices` are in the order of the enumeration's values, which count from 0.
  template <typename Enum>
  BoundFlag& AddChoice(std::string_view names, Enum& member, std::string_view value_name,
                       std::string_view help, const std::vector<std::string_view>& choices) {
    return AddIndex(names, value_name, help, choices,
                    [&member](size_t index) { member = static_cast<Enum>(index); });
  }
  // A flag that sets no member: one that gives sources, or that is accepted for old scripts. With
  // no `value_name` it is a switch.
  BoundFlag& AddUnbound(std::string_view names, std::string_view value_name,
                        std::string_view help) {
    return Bind(names, {}, value_name, help);
  }

  std::vector<FlagSpec> specs() const;
  // Sets the members whose flags are there. Errors name the flag and the value.
  absl::Status Read(const Flags& flags) const;
  // Calls `change`, and gives `flags` the new value of each member that it changed.
  void WriteChanges(const std::function<void()>& change, Flags& flags) const;

 private:
  BoundFlag& Bind(std::string_view names, BoundFlag::Member member, std::string_view value_name,
                  std::string_view help);
  BoundFlag& AddIndex(std::string_view names, std::string_view value_name, std::string_view help,
                      const std::vector<std::string_view>& choices,
                      std::function<void(size_t)> set);

  FlagSpec::Use use_;
  std::deque<BoundFlag> flags_;
};

// The bindings of an options struct, as a constant. The struct's own initial values are the
// defaults.
template <typename Options>
struct FlagTable {
  void (*bind)(FlagSet& flags, Options& options);
  FlagSpec::Use use = FlagSpec::Use::kQuery;  // of each flag that does not say otherwise

  std::vector<FlagSpec> specs() const {
    Options options;
    return BoundTo(options).specs();
  }

  // Flags that the table does not bind are passed over.
  absl::StatusOr<Options> Read(const Flags& flags) const {
    Options options;
    RETURN_IF_ERROR(BoundTo(options).Read(flags));
    return options;
  }

  // Changes flags through their members, as in Edit(flags, [](auto& o) { o.dump = true; }). It
  // cannot write a flag of AddParsed or AddChoice.
  absl::Status Edit(Flags& flags, const std::function<void(Options&)>& change) const {
    Options options;
    const FlagSet set = BoundTo(options);
    RETURN_IF_ERROR(set.Read(flags));
    set.WriteChanges([&] { change(options); }, flags);
    return absl::OkStatus();
  }

  FlagSet BoundTo(Options& options) const {
    FlagSet set(use);
    bind(set, options);
    return set;
  }
};

}  // namespace purlin
