#include "base/random_id.h"

#include <absl/strings/str_format.h>
#include <sys/random.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace purlin {

std::string RandomId() {
  std::array<uint64_t, 2> words{};
  while (getrandom(words.data(), sizeof(words), 0) != sizeof(words)) {
    if (errno == EINTR) continue;
    // Tokens are made of these, so there is no weaker source to fall back on.
    std::perror("getrandom");
    std::abort();
  }
  return absl::StrFormat("%016x%016x", words[0], words[1]);
}

}  // namespace purlin
