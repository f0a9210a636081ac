#include "store/unlisted_workers.h"

#include "base/file_system.h"
#include "base/strings.h"
#include "base/times.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(UnlistedWorkers, OnlyNotesSignedWithTheServersTokenCount) {
  const TempFolder folder;
  const std::unique_ptr<FileStore> files = FilesInFolder(FileSystem::Real(), folder.path());
  folder.Write("workers/unsigned", StrCat(NowMicros(), " plain:1"));
  EXPECT_OK(NoteUnlistedWorker(*files, "ours:1", "the token"));
  EXPECT_OK(NoteUnlistedWorker(*files, "theirs:1", "another token"));
  EXPECT_THAT(*ListUnlistedWorkers(*files, "the token"), testing::ElementsAre("ours:1"));
  EXPECT_OK(ForgetUnlistedWorker(*files, "ours:1"));
  EXPECT_THAT(*ListUnlistedWorkers(*files, "the token"), testing::IsEmpty());
}

}  // namespace
}  // namespace purlin
