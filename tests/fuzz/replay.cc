// Runs every target on its seeds, which it must accept, on seeded changes of them, and on the
// inputs that once broke it. Needs no libFuzzer.
//
//   fuzz_replay FOLDER [CHANGES_PER_SEED]
#include <filesystem>
#include <iostream>
#include <random>
#include <set>

#include "base/file_descriptor.h"
#include "base/numbers.h"
#include "tests/fuzz/extreme_number.h"
#include "tests/fuzz/targets.h"

namespace purlin {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> List(const fs::path& folder) {
  if (!fs::exists(folder)) return {};
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

std::string Changed(std::string bytes, std::mt19937& random) {
  const size_t at = random() % bytes.size();
  switch (random() % 6) {
    case 4:
    case 5:
      return WithExtremeNumber(std::move(bytes), random);
    case 0:
      return bytes.substr(0, at);
    case 1:
      return bytes.erase(at, random() % 16);
    case 2:
      return bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 64));
    default:
      bytes[at] = static_cast<char>(random());
      return bytes;
  }
}

absl::Status Replay(const fs::path& folder, int64_t changes) {
  std::cout << folder.filename().string() << '\n' << std::flush;
  ASSIGN_OR_RETURN(const FuzzTarget target, OpenFuzzTarget(folder));
  if (List(folder / "seeds").empty()) return NotFound("%s has no seeds", folder.string());
  for (const fs::path& path : List(folder / "seeds")) {
    ASSIGN_OR_RETURN(const std::string seed, ReadWholeFile(path, SIZE_MAX));
    RETURN_IF_ERROR(WithContext(target(seed), path.string()));
    std::mt19937 random(seed.size());
    for (int64_t i = 0; i < changes; ++i) target(Changed(seed, random)).IgnoreError();
  }
  for (const fs::path& path : List(folder / "found")) {
    ASSIGN_OR_RETURN(const std::string input, ReadWholeFile(path, SIZE_MAX));
    target(input).IgnoreError();
  }
  return absl::OkStatus();
}

absl::Status ReplayAll(const std::string& root, int64_t changes) {
  RETURN_IF_ERROR(WriteShardSeeds(root));
  absl::Status status;
  for (const fs::path& folder : List(root)) {
    const absl::Status own = Replay(folder, changes);
    if (!own.ok()) std::cerr << own << '\n';
    status.Update(own);
  }
  return status;
}

}  // namespace
}  // namespace purlin

int main(int argc, char** argv) {
  const std::optional<int64_t> changes = argc == 3 ? purlin::ParseInt(argv[2]) : 20;
  const absl::Status status =
      argc >= 2 && argc <= 3 && changes
          ? purlin::ReplayAll(argv[1], *changes)
          : purlin::InvalidArgument("fuzz_replay FOLDER [CHANGES_PER_SEED]");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
