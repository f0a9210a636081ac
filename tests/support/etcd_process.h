// One real etcd member on loopback, for as long as this object lives.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/file_descriptor.h"
#include "store/etcd_catalogue.h"
#include "tests/support/testing.h"

namespace purlin {

class EtcdProcess {
 public:
  EtcdProcess();
  EtcdProcess(const EtcdProcess&) = delete;
  ~EtcdProcess();

  bool installed() const { return process_ > 0; }
  EtcdOptions options() const { return {.addresses = {address_}}; }

 private:
  TempFolder folder_;
  std::vector<FileDescriptor> ports_;
  std::string address_;
  pid_t process_ = 0;
};

}  // namespace purlin
