#include "tests/support/testing.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace purlin {

namespace fs = std::filesystem;

std::string SharedPath(std::string_view relative) {
  const fs::path shared = fs::absolute("../shared").lexically_normal();
  return fs::is_directory(shared / "cases") ? (shared / relative).string() : "";
}

TempFolder::TempFolder() : path_(fs::temp_directory_path() / "purlin-test-XXXXXX") {
  EXPECT_NE(mkdtemp(path_.data()), nullptr);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempFolder::Write(std::string_view relative, std::string_view contents) const {
  const fs::path file = fs::path(path_) / relative;
  fs::create_directories(file.parent_path());
  std::ofstream out(file, std::ios::binary);
  EXPECT_TRUE(out << contents << std::flush) << file;
  return file;
}

}  // namespace purlin
