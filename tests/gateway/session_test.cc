// What a session lets through to a worker, asked over gRPC.
#include "gateway/session.h"

#include "base/strings.h"
#include "commands/command.h"
#include "commands/remote_worker.h"
#include "gateway/fleet_index.h"
#include "gateway/worker_pool.h"
#include "proto/rpc/client.h"
#include "proto/rpc/server.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

// The cluster has no worker, so this is the answer to a query that the session has passed on.
constexpr const char* kPassedOn = "no worker is running";

class SessionTest : public testing::Test {
 protected:
  std::unique_ptr<ServerApi> Open() {
    return OpenSession({store_, access_, pool_, pool_, fleet_}, {.team = kDefaultTeam});
  }

  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(server_, RpcServer::Start(
                                      "127.0.0.1:0", {}, [&](const Credentials&) { return Open(); },
                                      [](std::string_view, const absl::Status&, double) {}));
    ASSERT_OK_AND_ASSIGN(client_,
                         ConnectToServer(StrCat("127.0.0.1:", server_->port()), {"Bearer t"}, {}));
  }

  absl::Status Analyze(const std::string& command, const std::vector<Source>& sources,
                       const Flags& flags = {}) {
    return RemoteWorker(*client_).Analyze({command, sources, flags}).status();
  }

  const Source job_ = Source::Parse("job:a");
  TempFolder folder_;
  Store store_ = *Store::Open({.folder = folder_.path()});
  Access access_{*store_.catalogue, "t", 1};
  WorkerPool pool_{*store_.catalogue, {}};
  FleetIndex fleet_{*store_.files, "build"};
  std::unique_ptr<RpcServer> server_;
  std::unique_ptr<ServerApi> client_;
};

TEST_F(SessionTest, AnAnalysisIsValidatedAsAQueryIs) {
  Source flagged = job_;
  flagged.flags.Add("colour");
  const std::vector<Query> wrong = {
      {"nonsense", {job_}},
      {"analyze", {job_}, Flags().Add("colour")},
      {"analyze", {flagged}},
      {"analyze", {job_}, Flags().Add("view", {"sideways"})},
      {"analyze", std::vector<Source>(kMaxSources + 1, job_)},
      {"report", {}},
  };
  for (const Query& query : wrong) {
    const absl::Status refusal = RemoteWorker(*client_).Analyze(query).status();
    EXPECT_FALSE(absl::IsUnavailable(refusal)) << refusal;
    EXPECT_EQ(refusal, AskServer(*client_, query).status());
  }
  EXPECT_THAT(Analyze("analyze", {}), FailsWith("needs a source"));
}

TEST_F(SessionTest, WhatAGatewayOrAMixedCommandSendsPasses) {
  EXPECT_THAT(
      Analyze("analyze", {job_}, Flags().Add("view", {"table", "table"}).Add("rank", {"1"})),
      FailsWith(kPassedOn));
  EXPECT_THAT(Analyze("simulate", {}), FailsWith(kPassedOn));
  const Flags of_check = Flags().Add("rank", {"1"}).Add("max-missing", {"50"});
  EXPECT_THAT(RemoteWorker(*client_).Summarize(job_, of_check).status(), FailsWith(kPassedOn));
}

// purlin's own client would not send these.
TEST_F(SessionTest, PathsAndASummarysUnknownFlagsAreRefused) {
  pb::QueryRequest request;
  request.set_command("analyze");
  request.add_sources()->set_name("./output");
  EXPECT_THAT(Open()->Analyze(request, {}).status(), FailsWith("reads only"));
  EXPECT_THAT(Open()->Summarize(request).status(), FailsWith("reads only"));
  request.mutable_sources(0)->set_name("job:a");
  request.add_flags()->set_name("colour");
  EXPECT_THAT(Open()->Summarize(request).status(), FailsWith("no flag"));
}

}  // namespace
}  // namespace purlin
