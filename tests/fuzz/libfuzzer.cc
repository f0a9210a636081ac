// libFuzzer's entry point. PURLIN_FUZZ_TARGET is the folder of one target.
#include <cstdlib>
#include <iostream>

#include "tests/fuzz/extreme_number.h"
#include "tests/fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::mt19937 random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  char* const text = reinterpret_cast<char*>(data);
  return purlin::WithExtremeNumber({text, size}, random).copy(text, most);
}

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
