// A capture is a folder of profiler output that lies directly in a watched folder. Users can write
// there and the agent may be root, so nothing here follows a link.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace purlin {

// Times are microseconds since 1970.
struct Capture {
  std::string root;  // the watched folder
  std::string name;
  std::string id;  // changes with any file that a reader would see
  uid_t owner = 0;
  gid_t group = 0;
  int64_t files = 0;           // hidden ones aside
  int64_t bytes = 0;           // hidden ones too
  int64_t oldest = INT64_MAX;  // the earliest time that a file claims, hidden ones too
  int64_t written = 0;         // the latest time that a file claims
  int64_t changed = 0;         // the latest change of any kind, which copying cannot backdate
  std::string link;            // the path of a symbolic link in it, if there is one
  std::string problem;         // why it cannot be read

  std::optional<std::string> description;  // .purlin-env
  std::string pod_labels;                  // .purlin-pod-labels
  int64_t began = 0;                       // when the description was written
  std::optional<int64_t> ended;            // when .purlin-done was

  std::string path() const { return root + "/" + name; }
};

// Makes the folder, or marks it as purlin's own. Refuses an unmarked one that holds anything but
// described or new captures, so that a wrong path cannot cost anybody their files.
absl::Status ClaimCaptureFolder(const std::string& root);

// NotFound if it is gone, and InvalidArgument if it is not a folder.
absl::StatusOr<Capture> LookAtCapture(const std::string& root, const std::string& name);

// All of it or nothing, even across a crash. Aborted if its files are no longer those of `capture`.
absl::Status RemoveCapture(const Capture& capture);

// Finishes removals that a crash cut short.
absl::Status RemoveLeftovers(const std::string& root, const std::vector<std::string>& names);

}  // namespace purlin
