#include "base/digest.h"

#include <fcntl.h>
#include <xxhash.h>

#include <memory>

#include "base/file_descriptor.h"

namespace purlin {
namespace {

std::string Hexadecimal(XXH128_hash_t hash) {
  return absl::StrFormat("%016x%016x", hash.high64, hash.low64);
}

}  // namespace

uint64_t Checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string Digest(std::string_view bytes) {
  return Hexadecimal(XXH3_128bits(bytes.data(), bytes.size()));
}

absl::StatusOr<std::string> DigestOfFile(const std::string& path) {
  ASSIGN_OR_RETURN(const FileDescriptor file, FileDescriptor::Open(path, O_RDONLY));
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  XXH3_128bits_reset(state.get());
  std::string buffer(128 << 10, '\0');
  for (size_t got = buffer.size(); got == buffer.size();) {
    ASSIGN_OR_RETURN(got, file.Read(buffer));
    XXH3_128bits_update(state.get(), buffer.data(), got);
  }
  return Hexadecimal(XXH3_128bits_digest(state.get()));
}

}  // namespace purlin
