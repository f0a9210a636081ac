#include "gateway/worker_peers.h"

#include <thread>

#include "store/rocks_catalogue.h"
#include "store/tokens.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

TEST(WorkerPeers, OnlyTheTokenOfTheServersMayAskForAScan) {
  const TempFolder folder;
  ASSERT_OK_AND_ASSIGN(const auto catalogue, OpenRocksCatalogue(folder.path()));
  const Access access(*catalogue, "shared", 1);
  EXPECT_EQ(TeamOfPeer(access, {"Bearer shared", "climate"}).value(), "climate");
  EXPECT_TRUE(absl::IsUnauthenticated(TeamOfPeer(access, {"Bearer wrong", "climate"}).status()));
  for (const auto role : {pb::TokenRecord::READ, pb::TokenRecord::WRITE, pb::TokenRecord::ADMIN}) {
    pb::TokenRecord wanted;
    wanted.set_role(role);
    wanted.set_team("climate");
    ASSERT_OK_AND_ASSIGN(const auto made, CreateToken(*catalogue, wanted));
    const Credentials credentials = {"Bearer " + made.token(), "climate"};
    EXPECT_TRUE(absl::IsPermissionDenied(TeamOfPeer(access, credentials).status())) << role;
  }
}

TEST(WorkerPeers, AreTheOtherWorkersOfThisBuild) {
  const TempFolder folder;
  ASSERT_OK_AND_ASSIGN(const auto catalogue, OpenRocksCatalogue(folder.path()));
  const LiveWorker own = {"127.0.0.1:1", "this"};
  for (const LiveWorker& worker :
       {own, {"127.0.0.1:2", "this"}, {"127.0.0.1:3", "that"}, {"127.0.0.1:4", ""}}) {
    ASSERT_OK(catalogue->Commit(ListingOf(worker)));
  }
  WorkerPeers peers("shared", {});
  peers.Follow(*catalogue, own);
  while (peers.size() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(peers.size(), 1U);
}

}  // namespace
}  // namespace purlin
