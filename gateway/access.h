// Who a token or a proxy's user stands for, and what that caller may do.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include "proto/server_api.h"
#include "store/catalogue.h"

namespace purlin {

inline constexpr const char* kDefaultTeam = "default";

enum class Right { kRead, kPush, kChange, kMonitor, kAdminister };

struct Caller {
  pb::TokenRecord::Role role = pb::TokenRecord::READ;
  std::string token_id;  // empty for the admin token of the server's file
  std::string team;
  bool sees_all_teams = false;  // in lists and fleet views
  // As in Credentials, for a proxy's user. `token_id` then stands for the user.
  std::string user;
  std::map<std::string, pb::TokenRecord::Role> roles;

  // PermissionDenied, with the role that it would take.
  absl::Status Require(Right right) const;
};

// Any thread may call it.
class Access {
 public:
  Access(Catalogue& catalogue, const std::string& admin_token, double max_queries_per_second);

  absl::StatusOr<Caller> Identify(const Credentials& credentials) const;
  // ResourceExhausted if this token has asked too much of late. It may save up ten seconds' worth.
  absl::Status CountQuery(const Caller& caller);

 private:
  struct Allowance {
    double queries = 0;
    std::chrono::steady_clock::time_point time;
  };

  absl::StatusOr<Caller> CallerOfToken(const std::string& authorization) const;

  Catalogue& catalogue_;
  const std::string admin_hash_;
  const double rate_;
  std::mutex mutex_;  // guards `allowances_`
  std::map<std::string, Allowance> allowances_;
};

}  // namespace purlin
