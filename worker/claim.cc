#include "worker/claim.h"

namespace purlin {

absl::StatusOr<std::unique_ptr<Claim>> Claim::Take(Catalogue& catalogue, const Entry& task,
                                                   const std::string& worker,
                                                   const std::string& claim_key) {
  ASSIGN_OR_RETURN(pb::Task owed, ParseEntry<pb::Task>(task));
  ASSIGN_OR_RETURN(Entry claim, catalogue.Get(claim_key));
  // This worker's own is left over from an attempt that lost touch with the catalogue.
  if (claim.exists() && claim.value != worker) return nullptr;
  if (!claim.exists()) owed.set_attempts(owed.attempts() + 1);
  Transaction taking;
  taking.Expect(task).Expect(claim).Put(task.key, owed.SerializeAsString()).Put(claim.key, worker);
  ASSIGN_OR_RETURN(const bool taken, catalogue.Commit(taking));
  if (!taken) return nullptr;
  ASSIGN_OR_RETURN(claim, catalogue.Get(claim.key));
  if (claim.value != worker) return nullptr;
  // Keys that one transaction writes have one version.
  Entry written = {.key = task.key, .version = claim.version};
  return std::make_unique<Claim>(catalogue, std::move(claim), std::move(written), std::move(owed));
}

Claim::Claim(Catalogue& catalogue, Entry claim, Entry task_entry, pb::Task task)
    : catalogue_(catalogue),
      claim_(std::move(claim)),
      task_entry_(std::move(task_entry)),
      task_(std::move(task)) {}

absl::Status Claim::SaveTask() {
  const std::string value = task_.SerializeAsString();
  ASSIGN_OR_RETURN(
      const bool saved,
      catalogue_.Commit(
          Transaction().Expect(claim_).Expect(task_entry_).Put(task_entry_.key, value)));
  ASSIGN_OR_RETURN(Entry now, catalogue_.Get(task_entry_.key));
  if (!saved || now.value != value) return absl::AbortedError("the task has changed hands");
  task_entry_ = std::move(now);
  return absl::OkStatus();
}

absl::StatusOr<bool> Claim::Release(Transaction& transaction) const {
  ASSIGN_OR_RETURN(const Entry now, catalogue_.Get(claim_.key));
  if (now.version != claim_.version) return false;
  transaction.Expect(claim_).Delete(claim_.key);
  return true;
}

absl::StatusOr<bool> Claim::Finish(Transaction& transaction) const {
  ASSIGN_OR_RETURN(const bool held, Release(transaction));
  if (!held) return false;
  ASSIGN_OR_RETURN(const Entry task, catalogue_.Get(task_entry_.key));
  if (task.version == task_entry_.version) transaction.Expect(task).Delete(task.key);
  return true;
}

absl::Status Claim::GiveBack() {
  task_.set_attempts(task_.attempts() - 1);
  if (const absl::Status saved = SaveTask(); !absl::IsAborted(saved)) RETURN_IF_ERROR(saved);
  return Abandon();
}

absl::Status Claim::Abandon() {
  return catalogue_.Commit(Transaction().Expect(claim_).Delete(claim_.key)).status();
}

}  // namespace purlin
