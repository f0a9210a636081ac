// The usual filters for JobDirectory::ListJobs.
#pragma once

#include <string>

#include "proto/messages.h"
#include "proto/wire.pb.h"

namespace purlin {

// The job with this name in the caller's team, if there is one.
inline pb::JobFilter JobWithName(const std::string& name) {
  pb::JobFilter filter;
  filter.set_name(name);
  return filter;
}

// Every job of every team that the caller may see.
inline pb::JobFilter JobsOfAllTeams() {
  pb::JobFilter filter;
  filter.set_all_teams(true);
  return filter;
}

}  // namespace purlin
