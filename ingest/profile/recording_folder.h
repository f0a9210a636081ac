// The folder of one recording. It is new or was empty, so that nothing in it is anyone else's.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace purlin {

class RecordingFolder {
 public:
  // If `wanted` holds anything, `may_number` takes WANTED_2 or the next that is free; otherwise
  // that is an error. Of two processes that claim one folder, only one gets it.
  static absl::StatusOr<RecordingFolder> Claim(const std::string& wanted, bool may_number);
  // The same choice, with nothing written.
  static absl::StatusOr<RecordingFolder> Preview(const std::string& wanted, bool may_number);

  const std::string& path() const { return path_; }
  const std::string& absolute() const { return absolute_; }

  // By relative path. They take the place of those written before.
  absl::Status WriteSettings(const std::map<std::string, std::string>& files);

  // Whether a rank recorded kernels in its output folder of this name, or in any if it is empty.
  bool HasKernels(std::string_view run) const;

  // If no profiler has written a file, leaves the folder free for another try and returns true.
  bool ReleaseIfUnused();

 private:
  static absl::StatusOr<RecordingFolder> Choose(const std::string& wanted, bool may_number,
                                                bool claim);
  void RemoveSettings();

  std::string path_;
  std::string absolute_;
  bool is_new_ = false;
  std::vector<std::string> written_;
};

}  // namespace purlin
