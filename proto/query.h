// A request for a report, the same from the command line, gRPC and HTTP.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/named_text.h"
#include "base/status.h"

namespace purlin {

// Flags as they travel: by their first long name without the dashes, with their values as text.
// A FlagTable (commands/flags.h) reads them into an options struct.
class Flags {
 public:
  using Map = std::map<std::string, std::vector<std::string>, std::less<>>;

  // Values are appended to any that the flag has. A switch has none.
  Flags& Add(std::string_view name, const std::vector<std::string>& values = {});
  Flags& AddFile(std::string_view name, const NamedText& file);
  void Remove(std::string_view name);
  // These flags, with each flag of `other` taking the place of its namesake.
  Flags OverriddenBy(const Flags& other) const;

  bool Has(std::string_view name) const { return values_.contains(name); }
  const Map& all() const { return values_; }

 private:
  Map values_;
};

struct Source {
  enum class Kind {
    kPaths,         // files and folders that together are one job
    kBundleFolder,  // -D: a job in each subfolder
    kJob,
    kBundle,
    kLabel,  // jobs:LABEL=VALUE
  };

  // A path, job:NAME, bundle:NAME or jobs:LABEL=VALUE.
  static Source Parse(std::string_view text);
  std::string ToString() const;
  bool is_stored() const { return kind != Kind::kPaths && kind != Kind::kBundleFolder; }

  Kind kind = Kind::kPaths;
  std::string name;                     // the first path, or what follows the colon
  std::vector<std::string> more_paths;  // for kPaths
  std::string rank_pattern;             // for kPaths: if not empty, it finds each path's rank
  Flags flags;                          // for this source alone; they override the query's
};

struct Query {
  std::string command;
  std::vector<Source> sources;
  Flags flags;

  // The query for one of the sources alone, with that source's own flags folded in.
  Query ForSource(size_t index) const;
};

}  // namespace purlin
