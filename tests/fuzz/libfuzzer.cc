// libFuzzer's entry point. PURLIN_FUZZ_TARGET is the folder of one target.
#include <cstdlib>
#include <iostream>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const absl::StatusOr<purlin::FuzzTarget> target = [] {
    const char* folder = std::getenv("PURLIN_FUZZ_TARGET");
    return purlin::OpenFuzzTarget(folder != nullptr ? folder : "PURLIN_FUZZ_TARGET");
  }();
  if (!target.ok()) {
    std::cerr << target.status() << '\n';
    std::exit(2);
  }
  (*target)({reinterpret_cast<const char*>(data), size}).IgnoreError();
  return 0;
}
