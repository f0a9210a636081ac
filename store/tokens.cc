#include "store/tokens.h"

#include <absl/strings/escaping.h>
#include <openssl/sha.h>

#include <algorithm>

#include "base/random_id.h"
#include "base/strings.h"
#include "base/times.h"
#include "proto/names.h"
#include "store/keys.h"

namespace purlin {
namespace {

// 48 bits of the hash: short enough to type, and a clash needs millions of tokens.
constexpr size_t kIdDigits = 12;

}  // namespace

std::string NewToken() { return "purlin_" + RandomId(); }

std::string HashOfToken(std::string_view token) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(),
         reinterpret_cast<unsigned char*>(hash.data()));
  return absl::BytesToHexString(hash);
}

std::string NameOfRole(pb::TokenRecord::Role role) {
  return Lower(pb::TokenRecord::Role_Name(role));
}

absl::StatusOr<pb::CreateTokenResponse> CreateToken(Catalogue& catalogue, pb::TokenRecord wanted) {
  RETURN_IF_ERROR(CheckTeam(wanted.team()));
  if (!wanted.note().empty()) RETURN_IF_ERROR(CheckName("token", wanted.note()));
  if (!pb::TokenRecord::Role_IsValid(wanted.role())) {
    return InvalidArgument("this server does not know role %d", wanted.role());
  }
  pb::CreateTokenResponse response;
  response.set_token(NewToken());
  const std::string hash = HashOfToken(response.token());
  wanted.set_id(hash.substr(0, kIdDigits));
  wanted.set_created(NowMicros());
  RETURN_IF_ERROR(
      catalogue.Commit(Transaction().Put(keys::kTokens + hash, wanted.SerializeAsString()))
          .status());
  *response.mutable_record() = std::move(wanted);
  return response;
}

absl::StatusOr<pb::TokenRecord> FindToken(Catalogue& catalogue, std::string_view token) {
  ASSIGN_OR_RETURN(const Entry entry, catalogue.Get(keys::kTokens + HashOfToken(token)));
  if (!entry.exists()) return NotFound("there is no such token");
  return ParseEntry<pb::TokenRecord>(entry);
}

absl::StatusOr<std::vector<pb::TokenRecord>> ListTokens(Catalogue& catalogue) {
  std::vector<pb::TokenRecord> tokens;
  RETURN_IF_ERROR(catalogue.ForEach(keys::kTokens, [&](const Entry& entry) -> absl::Status {
    ASSIGN_OR_RETURN(tokens.emplace_back(), ParseEntry<pb::TokenRecord>(entry));
    return absl::OkStatus();
  }));
  std::ranges::stable_sort(tokens, {}, &pb::TokenRecord::created);
  return tokens;
}

absl::Status RevokeToken(Catalogue& catalogue, const std::string& id) {
  ASSIGN_OR_RETURN(const std::vector<Entry> found, catalogue.List(keys::kTokens + id, "", 1));
  if (id.size() != kIdDigits || found.empty()) {
    return NotFound("no token has the id '%s'; `purlin token list` lists them", id);
  }
  return catalogue.Commit(Transaction().Delete(found[0].key).MayUseReserve()).status();
}

}  // namespace purlin
