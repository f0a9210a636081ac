#include "analysis/simulate/shape_sheet.h"

#include <string>
#include <variant>
#include <vector>

#include "analysis/simulate/sheet_times.h"
#include "base/strings.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr std::string_view kThreeLayers =
    "layer,m,n,k,measured_us\nqkv,1024,512,256,9\nup,2048,512,512,14\ndown,4096,1024,256,20\n";

absl::StatusOr<ShapeSheet> SheetOf(std::string_view text) {
  return ParseShapeSheet("folder/s.csv", text, "bf16");
}

std::vector<int64_t> ColumnM(const ShapeSheet& sheet) {
  std::vector<int64_t> sizes;
  sizes.reserve(sheet.rows.size());
  for (const SheetRow& row : sheet.rows) sizes.push_back(std::get<GemmShape>(row.shape).m);
  return sizes;
}

TEST(ShapeSheet, ARowThatIsNoShapeIsLeftOutWithAWarning) {
  for (const char* footer :
       {"Total,7168,2048,1024,43", "TOTAL:,,,,43", "Grand Total (3 shapes),1,2,3,43",
        "Attention subtotal,7168,2048,1024,", "Sum,7168,2048,1024,43",
        "Average,2389.33,682.67,341.33,14.3", "Max,4096,1024,512,20", ",Total,,,43",
        ",7168,2048,1024,43", ",,,,43", "\"Measured on node 7, with clocks locked\"",
        "Batch size:,32"}) {
    SCOPED_TRACE(footer);
    ASSERT_OK_AND_ASSIGN(const ShapeSheet sheet, SheetOf(StrCat(kThreeLayers, "\n", footer, "\n")));
    EXPECT_THAT(ColumnM(sheet), ElementsAre(1024, 2048, 4096));
    EXPECT_THAT(sheet.warnings, ElementsAre(HasSubstr("s.csv: skipped 1 row, first at line 6")));
  }
}

TEST(ShapeSheet, AShapeThatOnlyLooksLikeATotalStays) {
  for (const char* row : {"total_proj,64,64,64,5", "sum,64,64,64,5", "fused,7168,2048,1024,43"}) {
    ASSERT_OK_AND_ASSIGN(const ShapeSheet sheet, SheetOf(StrCat(kThreeLayers, row, "\n")));
    EXPECT_EQ(sheet.rows.size(), 4U) << row;
    EXPECT_THAT(sheet.warnings, IsEmpty()) << row;
  }
  ASSERT_OK_AND_ASSIGN(const ShapeSheet sheet,
                       SheetOf("m,n,k,note\n8,8,8,\n16,8,8,average of 10 runs\n"));
  EXPECT_THAT(ColumnM(sheet), ElementsAre(8, 16));
  EXPECT_THAT(sheet.warnings, IsEmpty());
}

TEST(ShapeSheet, ALastRowOfBareSumsStaysWithAWarning) {
  ASSERT_OK_AND_ASSIGN(const ShapeSheet sheet, SheetOf("m,n,k\n8,8,8\n16,8,8\n32,8,8\n56,24,24\n"));
  EXPECT_THAT(ColumnM(sheet), ElementsAre(8, 16, 32, 56));
  EXPECT_THAT(sheet.warnings, ElementsAre(HasSubstr("line 5")));
}

TEST(ShapeSheet, AMistakeInAShapeIsStillAnError) {
  EXPECT_THAT(SheetOf(StrCat(kThreeLayers, "out,1O24,512,256,9\n")),
              FailsWith("line 5: m is '1O24'"));
}

TEST(ShapeSheet, GroupedDigitsAreThousands) {
  for (const char* text : {"m;n;k\n1.000;4.096;2.048,0\n", "m,n,k\n\"1,000\",\"4,096\",2048.0\n"}) {
    ASSERT_OK_AND_ASSIGN(const ShapeSheet sheet, SheetOf(text));
    EXPECT_EQ(DescribeShape(sheet.rows.at(0).shape), "bf16 GEMM 1000x4096x2048 NN");
  }
  const absl::StatusOr<ShapeSheet> unclear = SheetOf("m\tn\tk\n8\t1.000\t8\n");
  EXPECT_THAT(unclear, FailsWith("line 2"));
  EXPECT_THAT(unclear, FailsWith("1 or 1000"));
}

TEST(ShapeSheet, OneSheetMayMixOperations) {
  ASSERT_OK_AND_ASSIGN(const ShapeSheet sheet,
                       SheetOf("m,n,k,H_Q,N_Q,d_h\n8,8,8,,,\n,,,4,512,64\n"));
  EXPECT_TRUE(std::holds_alternative<GemmShape>(sheet.rows.at(0).shape));
  EXPECT_EQ(DescribeShape(sheet.rows.at(1).shape), "bf16 attention fwd B1 H4/4 N512/512 d64/64");
}

TEST(ShapeSheet, BytesThatDoNotDecodeWarnAndLeaveTheSizesRight) {
  ASSERT_OK_AND_ASSIGN(const ShapeSheet sheet, SheetOf("layer,m,n,k\ncaf\xE9,16,8,8\n"));
  EXPECT_THAT(ColumnM(sheet), ElementsAre(16));
  EXPECT_THAT(sheet.warnings, ElementsAre(HasSubstr("not valid UTF-8")));
}

TEST(SheetTimes, EachRowRunsOnItsOwnGpuUnlessOneIsChosen) {
  ASSERT_OK_AND_ASSIGN(const ShapeSheet sheet,
                       SheetOf("gpu,dtype,m,n,k\nH100,,64,64,64\n,,64,64,64\nZ1,,64,64,64\n"
                               "A100,fp8,64,64,64\nH100,complex64,64,64,64\n"));
  ASSERT_OK_AND_ASSIGN(const SheetTimes own, SimulateSheet(sheet, {}));
  EXPECT_EQ(own.rows.at(0).value().gpu, "H100");
  EXPECT_EQ(own.rows.at(1).value().gpu, "MI300X");
  EXPECT_FALSE(own.rows.at(2) || own.rows.at(3) || own.rows.at(4));
  EXPECT_THAT(own.warnings,
              ElementsAre(HasSubstr("line 5: A100 has no fp8"), HasSubstr("complex64"),
                          HasSubstr("line 4: unknown GPU 'Z1'")));

  ASSERT_OK_AND_ASSIGN(const SheetTimes chosen,
                       SimulateSheet(sheet, {.device = FindDevice("MI355X").value()}));
  for (size_t i = 0; i < 4; ++i) EXPECT_EQ(chosen.rows.at(i).value().gpu, "MI355X");
}

TEST(SheetTimes, RatesFollowTheTimeAndTheTimeFollowsTheHardware) {
  ASSERT_OK_AND_ASSIGN(const ShapeSheet sheet, SheetOf("m,n,k\n4096,4096,4096\n"));
  const auto with = [&](const HardwareChanges& changes) {
    return SimulateSheet(sheet, {.changes = changes}).value().rows.at(0).value();
  };
  const ShapeTime plain = with({});
  const double us = plain.estimate.timing.microseconds;
  EXPECT_DOUBLE_EQ(plain.tflops, 2.0 * 4096 * 4096 * 4096 / us / 1e6);
  EXPECT_DOUBLE_EQ(plain.tbps, 3.0 * 4096 * 4096 * 2 / us / 1e6);
  EXPECT_NEAR(with({.clock_mhz = 1050}).estimate.timing.microseconds / us, 2, 0.2);
  EXPECT_GT(with({.compute_units = 38}).estimate.timing.microseconds, 6 * us);
  EXPECT_EQ(with({.bandwidth_gbps = 100}).estimate.timing.bound, Bound::kMemory);
}

}  // namespace
}  // namespace purlin
