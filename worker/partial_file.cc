#include "worker/partial_file.h"

#include <utility>

#include "base/exceptions.h"
#include "base/parallel.h"
#include "base/random_id.h"
#include "base/strings.h"
#include "shard/column_chunk.h"

namespace purlin {
namespace {

constexpr std::string_view kPartialSuffix = ".partial";
// Small ranks repeat each other's names, which only a common block can compress. By judgement.
constexpr size_t kPartialBlockBytes = 1 << 20;

struct PartialBlock {
  std::vector<RankTies> ranks;
  std::optional<RangeSummary> range;  // in the last block
};

absl::StatusOr<std::string> ReadBlockBytes(const ByteSource& file, int64_t offset, int64_t bytes) {
  if (bytes < 0 || std::cmp_greater(offset + bytes, file.size())) return DataLoss("it is cut off");
  std::string packed(bytes, '\0');
  RETURN_IF_ERROR(file.Read(offset, packed));
  return Unpack(packed, INT32_MAX);
}

absl::StatusOr<PartialBlock> DecodeBlock(std::string_view bytes) {
  Decoder decoder(bytes);
  PartialBlock block;
  while (decoder.Take<bool>()) decoder.Get(block.ranks.emplace_back());
  decoder.Get(block.range);
  // Its checksum holds, so making it again would not help.
  if (!decoder.Finish().ok()) return absl::InternalError("a partial summary cannot be decoded");
  return block;
}

}  // namespace

PartialWriter::PartialWriter(JobFiles& files, std::string id, int range)
    : files_(files), id_(std::move(id)) {
  record_.set_file(StrCat("range-", range, "-", RandomId(), kPartialSuffix));
}

PartialWriter::~PartialWriter() {
  if (kept_ || file_ == nullptr) return;
  file_.reset();
  // Or else at the job's next clean-up.
  CatchExceptions([&] { return files_.Remove(id_, record_.file()); }).IgnoreError();
}

// Each rank has its own copy of the GPU's tables, which is larger than all else of a small rank.
void PartialWriter::ShareDevices(RankToDiagnose& rank) {
  std::shared_ptr<const Device> own;
  std::shared_ptr<const Device> shared;
  for (RankOperators::Modelled& modelled : rank.modelled) {
    std::shared_ptr<const Device>& device = modelled.op.device;
    if (device == nullptr) continue;
    if (std::exchange(own, device) != device)
      shared = devices_.try_emplace(EncodeValue(*device), device).first->second;
    device = shared;
  }
}

absl::Status PartialWriter::AddRank(RankTies ties) {
  if (ties.to_diagnose) ShareDevices(*ties.to_diagnose);
  block_.Put(true);
  block_.Put(ties);
  return block_.size() < kPartialBlockBytes ? absl::OkStatus() : EndBlock(std::nullopt);
}

absl::Status PartialWriter::AddRange(const RangeSummary& range) {
  RETURN_IF_ERROR(EndBlock(range));
  return file_->SyncAndClose();
}

absl::Status PartialWriter::EndBlock(const std::optional<RangeSummary>& range) {
  block_.Put(false);
  block_.Put(range);
  if (block_.size() > INT32_MAX) return FailedPrecondition("a rank is too large to be kept folded");
  std::string packed;
  AppendPacked(std::exchange(block_, {}).Finish(), packed);
  // The merge can do without it, so it takes no more room than an upload may, and raises no alarm.
  if (files_.disk().FreeBytes() < packed.size() + kDiskHeadroom) return files_.disk().Refusal();
  if (file_ == nullptr) {
    ASSIGN_OR_RETURN(file_, files_.Create(id_, record_.file()));
  }
  record_.add_block_bytes(std::ssize(packed));
  return file_->Append(packed);
}

bool IsPartialFile(std::string_view name) { return name.ends_with(kPartialSuffix); }

absl::Status CheckPartial(const JobFiles& files, const std::string& id,
                          const pb::PartialRecord& partial) {
  ASSIGN_OR_RETURN(const auto file, files.Open(id, partial.file()));
  int64_t offset = 0;
  for (const int64_t bytes : partial.block_bytes()) {
    RETURN_IF_ERROR(ReadBlockBytes(*file, offset, bytes).status());
    offset += bytes;
  }
  const bool whole = offset > 0 && std::cmp_equal(offset, file->size());
  return whole ? absl::OkStatus() : DataLoss("it does not have the size that was recorded");
}

absl::Status ReadPartials(const JobFiles& files, const std::string& id,
                          std::span<const pb::PartialRecord* const> partials, RangeSink& sink) {
  struct Place {
    const std::string* file;
    int64_t offset;
    int64_t bytes;
  };
  std::vector<Place> places;
  for (const pb::PartialRecord* partial : partials) {
    int64_t offset = 0;
    for (const int64_t bytes : partial->block_bytes())
      places.push_back({&partial->file(), std::exchange(offset, offset + bytes), bytes});
  }
  return ParallelMap<PartialBlock>(
      places.size(),
      [&](size_t i) -> absl::StatusOr<PartialBlock> {
        const auto file = files.Open(id, *places[i].file);
        const absl::StatusOr<std::string> bytes =
            file.ok() ? ReadBlockBytes(**file, places[i].offset, places[i].bytes) : file.status();
        // It was whole when the caller checked it, and the next attempt will make it again.
        if (absl::IsDataLoss(bytes.status()))
          return absl::AbortedError("a partial summary went missing during the merge");
        return bytes.ok() ? DecodeBlock(*bytes) : bytes.status();
      },
      [&](size_t, PartialBlock block) -> absl::Status {
        for (RankTies& rank : block.ranks) RETURN_IF_ERROR(sink.AddRank(std::move(rank)));
        return block.range ? sink.AddRange(*block.range) : absl::OkStatus();
      });
}

}  // namespace purlin
