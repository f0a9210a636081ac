#include "ingest/packed_copies.h"

#include <algorithm>
#include <array>

#include "base/byte_source.h"
#include "base/machine_failure.h"
#include "ingest/paths.h"
#include "shard/raw_bytes.h"

namespace purlin {
namespace {

const InputFile* Find(const FoundFiles& found, const std::string& path) {
  const auto file = std::ranges::lower_bound(
      found.files, path, {}, [](const FoundFile& f) -> const std::string& { return f.input.path; });
  return file != found.files.end() && file->input.path == path ? &file->input : nullptr;
}

// What the gzip trailer states, which is the size modulo 2^32.
absl::StatusOr<uint32_t> StatedSize(const InputFile& packed) {
  std::array<char, 4> trailer{};
  ASSIGN_OR_RETURN(const auto bytes, BytesInFile(packed.location));
  RETURN_IF_ERROR(bytes->Read(bytes->size() - trailer.size(), trailer));
  return ReadRaw<uint32_t>(trailer.data());
}

absl::StatusOr<bool> InflatesBeyond(const InputFile& packed, uint64_t size) {
  ASSIGN_OR_RETURN(const uint32_t stated, StatedSize(packed));
  if (stated == static_cast<uint32_t>(size) && size > 0) return false;
  // The trailer says nothing of a file that is cut or has several members.
  ASSIGN_OR_RETURN(auto file, OpenFileStream(packed.location));
  const std::unique_ptr<ByteStream> stream = Decompress(std::move(file));
  std::string buffer(128 << 10, '\0');
  for (uint64_t inflated = 0; inflated <= size;) {
    ASSIGN_OR_RETURN(const size_t got, stream->Read(buffer));
    if (got == 0) return false;
    inflated += got;
  }
  return true;
}

}  // namespace

absl::StatusOr<bool> IsRedundantCopy(const FoundFiles& found, const InputFile& file) {
  const std::string stem = file.path.substr(0, file.path.rfind('.'));
  if (HasUnsupportedCompression(file.path)) return Find(found, stem) || Find(found, stem + ".gz");
  const bool is_packed = file.path.ends_with(".gz");
  const InputFile* plain = is_packed ? Find(found, stem) : &file;
  const InputFile* packed = is_packed ? &file : Find(found, file.path + ".gz");
  if (plain == nullptr || packed == nullptr) return false;
  const absl::StatusOr<bool> packed_is_fuller = InflatesBeyond(*packed, plain->size);
  if (IsMachineFailure(packed_is_fuller.status())) {
    return AsMachineFailure(packed_is_fuller.status());
  }
  return packed_is_fuller.value_or(false) != is_packed;
}

}  // namespace purlin
