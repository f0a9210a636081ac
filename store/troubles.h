// What is wrong with a store and needs a person: a full disk, a full etcd, a failing bucket,
// damaged files, or an unfinished upgrade. `jobs health`, the log and /metrics all tell of the same
// troubles.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/periodic.h"
#include "store/store.h"

namespace purlin {

struct Trouble {
  // The values of `kind`. Scripts and the catalogue's keys depend on them.
  static constexpr std::string_view kDataDiskFull = "data_disk_full";
  static constexpr std::string_view kSharedDiskFull = "shared_disk_full";
  static constexpr std::string_view kEtcdFull = "etcd_full";
  static constexpr std::string_view kBucketFailing = "bucket_failing";
  static constexpr std::string_view kOldWorker = "old_worker";
  static constexpr std::string_view kDamagedJob = "damaged_job";

  std::string kind;
  std::string problem;
  std::string remedy;
  // Empty unless it concerns one job.
  std::string team;
  std::string job;
};

// As of now, with those that the cluster's other servers have published.
absl::StatusOr<std::vector<Trouble>> FindTroubles(const Store& store);

// Looks at the store every second. It has the databases resume once there is room, logs each
// trouble when it begins and when it ends, and publishes this server's full disks to the others.
class TroubleWatch {
 public:
  TroubleWatch(const Store& store, std::string address,
               std::function<void(const std::string&)> log);

  // As of the last look. Any thread may call them.
  bool data_disk_full() const { return data_disk_full_; }
  bool shared_disk_full() const { return shared_disk_full_; }
  bool etcd_full() const { return etcd_full_; }

 private:
  // Of each trouble, the line that says that it has ended, by kind, team and job.
  using Endings = std::map<std::string, std::string>;

  void Look();
  void LogChanges(const std::vector<Trouble>& troubles, Endings& logged) const;
  absl::Status Publish(const std::vector<Trouble>& full);

  const Store& store_;
  const std::string address_;
  const std::function<void(const std::string&)> log_;
  std::atomic<bool> data_disk_full_ = false;
  std::atomic<bool> shared_disk_full_ = false;
  std::atomic<bool> etcd_full_ = false;
  // For the thread of `looking_`.
  Endings logged_full_;
  Endings logged_bucket_;
  Endings logged_damage_;
  Endings logged_old_workers_;
  bool published_ = false;
  std::optional<Periodic> looking_;
};

}  // namespace purlin
