// The file that a range of ranks is folded into: its ranks' ties and then its summary, in packed
// blocks of about a megabyte. Only the build that wrote it can read it (base/codec.h).
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/summary/fold_ranges.h"
#include "base/codec.h"
#include "proto/partials.pb.h"
#include "store/job_files.h"

namespace purlin {

// Takes one range, of a job that the caller has pinned. Unless it is kept, its file goes with it.
class PartialWriter : public RangeSink {
 public:
  PartialWriter(JobFiles& files, std::string id, int range);
  ~PartialWriter() override;

  absl::Status AddRank(RankTies ties) override;
  // The file is then whole, and survives a crash.
  absl::Status AddRange(const RangeSummary& range) override;

  // With the file's name and blocks.
  const pb::PartialRecord& record() const { return record_; }
  void Keep() { kept_ = true; }

 private:
  void ShareDevices(RankToDiagnose& rank);
  absl::Status EndBlock(const std::optional<RangeSummary>& range);

  JobFiles& files_;
  const std::string id_;
  pb::PartialRecord record_;
  std::unique_ptr<NewFile> file_;
  bool kept_ = false;
  Encoder block_;
  std::map<std::string, std::shared_ptr<const Device>> devices_;  // by their encoding
};

bool IsPartialFile(std::string_view name);

// Reads all of the file, and tests its checksums.
absl::Status CheckPartial(const JobFiles& files, const std::string& id,
                          const pb::PartialRecord& partial);

// Gives the ranges to `sink` in order. It reads on all cores, and holds few blocks at once.
absl::Status ReadPartials(const JobFiles& files, const std::string& id,
                          std::span<const pb::PartialRecord* const> partials, RangeSink& sink);

}  // namespace purlin
