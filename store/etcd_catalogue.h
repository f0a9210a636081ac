// The catalogue of a cluster. A commit has reached the disks of a majority when it returns. While
// etcd has no majority, calls give Unavailable within seconds.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proto/tls.h"
#include "store/catalogue.h"

namespace purlin {

struct EtcdOptions {
  std::vector<std::string> addresses;  // HOST:PORT of each member
  Tls tls;
  std::string user;  // empty if etcd asks for none
  // Called whenever etcd wants it, so that it can be changed while the server runs.
  std::function<absl::StatusOr<std::string>()> password;
  std::string prefix = "purlin/";  // of every key, so that an etcd can be shared
  // Live keys outlast a process that has died or stalled by this long.
  int lease_seconds = 10;
};

absl::StatusOr<std::unique_ptr<Catalogue>> OpenEtcdCatalogue(EtcdOptions options);

}  // namespace purlin
