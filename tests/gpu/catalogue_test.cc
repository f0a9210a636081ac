#include "gpu/catalogue.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/numbers.h"
#include "gpu/roof.h"

namespace purlin {
namespace {

TEST(GpuCatalogue, EveryEntryIsFoundAndRefersToWhatExists) {
  for (const GpuEntry& gpu : GpuCatalogue()) {
    SCOPED_TRACE(gpu.name);
    EXPECT_EQ(FindGpuEntry(gpu.name), &gpu);
    EXPECT_THAT(GpusInProductName("Vendor " + gpu.name + " VF"), ::testing::Contains(&gpu));
    EXPECT_TRUE(gpu.chip != nullptr || gpu.device != nullptr);
    EXPECT_TRUE(!gpu.is_typical || gpu.device != nullptr);
    if (gpu.chip == nullptr) continue;
    EXPECT_TRUE(gpu.chip->peaks.empty() || FindGpuModel(gpu.chip->peaks).ok());
    for (const char* name : {"cu_per_gpu", "num_xcd", "se_per_gpu", "total_l2_chan"}) {
      EXPECT_TRUE(gpu.chip->figures.contains(name)) << name;
    }
  }
}

TEST(GpuCatalogue, KeepsDataSheetBenchmarkAndSustainedRatesApart) {
  const GpuEntry& gpu = *FindGpuEntry("mi-300x");
  EXPECT_EQ(gpu.device->matrix[kBf16],
            (Rate{1307.4, 708, "data sheet", "TraceLens' achievable rates"}));
  EXPECT_EQ(gpu.model->peak[kMatrixBf16], 1140199.25);
  // Nothing is known of real kernels on this one.
  EXPECT_EQ(FindGpuEntry("MI300A")->device->matrix[kBf16],
            (Rate{980.6, 866.2, "data sheet", "Roofline Extractor's benchmark"}));
}

TEST(GpuCatalogue, AnEntryTakesTheRestFromItsArchitecture) {
  const GpuEntry& gpu = *FindGpuEntry("MI210");
  EXPECT_EQ(gpu.chip->figures.at("total_l2_chan"), 32);
  EXPECT_EQ(gpu.device->relative, "MI300X");
  EXPECT_EQ(gpu.chip->peaks, "MI250");
  EXPECT_EQ(FindGpuEntry("MI300X")->device->relative, "");
  EXPECT_EQ(TypicalGpuOf("GFX90A")->name, "MI250X");
  EXPECT_EQ(TypicalGpuOf("gfx908"), nullptr);
}

TEST(FindBindingRoof, TakesTheLongestTimeAndTheFirstOfEquals) {
  const BindingRoof roof = FindBindingRoof({{10, 10}, {60, 20}, {30, 10}});
  EXPECT_EQ(roof.time, 3);
  EXPECT_EQ(roof.limiter, 1);
}

TEST(FindBindingRoof, PassesOverWhatIsNotKnown) {
  EXPECT_EQ(FindBindingRoof({{kNullDouble, 1}, {9, kNullDouble}, {9, 0}, {1, 1}}).limiter, 3);
  EXPECT_FALSE(FindBindingRoof({{0, 1}}).limiter);
}

}  // namespace
}  // namespace purlin
