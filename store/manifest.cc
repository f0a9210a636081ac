#include "store/manifest.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <utility>

#include "base/strings.h"

namespace purlin {

// Each field of a message is a message of the same type by itself.
Manifest::Cursor& Manifest::Cursor::operator++() {
  field_.Clear();
  while (field_.shards().empty() && !rest_.empty()) {
    google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(rest_.data()),
                                                  static_cast<int>(rest_.size()));
    if (!google::protobuf::internal::WireFormatLite::SkipField(&stream, stream.ReadTag()) ||
        !field_.ParseFromArray(rest_.data(), stream.CurrentPosition())) {
      field_.Clear();
      break;
    }
    rest_.remove_prefix(stream.CurrentPosition());
  }
  return *this;
}

absl::StatusOr<Manifest> Manifest::Parse(std::string bytes) {
  Manifest manifest;
  Cursor cursor(bytes);
  for (; cursor != end(); ++cursor) ++manifest.size_;
  if (cursor.bytes_left() > 0) return DataLoss("the record is malformed");
  manifest.bytes_ = std::move(bytes);
  return manifest;
}

void Manifest::Add(const pb::ShardRecord& shard) {
  pb::Manifest field;
  *field.add_shards() = shard;
  field.AppendToString(&bytes_);
  ++size_;
}

ManifestByRank::ManifestByRank(Manifest manifest) : manifest_(std::move(manifest)) {
  size_t start = 0;
  for (Manifest::Cursor next = manifest_.begin(); next != Manifest::end(); ++next) {
    const int rank = (*next).source().rank();
    if (starts_.empty() || starts_.back().first != rank) starts_.emplace_back(rank, start);
    start = bytes() - next.bytes_left();
  }
}

absl::StatusOr<Manifest> ManifestByRank::OfRanks(int64_t first, int64_t end) const {
  const auto start_of = [&](int64_t rank) {
    const auto found = std::ranges::lower_bound(starts_, rank, {}, &std::pair<int, size_t>::first);
    return found == starts_.end() ? bytes() : found->second;
  };
  const size_t start = start_of(first);
  return Manifest::Parse(manifest_.bytes().substr(start, start_of(end) - start));
}

}  // namespace purlin
