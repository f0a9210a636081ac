#include "store/unlisted_workers.h"

#include <absl/strings/escaping.h>

#include "base/digest.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "base/times.h"
#include "store/hmac.h"

namespace purlin {
namespace {

constexpr const char* kUnlistedFolder = "workers";
// Far above the drift between the clocks of a cluster, by judgement.
constexpr int64_t kMicrosOfNote = 60'000'000;

std::string SignedNote(std::string_view micros, std::string_view address,
                       const std::string& token) {
  const std::string text = StrCat(micros, " ", address);
  return StrCat(text, " ", absl::BytesToHexString(HmacSha256(token, text)));
}

}  // namespace

absl::Status NoteUnlistedWorker(FileStore& files, const std::string& address,
                                const std::string& token) {
  return files.Replace(StrCat(kUnlistedFolder, "/", Digest(address)),
                       SignedNote(StrCat(NowMicros()), address, token));
}

absl::Status ForgetUnlistedWorker(FileStore& files, const std::string& address) {
  const std::string name = Digest(address);
  return files.Remove(kUnlistedFolder, {&name, 1});
}

absl::StatusOr<std::vector<std::string>> ListUnlistedWorkers(FileStore& files,
                                                             const std::string& token) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(kUnlistedFolder));
  std::vector<std::string> addresses;
  for (const std::string& name : names) {
    // It may have just been removed.
    const std::string note =
        ReadStoredFile(files, StrCat(kUnlistedFolder, "/", name), 4096).value_or("");
    const std::vector<std::string_view> words = SplitWords(note);
    if (words.size() == 3 && note == SignedNote(words[0], words[1], token) &&
        ParseInt(words[0]).value_or(0) > NowMicros() - kMicrosOfNote) {
      addresses.emplace_back(words[1]);
    }
  }
  return addresses;
}

}  // namespace purlin
