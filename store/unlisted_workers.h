// While etcd is out of space, a worker that starts cannot list itself there. It leaves its address
// among the cluster's files instead, so that gateways still find somebody to answer their reads.
//
// A gateway sends the servers' token to a worker, so a note counts only if it is signed with that
// `token`. Being able to write to the files is not enough.
#pragma once

#include <string>
#include <vector>

#include "store/file_store.h"

namespace purlin {

// The note counts for a minute, so the worker repeats this for as long as it is unlisted.
absl::Status NoteUnlistedWorker(FileStore& files, const std::string& address,
                                const std::string& token);
absl::Status ForgetUnlistedWorker(FileStore& files, const std::string& address);
absl::StatusOr<std::vector<std::string>> ListUnlistedWorkers(FileStore& files,
                                                             const std::string& token);

}  // namespace purlin
