// Tokens in the catalogue, where only their hashes are kept.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proto/messages.h"
#include "proto/wire.pb.h"
#include "store/catalogue.h"

namespace purlin {

std::string NewToken();
// SHA-256, in hexadecimal. A token is 128 random bits, so it needs no salt and no slow hash.
std::string HashOfToken(std::string_view token);

// "read", "write", "agent", "admin" or "monitor".
std::string NameOfRole(pb::TokenRecord::Role role);

absl::StatusOr<pb::CreateTokenResponse> CreateToken(Catalogue& catalogue, pb::TokenRecord wanted);
// NotFound if it was never made, or has been revoked.
absl::StatusOr<pb::TokenRecord> FindToken(Catalogue& catalogue, std::string_view token);
// Oldest first.
absl::StatusOr<std::vector<pb::TokenRecord>> ListTokens(Catalogue& catalogue);
absl::Status RevokeToken(Catalogue& catalogue, const std::string& id);

}  // namespace purlin
