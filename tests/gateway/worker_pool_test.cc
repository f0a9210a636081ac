#include "gateway/worker_pool.h"

#include "base/strings.h"
#include "proto/rpc/server.h"
#include "store/rocks_catalogue.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

// A server that refuses every call with its own name.
absl::StatusOr<std::unique_ptr<RpcServer>> StartNamed(const std::string& name) {
  return RpcServer::Start(
      "127.0.0.1:0", {}, [name](const Credentials&) { return absl::PermissionDeniedError(name); },
      [](std::string_view, const absl::Status&, double) {});
}

absl::Status List(Catalogue& catalogue, const RpcServer& server) {
  const std::string address = StrCat("127.0.0.1:", server.port());
  return catalogue.Commit(ListingOf({address, "build"})).status();
}

TEST(WorkerPoolTest, ReachesAWorkerThatJoinedAfterItsLastListing) {
  const TempFolder folder;
  ASSERT_OK_AND_ASSIGN(const auto catalogue, OpenRocksCatalogue(folder.path()));
  ASSERT_OK_AND_ASSIGN(auto leaver, StartNamed("the leaver"));
  ASSERT_OK_AND_ASSIGN(const auto newcomer, StartNamed("the newcomer"));
  WorkerPool pool(*catalogue, {.admin_token = "token"});
  const std::unique_ptr<TeamWorker> workers = pool.ForTeam("default");
  EXPECT_THAT(workers->SealJob({}), FailsWith("no worker is running"));

  ASSERT_OK(List(*catalogue, *leaver));
  EXPECT_THAT(workers->SealJob({}), FailsWith("the leaver"));
  leaver.reset();
  EXPECT_THAT(workers->SealJob({}), FailsWith("no worker is free"));
  ASSERT_OK(List(*catalogue, *newcomer));
  EXPECT_THAT(workers->SealJob({}), FailsWith("the newcomer"));
}

}  // namespace

}  // namespace purlin
