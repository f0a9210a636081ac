// A recorded collective, as the simulator takes it.
//
//   HostsOfRanks hosts;
//   hosts.Add(rank.number, rank.host);  // for each rank of the job that was recorded
//   if (const auto shape = ShapeOfCollective(kind, hosts, device.fabric))
//   simulator.Simulate(*shape);
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "analysis/collectives/rank_collectives.h"
#include "analysis/simulate/shapes.h"
#include "base/members.h"

namespace purlin {

// Where a job's ranks ran, as far as its files say.
class HostsOfRanks {
 public:
  struct Spread {
    int64_t nodes = 1;
    bool is_known = false;  // whether the files name the host of every member
  };

  // An empty host is not known.
  void Add(int64_t rank, const std::string& host);

  // Ranks that were not recorded are taken to fill the hosts in order: as many to a host as on the
  // first one, if the files show where that ends, and otherwise as many as the fabric joins.
  Spread SpreadOf(const CollectiveKind& kind, const Link& fabric) const;

 private:
  int64_t RanksInHost(const Link& fabric) const;

  PURLIN_MEMBERS(hosts_);
  std::map<int64_t, std::string> hosts_;
};

// Nothing if the size or the group is not known, or the simulator has no model of the operation.
// A send or receive is among those, since its kind does not name the peer.
std::optional<CollectiveShape> ShapeOfCollective(const CollectiveKind& kind,
                                                 const HostsOfRanks& hosts, const Link& fabric);

}  // namespace purlin
