#include "store/unlisted_workers.h"

#include "base/digest.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "base/times.h"

namespace purlin {
namespace {

constexpr const char* kUnlistedFolder = "workers";
// Far above the drift between the clocks of a cluster, by judgement.
constexpr int64_t kMicrosOfNote = 60'000'000;

}  // namespace

absl::Status NoteUnlistedWorker(FileStore& files, const std::string& address) {
  return files.Replace(StrCat(kUnlistedFolder, "/", Digest(address)),
                       StrCat(NowMicros(), " ", address));
}

absl::Status ForgetUnlistedWorker(FileStore& files, const std::string& address) {
  const std::string name = Digest(address);
  return files.Remove(kUnlistedFolder, {&name, 1});
}

absl::StatusOr<std::vector<std::string>> ListUnlistedWorkers(FileStore& files) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(kUnlistedFolder));
  std::vector<std::string> addresses;
  for (const std::string& name : names) {
    // It may have just been removed.
    const std::string note =
        ReadStoredFile(files, StrCat(kUnlistedFolder, "/", name), 4096).value_or("");
    const std::vector<std::string_view> words = SplitWords(note);
    if (words.size() == 2 && ParseInt(words[0]).value_or(0) > NowMicros() - kMicrosOfNote)
      addresses.emplace_back(words[1]);
  }
  return addresses;
}

}  // namespace purlin
