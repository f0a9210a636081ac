// The catalogue's keys. Frozen: they are on disk, and docs/storage.md lists them. A team's name has
// no slash, and a user's text comes last or as a digest, so no key can pass for another.
#pragma once

#include <cstdint>
#include <string>

#include "base/digest.h"
#include "base/strings.h"
#include "proto/messages.h"
#include "proto/records.pb.h"

namespace purlin::keys {

inline constexpr const char* kFormat = "format";
inline constexpr const char* kJobs = "job/";
inline constexpr const char* kShards = "shard/";
inline constexpr const char* kMerges = "merge/";
inline constexpr const char* kFolds = "fold/";
inline constexpr const char* kRanges = "range/";
inline constexpr const char* kSweeps = "sweep/";
inline constexpr const char* kIdentity = "identity";
inline constexpr const char* kIdentityFiled = "identity_filed";
inline constexpr const char* kReplacements = "next/";
inline constexpr const char* kTokens = "token/";
inline constexpr const char* kQuotas = "quota/";
inline constexpr const char* kQuiet = "quiet/";
inline constexpr const char* kAcceptances = "accepted/";
inline constexpr const char* kAcceptedRegressions = "accepted_regression/";
inline constexpr const char* kDamage = "damage/";
inline constexpr const char* kFullDisks = "live/full/";
inline constexpr const char* kClaims = "live/claim/";
inline constexpr const char* kWorkers = "live/worker/";
inline constexpr const char* kBuilds = "live/worker-build/";
inline constexpr const char* kWorkersAndBuilds = "live/worker";  // the start of those two
inline constexpr const char* kBackups = "live/backup/";

// With an empty last argument, each is the prefix of all of its kind.
inline std::string Job(const std::string& team, const std::string& id) {
  return StrCat(kJobs, team, "/", id);
}
inline std::string Name(const std::string& team, const std::string& name) {
  return StrCat("name/", team, "/", name);
}
inline std::string Replacement(const std::string& team, const std::string& name) {
  return StrCat(kReplacements, team, "/", name);
}
inline std::string Label(const std::string& team, const pb::Property& label,
                         const std::string& id) {
  return StrCat("label/", team, "/", Digest(StrCat(label.name(), "=", label.value())), "/", id);
}
inline std::string Bundle(const std::string& team, const std::string& name) {
  return StrCat("bundle/", team, "/", name);
}

inline std::string CaptureRequest(const std::string& team, const std::string& id) {
  return StrCat("request/", team, "/", id);
}
inline std::string CaptureOrder(const std::string& team, const std::string& run) {
  return StrCat("order/", team, "/", run);
}

inline std::string Fold(const std::string& id, int range) {
  return absl::StrFormat("%s%s/%05d", kFolds, id, range);
}
inline std::string Partial(const std::string& id, int range) {
  return absl::StrFormat("%s%s/%05d", kRanges, id, range);
}
inline std::string AwaitedShards(const std::string& id) { return StrCat(kRanges, id, "/awaited"); }

inline std::string Membership(const std::string& team) { return StrCat("membership/", team); }

// Each of these is a prefix.
inline std::string Acceptances(const std::string& team) { return StrCat(kAcceptances, team, "/"); }
inline std::string Acceptances(const std::string& team, const std::string& name) {
  return StrCat(Acceptances(team), Digest(name), "/");
}
inline std::string AcceptedRegressions(const std::string& team) {
  return StrCat(kAcceptedRegressions, team, "/");
}
inline std::string Damage(const std::string& team, const std::string& id) {
  return StrCat(kDamage, team, "/", id, "/");
}
inline std::string FullDisks(const std::string& server) { return StrCat(kFullDisks, server, "/"); }

inline std::string Ranges(const std::string& id) { return StrCat(kRanges, id, "/"); }
inline std::string FinishedRanks(const std::string& id) { return StrCat("rank/", id, "/"); }
inline std::string OfferedTraces(const std::string& id) { return StrCat("offer/", id, "/"); }
inline std::string Shards(const std::string& id) { return StrCat(kShards, id, "/"); }
inline std::string Shards(const std::string& id, int64_t epoch) {
  return absl::StrFormat("%s%010d/", Shards(id), epoch);
}
inline std::string Shards(const std::string& id, int64_t epoch, int rank) {
  return absl::StrFormat("%s%07d/", Shards(id, epoch), rank);
}
inline std::string Shard(const std::string& id, int64_t epoch, const pb::SourceFile& source) {
  return Shards(id, epoch, source.rank()) + source.path();
}

}  // namespace purlin::keys
