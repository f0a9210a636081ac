#include "tests/support/etcd_process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/strings.h"

namespace purlin {
namespace {

// While `holders` lasts, a server may listen there, but the kernel gives the port to nobody else.
std::string ReserveAddress(std::vector<FileDescriptor>& holders) {
  const int holder =
      holders.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "a port").number();
  const int on = 1;
  EXPECT_EQ(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), 0);
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  EXPECT_EQ(bind(holder, reinterpret_cast<sockaddr*>(&address), size), 0);
  getsockname(holder, reinterpret_cast<sockaddr*>(&address), &size);
  return StrCat("127.0.0.1:", ntohs(address.sin_port));
}

}  // namespace

EtcdProcess::EtcdProcess() : address_(ReserveAddress(ports_)) {
  const std::string log = folder_.path() + "/log";
  const std::string peer = "http://" + ReserveAddress(ports_);
  std::vector<std::string> words = {"etcd",
                                    "--data-dir=" + folder_.path() + "/data",
                                    "--listen-client-urls=http://" + address_,
                                    "--advertise-client-urls=http://" + address_,
                                    "--listen-peer-urls=" + peer,
                                    "--initial-advertise-peer-urls=" + peer,
                                    "--initial-cluster=default=" + peer};
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  if (posix_spawnp(&process_, "etcd", &actions, nullptr, arguments.data(), environ) != 0)
    process_ = 0;
  posix_spawn_file_actions_destroy(&actions);
  for (int tries = 0;
       installed() && tries < 2000 &&
       !Contains(ReadWholeFile(log, 1 << 20).value_or(""), "ready to serve client requests");
       ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
}

EtcdProcess::~EtcdProcess() {
  if (!installed()) return;
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

}  // namespace purlin
