#include "ingest/delivery.h"

#include <fstream>

#include "base/temporary_folder.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(PrepareDelivery, RefusesAFileThatGrewSinceItWasRead) {
  ASSERT_OK_AND_ASSIGN(const auto folder, TemporaryFolder::Make());
  std::ofstream file(folder->path() + "/results.csv");
  file << "Index,KernelName,grd,wgr,BeginNs,EndNs\n0,k,64,64,1000,2000\n" << std::flush;
  ASSERT_OK_AND_ASSIGN(const LocalWorkload local, ReadSource({.name = folder->path()}));
  EXPECT_OK(PrepareDelivery(local.workload.jobs[0], local.files[0]).status());

  file << "1,k,64,64,3000,4000\n" << std::flush;
  EXPECT_THAT(PrepareDelivery(local.workload.jobs[0], local.files[0]),
              FailsWith("results.csv changed while it was read"));
}

}  // namespace
}  // namespace purlin
