#include "proto/wire.h"

#include <algorithm>

#include "base/utf8.h"

namespace purlin {
namespace {

using WireFlags = google::protobuf::RepeatedPtrField<pb::Flag>;

void FlagsToWire(const Flags& flags, WireFlags& out) {
  for (const auto& [name, values] : flags.all()) {
    pb::Flag& flag = *out.Add();
    flag.set_name(ToValidUtf8(name));
    const bool text = std::ranges::all_of(values, IsValidUtf8);
    (text ? flag.mutable_values() : flag.mutable_raw_values())->Add(values.begin(), values.end());
  }
}

Flags FlagsFromWire(const WireFlags& wire) {
  Flags flags;
  for (const pb::Flag& flag : wire) {
    flags.Add(flag.name(), {flag.values().begin(), flag.values().end()});
    flags.Add(flag.name(), {flag.raw_values().begin(), flag.raw_values().end()});
  }
  return flags;
}

}  // namespace

absl::Status NotStored(const Source& source) {
  return InvalidArgument(
      "a server reads only job:NAME, bundle:NAME and jobs:LABEL=VALUE, and '%s' is none of them",
      source.name);
}

absl::StatusOr<pb::QueryRequest> ToWire(const Query& query) {
  pb::QueryRequest request;
  request.set_command(query.command);
  FlagsToWire(query.flags, *request.mutable_flags());
  for (const Source& source : query.sources) {
    if (!source.is_stored()) return NotStored(source);
    pb::StoredSource& wire = *request.add_sources();
    wire.set_name(ToValidUtf8(source.ToString()));
    FlagsToWire(source.flags, *wire.mutable_flags());
  }
  return request;
}

absl::StatusOr<Query> FromWire(const pb::QueryRequest& request) {
  Query query = {.command = request.command(), .flags = FlagsFromWire(request.flags())};
  for (const pb::StoredSource& wire : request.sources()) {
    Source& source = query.sources.emplace_back(Source::Parse(wire.name()));
    if (!source.is_stored()) return NotStored(source);
    source.flags = FlagsFromWire(wire.flags());
  }
  return query;
}

}  // namespace purlin
