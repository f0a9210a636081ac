#include "base/key_table.h"

#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(KeyTable, TellsApartNamesWithTheSameLengthAndEnds) {
  constexpr KeyTable<int> kTable = {{"Input Dims", 1}, {"Input dims", 2}, {"grid", 3}};
  EXPECT_EQ(kTable.Find("Input Dims"), 1);
  EXPECT_EQ(kTable.Find("Input dims"), 2);
  EXPECT_EQ(kTable.Find("grid"), 3);
  for (const char* other : {"Input DIMs", "gird", "gri", "", "\xff\xfe"}) {
    EXPECT_EQ(kTable.Find(other), 0) << other;
  }
}

}  // namespace
}  // namespace purlin
