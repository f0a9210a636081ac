#include "analysis/calibrate/calibrate_gpus.h"

#include <cmath>
#include <string>
#include <vector>

#include "analysis/simulate/chosen_device.h"
#include "analysis/simulate/simulator.h"
#include "base/strings.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class CalibrateGpusTest : public ::testing::Test {
 protected:
  absl::StatusOr<CalibratedGpus> From(const std::vector<std::string>& texts,
                                      const CalibrationOptions& options = {}) {
    std::vector<ShapeSheet> sheets;
    for (const std::string& text : texts) {
      ASSIGN_OR_RETURN(sheets.emplace_back(), ParseShapeSheet("s.csv", text, "bf16"));
    }
    return CalibrateGpus(sheets, {}, options, diagnostics_);
  }

  Diagnostics diagnostics_;
};

TEST_F(CalibrateGpusTest, ClaimsOnlyWhatWasMeasured) {
  const std::string attention = "gpu,heads_q,seq_q,head_dim_qk,measured_us\nA100,1,32,64,9\n";
  EXPECT_THAT(From({attention}),
              FailsWith("too few measured times: did not calibrate attention_fwd_other"));

  const Simulator before(FindDevice("A100").value());
  std::string gemms = "gpu,dtype,m,n,k,measured_us\n";
  for (int m = 64; m <= 2048; m *= 2) {
    const double us = before.Simulate(GemmShape{kFp64, m, 512, 512})->timing.microseconds;
    StrAppend(&gemms, "A100,fp64,", m, ",512,512,", us, "\n");
  }
  ASSERT_OK_AND_ASSIGN(const CalibratedGpus result, From({attention, gemms}));
  EXPECT_THAT(result.warnings, ElementsAre(HasSubstr("did not calibrate attention_fwd_other")));
  EXPECT_THAT(diagnostics_.Warnings(), ElementsAre());

  const NamedText file = {"A100.json", FormatDeviceFile(result.gpus.at(0).device)};
  const Simulator after(ReadGpuFile(file).value());
  EXPECT_EQ(after.Simulate(GemmShape{kFp64, 4096, 4096, 4096})->basis, "calibrated");
  for (const SimulatedShape& shape :
       {SimulatedShape(GemmShape{kBf16, 4096, 4096, 4096}),
        SimulatedShape(AttentionShape{kBf16, false, 1, 32, 32, 8192, 8192, 128, 128})}) {
    EXPECT_THAT(after.Simulate(shape)->basis, HasSubstr("borrows"));
    EXPECT_NEAR(after.Simulate(shape)->spread, before.Simulate(shape)->spread, 3e-4);
  }
}

TEST_F(CalibrateGpusTest, ATotalIsNoMeasurement) {
  std::string sheet = "layer,m,n,k,measured_us\n";
  for (int i = 1; i <= 24; ++i) {
    StrAppend(&sheet, "g", i, ",", 256 * i, ",1024,1024,", 8 + 3 * i, "\n");
  }
  const CalibrationOptions options = {.device = FindDevice("MI300X").value()};
  ASSERT_OK_AND_ASSIGN(const CalibratedGpus plain, From({sheet}, options));
  ASSERT_OK_AND_ASSIGN(const CalibratedGpus with_total,
                       From({sheet + "Total,76800,24576,24576,1092\n"}, options));
  EXPECT_EQ(with_total.gpus.at(0).device.simulator, plain.gpus.at(0).device.simulator);
  EXPECT_EQ(with_total.gpus.at(0).errors.at(0).shapes, 24);
  EXPECT_THAT(diagnostics_.Warnings(), ElementsAre(HasSubstr("line 26")));
}

TEST_F(CalibrateGpusTest, ErrorsAreCountedForAllRowsAndForTracesAlone) {
  ASSERT_OK_AND_ASSIGN(const CalibratedGpus result,
                       From({"gpu,m,n,k,measured_us,origami_us,source\n"
                             "MI300X,512,512,512,10,15,trace:x:a\n"
                             "MI300X,1024,512,512,12,18,bench:x:b\n"
                             "MI300X,2048,512,512,16,8,bench:x:b\n"}));
  const std::vector<PredictionErrors>& errors = result.gpus.at(0).errors;
  ASSERT_EQ(errors.size(), 2U);
  EXPECT_EQ(errors[0].shapes, 3);
  EXPECT_EQ(errors[0].models, 2);
  EXPECT_DOUBLE_EQ(errors[0].origami.median_percent, 50);
  EXPECT_TRUE(errors[1].only_traces);
  EXPECT_EQ(errors[1].shapes, 1);
  // Three matrices at 5,300 GB/s take longer than the arithmetic.
  EXPECT_NEAR(errors[1].roofline.median_percent, 100 * (1 - 3 * 512 * 512 * 2 / 5.3e6 / 10), 1e-9);
}

TEST_F(CalibrateGpusTest, ATypeWithoutAMatrixPeakHasNoRooflineError) {
  Device device = FindDevice("V100").value();
  device.matrix[kFp64] = {};
  ASSERT_OK_AND_ASSIGN(const CalibratedGpus result,
                       From({"gpu,dtype,m,n,k,measured_us\nV100,fp64,64,64,64,5\n"
                             "V100,fp64,128,64,64,6\nV100,fp64,512,64,64,7\n"},
                            {.device = device}));
  EXPECT_TRUE(std::isnan(result.gpus.at(0).errors.at(0).roofline.median_percent));
}

TEST_F(CalibrateGpusTest, SaysWhyNothingWasMeasured) {
  EXPECT_THAT(From({"m,n,k,measured_us\n8,8,8,5\n"}), FailsWith("no GPU model is named"));
}

}  // namespace
}  // namespace purlin
