#include "ingest/attach/attach_session.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/temporary_folder.h"
#include "ingest/profile/installed_profiler.h"

namespace purlin {
namespace {

TEST(AttachSessionTest, GivesUpOnAProfilerThatNeverAnswers) {
  const auto rocm = TemporaryFolder::Make();
  AttachSession session = {
      .target = {.process = *ReadJobProcess(getpid()), .rocm = (*rocm)->path()},
      .patience = Milliseconds(100)};
  std::filesystem::create_directory(session.target.rocm + "/bin");
  std::ofstream(session.target.profiler()) << "#!/bin/sh\nsleep 600\n";
  std::filesystem::permissions(session.target.profiler(), std::filesystem::perms::owner_all);
  EXPECT_THAT(MessageOf(AttachCommand(session).status()),
              testing::HasSubstr("no answer in 100 ms"));

  session.patience = std::chrono::minutes(10);
  EXPECT_TRUE(absl::IsCancelled(AttachCommand(session, /*stop=*/true).status()));
}

TEST(AttachSessionTest, KnowsEachFormOfRocprofsPlaceholders) {
  EXPECT_EQ(PlaceholderIn("/runs/100%"), "%");
  EXPECT_EQ(PlaceholderIn("/runs/{rank}/a"), "{rank}");
  EXPECT_EQ(PlaceholderIn("/runs/{arg12}"), "{arg12}");
  EXPECT_EQ(PlaceholderIn("/\xE9/$ENV{HOME}"), "$ENV{HOME}");
  EXPECT_EQ(PlaceholderIn("/runs/{1}/{ranks}/{}/$HOME"), "");
}

}  // namespace
}  // namespace purlin
